"""Continue the errors on a few held-back frames to every lead of a forecast."""

import numpy as np
from jaxtyping import Float

from pdecast.scores import Frames, nrmse

type Errors = Float[np.ndarray, " lead"]


def continued(errors: Errors, steps: int) -> Errors:
    """As a power of the lead: near 0 for noise, 1 for a wrong rate, 2 for a wrong acceleration."""
    held = len(errors)
    power = 1.0
    if held > 1:
        power = np.polyfit(np.log(np.arange(1, held + 1)), np.log(errors + 1e-30), 1)[0]
    beyond = errors[-1] * (np.arange(held + 1, steps + 1) / held) ** np.clip(power, 0.25, 2)
    return np.concatenate([errors[:steps], beyond])


def after_refit(errors: Errors, step_error_before: float, step_error_now: float) -> Errors:
    """Adjust for a method that fits itself again once it has the held-back frames too.

    A closer fit lowers the errors. A looser one raises them, as far as they did not foresee it.
    """
    closer = min(1.0, (step_error_now + 1e-30) / (step_error_before + 1e-30))
    return errors * max(closer, step_error_now / (errors[0] + 1e-30))


def saturated(errors: Errors, forecast: Frames, context: Frames) -> Errors:
    """No error grows much beyond that between the forecast and an unrelated field."""
    space = tuple(range(3, context.ndim))
    last = np.broadcast_to(context[:, -1:], forecast.shape).astype(np.float64)
    level = np.nanmean(last, axis=space, keepdims=True)
    unrelated = np.hypot(nrmse(np.broadcast_to(level, last.shape), last), nrmse(forecast, last))[0]
    return np.minimum(errors, np.maximum(1.2 * unrelated, errors[: len(errors) // 8 + 1].max()))
