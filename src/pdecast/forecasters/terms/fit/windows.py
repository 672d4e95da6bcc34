"""The equation's integral over each interval between frames, as a quadrature over states.

The frames alone give a first one. Once there is an equation, it fills in the time between them.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from pdecast.forecasters.terms.discretisation import stencils
from pdecast.forecasters.terms.discretisation.base import Times
from pdecast.forecasters.terms.frames import NormalisedFrames, Series


class Windows(NamedTuple):
    """In each window, the rate's values at the states add up to the change of the fields."""

    states: Series
    times: Times
    weights: Float[np.ndarray, "window state"]
    frames: Series
    """Those that the windows lie between."""
    correction: Series | None = None
    """What the quadrature is known to miss of each change."""

    def changes(self, seen: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """The frames' first differences, or second ones for an equation of second order.

        All of them would take much memory, so they are as `seen` by a linear function of a frame.
        """
        order = len(self.frames) - len(self.weights)
        changes = np.diff([seen(frame) for frame in self.frames], order, axis=0)
        if self.correction is not None:
            changes += [seen(each) for each in self.correction]
        return changes


def states_of(data: NormalisedFrames, hidden: bool, first: int = 0) -> Series:
    """The frames from the `first` on, with a first estimate of any hidden velocities."""
    frames, observed = data.values[first:], len(data.kept)
    if not hidden:
        return frames
    times, width = np.arange(len(data.values), dtype=float), 3 if data.noisy else 9
    slopes = stencils.differentiation(times, width)[0].toarray()[first:]
    states = np.empty((len(frames), observed + len(data.moving), *data.grid.shape))
    states[:, :observed] = frames
    for velocity, field in enumerate(data.moving, observed):
        np.matmul(
            slopes,
            data.values[:, field].reshape(len(times), -1),
            out=states[:, velocity].reshape(len(frames), -1),
        )
    return states


def from_frames(data: NormalisedFrames, hidden: bool) -> Windows:
    # Only noise needs averaging over many frames of a large grid.
    first = 0 if data.noisy else -np.clip(200_000 // data.values[0].size, 10, 16)
    states, order = states_of(data, hidden, first), 1 + hidden
    weights = stencils.quadrature(len(states), order, width=(5 if data.noisy else 7) + order)
    return Windows(states, np.arange(1.0 - len(states), 1), weights, data.values[first:])
