"""The state to solve from, given the last few frames."""

from collections.abc import Callable

import numpy as np
from jaxtyping import Float

from pdecast.forecasters.terms.discretisation import stencils
from pdecast.forecasters.terms.discretisation.base import StateArray
from pdecast.forecasters.terms.expression import Given
from pdecast.forecasters.terms.fit.candidate import Budget, Candidate
from pdecast.forecasters.terms.frames import NormalisedFrames, Series
from pdecast.forecasters.terms.settings import TermsSettings
from pdecast.forecasters.terms.solve.integrators import phi_functions
from pdecast.forecasters.terms.solve.stepper import Stepper

FRAMES_FOR_A_FILTER = 6
MOST_SHOTS = 20


def last_slope(frames: Series) -> Float[np.ndarray, "field *space"]:
    """The change per frame at the last one."""
    times = np.arange(min(len(frames), 5.0))
    return np.tensordot(stencils.point_weights(times, times[-1], 1), frames[-len(times) :], 1)


def starting_state(
    stepper: Stepper,
    frames: Series,
    guess: StateArray,
    span: float,
    advance: Callable[[StateArray], StateArray],
) -> StateArray:
    """At the last of the `frames`. `advance` takes a state there from the one before."""
    equation, settings = stepper.equation, TermsSettings()
    if equation.names_of(Given):  # They begin with the last frame.
        return guess
    disc, units = equation.discretisation, equation.discretisation.scaling
    parts = (units.grid, units.kept, units.shift, units.scale, units.moving)
    data = NormalisedFrames(*parts, frames, settings)
    is_alike = abs(span - 1) < 1e-6 and not equation.is_driven
    if len(frames) >= FRAMES_FOR_A_FILTER and is_alike and data.noisy:
        filtered = Candidate(equation, data, Budget(settings.budget))
        if filtered.leaves_noise:
            return filtered.estimates[-1:]
    return _shot(stepper, frames, span, advance) if disc.hidden else guess


def _shot(
    stepper: Stepper, frames: Series, span: float, advance: Callable[[StateArray], StateArray]
) -> StateArray:
    """Newton's method for the velocity that leads from one frame to the next.

    Its Jacobian is the linear part's. A wave that turns by half a period says nothing of its own.
    """
    disc = stepper.equation.discretisation
    moving, velocities = disc.scaling.moving, disc.targets
    slopes = phi_functions(span * stepper.linear)[1][0][moving, velocities]
    gains = slopes.conj() / (np.abs(slopes) ** 2 + (0.03 * span) ** 2)
    before = np.concatenate([frames[-2:-1], np.diff(frames[-2:, moving], axis=0) / span], axis=1)
    best, least = np.concatenate([frames[-1:], before[:, velocities]], axis=1), np.inf
    for _ in range(MOST_SHOTS):
        after, miss = advance(before), np.zeros_like(before)
        miss[:, velocities] = (frames[-1:] - after[:, : disc.observed])[:, moving]
        if not (size := np.abs(miss).max()) < 0.9 * least:
            break
        best, least = np.concatenate([frames[-1:], after[:, velocities]], axis=1), size
        modes = disc.to_modes(miss)
        modes[:, velocities] *= gains
        before = before + disc.to_cells(modes)
    return best
