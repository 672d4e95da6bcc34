"""Mixing a forecast with that of `terms`, which often starts worse and goes wrong more slowly."""

from collections.abc import Callable

import numpy as np
from jaxtyping import Float

from pdecast.forecasters.base import Forecast
from pdecast.forecasters.expected_error import Errors, continued
from pdecast.scores import Frames, nrmse

MOST_HELD_BACK = 4


def expected_errors(
    forecast: Callable[[Frames, int], Frames], fewest: int, context: Frames, steps: int
) -> Errors:
    """From a trial on the context's last frames. With none to spare, those of persistence."""
    held = min(MOST_HELD_BACK, context.shape[1] // 4, context.shape[1] - fewest)
    tried = forecast(context[:, :-held], held) if held else context[:, -2:-1]
    return continued(nrmse(tried, context[:, -max(held, 1) :])[0], steps)


def share_of(terms: Forecast, ours: Errors) -> Float[np.ndarray, " lead"]:
    """Inverse-variance weights. The error of a fitted equation is taken to grow steadily."""
    theirs = terms.diagnostics["step_error"][0] * np.arange(1, len(ours) + 1)
    share = ours**2 / (ours**2 + theirs**2 + 1e-60)
    return np.zeros_like(ours) if terms.diagnostics["held"][0] else share
