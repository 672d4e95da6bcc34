"""An axis's points, and weights that differentiate, evaluate or integrate on them."""

from math import factorial

import numpy as np
from jaxtyping import Float, Int
from numpy.polynomial import chebyshev
from scipy import sparse

from pdecast.trajectories.grid import Axis, Grid

type Points = Float[np.ndarray, " point"]


def long_axes(grid: Grid) -> list[int]:
    """The axes with enough points to differentiate along."""
    return [index for index, count in enumerate(grid.shape) if count >= 5]


def bounded_axes(grid: Grid) -> list[int]:
    return [index for index in long_axes(grid) if not grid.periodic[index]]


def is_even(axis: Axis) -> bool:
    even = axis.points[0] + axis.spacing * np.arange(len(axis.points))
    return bool(np.abs(axis.points - even).max() < 2e-3 * axis.spacing)


def depths_of(axis: Axis) -> tuple[Points, Points]:
    """Distances from the low end, and from the high end going back."""
    points = axis.points.astype(np.float64)
    if is_even(axis):
        # Coordinates stored in float32 or as text would otherwise roughen every derivative.
        points = np.linspace(points[0], points[-1], len(points))
    return points - points[0], points[-1] - points[::-1]


def differentiation(nodes: Points, width: int) -> tuple[sparse.csr_array, sparse.csr_array]:
    """First and second derivatives at each node, from the `width` nodes around it.

    The barycentric form stays accurate when the stencil spans a whole Chebyshev grid.
    """
    count = len(nodes)
    width = min(width, count)
    rows = np.arange(count)[:, None]
    starts = np.clip(np.arange(count) - width // 2, 0, count - width)
    columns = starts[:, None] + np.arange(width)
    own = columns == rows

    windows = np.lib.stride_tricks.sliding_window_view(nodes, width)
    distances = np.abs(windows[:, :, None] - windows[:, None, :]) + np.eye(width)
    logs = np.log(distances).sum(axis=-1)[starts]
    ratios = (-1.0) ** (columns - rows) * np.exp(logs[own][:, None] - logs)
    gaps = np.where(own, np.inf, nodes[rows] - nodes[columns])

    first = ratios / gaps
    first[own] = -first.sum(axis=1)
    second = 2 * (ratios * first[own][:, None] - first) / gaps
    second[own] = -second.sum(axis=1)
    where = (np.repeat(rows, width), columns.ravel())
    return sparse.csr_array((first.ravel(), where)), sparse.csr_array((second.ravel(), where))


def point_weights(nodes: Points, at: float, order: int, degree: int | None = None) -> Points:
    """Weights for a derivative, or the value, at one place. A low `degree` smooths."""
    degree = len(nodes) - 1 if degree is None else degree
    centre, radius = (nodes.max() + nodes.min()) / 2, np.ptp(nodes) / 2
    fit = np.linalg.pinv(chebyshev.chebvander((nodes - centre) / radius, degree))
    return chebyshev.chebval((at - centre) / radius, chebyshev.chebder(fit, order, 1 / radius))


def interpolation(
    nodes: Points, at: Points, width: int = 10
) -> tuple[Int[np.ndarray, "at near"], Float[np.ndarray, "at near"]]:
    """For each place, the `width` nodes around it and their Lagrange weights."""
    width = min(width, len(nodes))
    starts = np.clip(np.searchsorted(nodes, at) - width // 2, 0, len(nodes) - width)
    near, own = starts[:, None] + np.arange(width), np.eye(width, dtype=bool)
    gaps = nodes[near][:, :, None] - nodes[near][:, None] + own
    return near, np.where(own, 1, (at[:, None] - nodes[near])[:, None] / gaps).prod(axis=-1)


def quadrature(frames: int, order: int, width: int) -> Float[np.ndarray, "window frame"]:
    """Weights that turn samples of u's `order`-th time derivative into that difference of u."""
    width = min(width, frames)
    powers = np.arange(width)
    # The order-fold integral of each power of time, differenced across the window.
    times = np.arange(order + 1)[:, None] - order / 2
    divisors = np.array([factorial(power + order) / factorial(power) for power in powers])
    moments = np.diff(times ** (powers + order) / divisors, order, axis=0)[0]

    weights = np.zeros((frames - order, frames))
    for window, row in enumerate(weights):
        start = np.clip(window - (width - order - 1) // 2, 0, frames - width)
        nodes = start + powers - (window + order / 2)
        row[start : start + width] = np.linalg.solve(nodes ** powers[:, None], moments)
    return weights
