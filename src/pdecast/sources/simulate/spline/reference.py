"""Reference solutions: finite differences on a finer grid, with the authors' schemes and steps."""

import math
from collections.abc import Iterator
from functools import reduce
from itertools import count
from typing import Any

import numpy as np
from jaxtyping import Float
from scipy import sparse

from pdecast.sources.simulate.spline.problems import Knots, Positions, Problem

REFINEMENT = 10

type NodeValues = Float[np.ndarray, "node start"]


def solve(
    problem: Problem, knots: Knots, points: Positions, interval: float, refinement: int = REFINEMENT
) -> Iterator[Float[np.ndarray, "start *point"]]:
    """Frames without end, from the start itself, at `points` along each axis."""
    cells = refinement * (len(points) + 1)
    spacing, fine = 2 / cells, np.linspace(-1, 1, cells + 1)
    # At closed walls the end nodes are unknowns, with a mirrored ghost node beyond each.
    nodes = fine if problem.wall is None else fine[1:-1]
    curvature = laplacian(
        len(nodes), spacing, problem.dims, (-2, 2) if problem.wall is None else ()
    )
    wall = problem.wall or 0.0
    start = problem.start(knots, nodes).reshape(len(knots), -1).T.copy()

    # As the authors compute it: rounding makes this 110 on some grids and 111 on others.
    substeps = math.ceil(1.1 * (2 / (len(points) + 1) / spacing) ** 2)
    if problem.wave:
        states = _leapfrog(problem, start, curvature, interval, spacing)
    elif problem.reaction:
        stable = math.ceil(2.2 * problem.dims * problem.coefficient * interval / spacing**2)
        states = _explicit(problem, start, curvature, interval, max(substeps, stable))
    else:
        states = _implicit(problem, start, curvature, interval, substeps)

    along_axis = np.stack([np.interp(points, nodes, unit) for unit in np.eye(len(nodes))], axis=1)
    sample = reduce(sparse.kron, [sparse.csr_array(along_axis)] * problem.dims)
    for state in states:
        sampled = (sample @ (state - wall) + wall).T
        yield sampled.reshape(len(knots), *(len(points),) * problem.dims)


def laplacian(nodes: int, spacing: float, dims: int, end_row: tuple[int, ...] = ()) -> Any:
    """Three points along each axis, zero beyond the ends unless their rows are given."""
    along = sparse.diags_array([1.0, -2.0, 1.0], offsets=[-1, 0, 1], shape=(nodes, nodes)).tolil()
    if end_row:
        along[0, :2], along[-1, -2:] = end_row, end_row[::-1]
    return sparse.csr_array(reduce(sparse.kronsum, [along] * dims)) / spacing**2


def _explicit(
    problem: Problem, u: NodeValues, curvature: Any, interval: float, substeps: int
) -> Iterator[NodeValues]:
    assert problem.reaction
    dt, diffusion, wall = interval / substeps, problem.coefficient * curvature, problem.wall or 0.0
    while True:
        yield u
        for _ in range(substeps):
            u = u + dt * (diffusion @ (u - wall) + problem.reaction(u))


def _implicit(
    problem: Problem, u: NodeValues, curvature: Any, interval: float, substeps: int
) -> Iterator[NodeValues]:
    backward = np.eye(len(u)) - interval / substeps * problem.coefficient * curvature.toarray()
    one_frame = np.linalg.matrix_power(backward, -substeps)
    while True:
        yield u
        u = one_frame @ u


def _leapfrog(
    problem: Problem, u: NodeValues, curvature: Any, interval: float, spacing: float
) -> Iterator[NodeValues]:
    substeps = max(1, math.ceil(problem.coefficient * interval / (0.9 * spacing)))
    pull = (problem.coefficient * interval / substeps) ** 2 * curvature
    before = u + pull @ u / 2  # From rest, the past mirrors the future.
    for step in count():
        if step % substeps == 0:
            yield u
        before, u = u, 2 * u - before + pull @ u
