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
    last = np.broadcast_to(context[:, -1:], forecast.shape)
    unrelated = np.hypot(relative_spread(context), nrmse(forecast, last)[0])
    # The first few leads are too close to what was measured to be overruled.
    return np.minimum(errors, np.maximum(1.2 * unrelated, errors[:8].max()))


def relative_spread(context: Frames) -> float:
    """The NRMSE of replacing each field by its mean over space and time."""
    level = np.nanmean(context, axis=(1, *range(3, context.ndim)), keepdims=True, dtype=np.float64)
    return float(np.median(nrmse(np.broadcast_to(level, context.shape), context)))
