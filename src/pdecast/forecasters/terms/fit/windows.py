"""The equation's integral over each interval between frames, as a quadrature over states.

The frames alone give a first one. Once there is an equation, it fills in the time between them.
"""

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
    changes: Series
    """First differences of the frames, or second ones for an equation of second order."""


def states_of(data: NormalisedFrames, hidden: bool) -> Series:
    """The frames, with a first estimate of any hidden velocities."""
    if not hidden:
        return data.values
    times, width = np.arange(len(data.values), dtype=float), 3 if data.noisy else 9
    slopes = stencils.differentiation(times, width)[0]
    moving = data.values[:, data.moving]
    velocities = (slopes @ moving.reshape(len(times), -1)).reshape(moving.shape)
    return np.concatenate([data.values, velocities], axis=1)


def from_frames(data: NormalisedFrames, hidden: bool) -> Windows:
    # Only noise needs averaging over many frames of a large grid.
    first = 0 if data.noisy else -np.clip(200_000 // data.values[0].size, 10, 16)
    states, order = states_of(data, hidden)[first:], 1 + hidden
    weights = stencils.quadrature(len(states), order, width=(5 if data.noisy else 7) + order)
    changes = np.diff(data.values[first:], order, axis=0)
    return Windows(states, np.arange(1.0 - len(states), 1), weights, changes)
