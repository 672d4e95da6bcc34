"""The classical schemes. They know the equation, and take one step per frame on the task's grid."""

from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np
from jaxtyping import Float

from pdecast.experiments.llm.tasks import Task
from pdecast.forecasters.llm.codes import ValueSeries
from pdecast.sources.simulate.spline.reference import laplacian

type SchemeSteps = Iterator[Float[np.ndarray, "start value"]]


def run_scheme(
    name: str, task: Task, context: ValueSeries
) -> Float[np.ndarray, "start step value"]:
    return np.stack(list(islice(SCHEMES[name](task, context), task.steps)), axis=1)


def _explicit(task: Task, context: ValueSeries) -> SchemeSteps:
    u, wall = context[:, -1], task.problem.wall or 0.0
    diffusion = task.problem.coefficient * _curvature(task)
    while True:
        u = u + task.interval * ((u - wall) @ diffusion + _reaction(task, u))
        yield u


def _implicit(task: Task, context: ValueSeries) -> SchemeSteps:
    """Backward in the diffusion, and forward in any reaction."""
    u, wall = context[:, -1], task.problem.wall or 0.0
    diffusion = task.problem.coefficient * _curvature(task)
    backward = np.linalg.inv(np.eye(len(diffusion)) - task.interval * diffusion)
    while True:
        u = (u - wall + task.interval * _reaction(task, u)) @ backward + wall
        yield u


def _leapfrog(task: Task, context: ValueSeries) -> SchemeSteps:
    before, u = context[:, -2], context[:, -1]
    pull = (task.problem.coefficient * task.interval) ** 2 * _curvature(task)
    while True:
        before, u = u, 2 * u - before + u @ pull
        yield u


def _crank_nicolson(task: Task, context: ValueSeries) -> SchemeSteps:
    """The trapezoidal rule on u and its velocity, which is first estimated from the context."""
    u, dt = context[:, -1], task.interval
    weights = [0.5, -2, 1.5] if context.shape[1] > 2 else [-1, 1]
    velocity = np.einsum("t,stv->sv", weights, context[:, -len(weights) :]) / dt
    pull = (task.problem.coefficient * dt / 2) ** 2 * _curvature(task)
    backward = np.linalg.inv(np.eye(len(pull)) - pull)
    while True:
        after = (u + u @ pull + dt * velocity) @ backward
        u, velocity = after, 2 * (after - u) / dt - velocity
        yield u


def _curvature(task: Task) -> Float[np.ndarray, "value value"]:
    """Symmetric. A closed wall takes the value of its neighbour."""
    end_row = (-1, 1) if task.problem.wall is None else ()
    return laplacian(task.n_x, 2 / (task.n_x + 1), task.problem.dims, end_row).toarray()


def _reaction(task: Task, u: np.ndarray) -> np.ndarray | float:
    return task.problem.reaction(u) if task.problem.reaction else 0.0


SCHEMES: dict[str, Callable[[Task, ValueSeries], SchemeSteps]] = {
    "FTCS": _explicit,
    "IMEX": _implicit,
    "BTCS": _implicit,
    "leapfrog": _leapfrog,
    "Crank-Nicolson": _crank_nicolson,
}
