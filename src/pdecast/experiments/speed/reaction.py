"""Solving Gray and Scott's reaction as found, against py-pde given the true one, at equal error.

The reference is a spectral solution on a finer grid, by code that shares nothing with ours. Each
solver gets the cheapest grid and steps with which it comes within `TARGET` of that.
"""

import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy import ndimage
from threadpoolctl import threadpool_limits

from pdecast.experiments.equations.solvers import CONTEXT, STEPS, Box, FieldValues
from pdecast.experiments.speed.resampling import resampled
from pdecast.experiments.speed.settings import SpeedSettings
from pdecast.experiments.speed.timing import DisagreementError, TimedCase
from pdecast.forecasters.terms.equation import FittedEquation
from pdecast.forecasters.terms.explain import explain
from pdecast.forecasters.terms.frames import Series
from pdecast.forecasters.terms.solve.solution import solve
from pdecast.imports import optional
from pdecast.scores import nrmse
from pdecast.trajectories.grid import Grid

type Run = Callable[[], Series]

DIFFUSIVITIES, FEED, KILL, INTERVAL = (0.16, 0.08), 0.035, 0.06, 5.0
TARGET, LEEWAY = 1e-3, 1.25
"""py-pde's grid comes from an extrapolation, so its error may be this far from the target."""


class Problem(NamedTuple):
    """On a periodic square, whose side is as long as the frames have points."""

    frames: Series
    grid: Grid

    @property
    def side(self) -> int:
        return self.frames.shape[-1]

    def start(self, points: int) -> FieldValues:
        return resampled(self.frames[0], (points, points))

    def error(self, values: Series) -> float:
        if len(values) < STEPS:
            return np.inf
        found, truth = resampled(values, self.grid.shape), self.frames[1 : 1 + STEPS]
        return float(np.nan_to_num(nrmse(found[None], truth[None]).mean(), nan=np.inf))

    def first_within_target(self, runs: Iterator[Run]) -> Run:
        for run in runs:
            if self.error(run()) < TARGET:
                return run
        raise DisagreementError(f"a solver does not come within {TARGET} of the reference")


class Method(NamedTuple):
    """One of py-pde's explicit solvers."""

    name: str
    evaluations: int
    limit: float
    """The largest product of a step and a rate of decay at which it is stable."""


METHODS = (Method("euler", 1, 2), Method("adams-bashforth", 1, 1), Method("runge-kutta", 4, 2.78))


def solve_reaction(settings: SpeedSettings, device: torch.device) -> Iterator[TimedCase]:
    problem = _problem(max(settings.side // 2, 16))
    equation = explain(problem.frames[:CONTEXT], problem.grid).equation
    if not isinstance(equation, FittedEquation):
        raise DisagreementError("no reaction was found")
    sizes = np.unique([2 * round(problem.side * eighths / 16) for eighths in range(3, 13)]).tolist()
    ours = problem.first_within_target(
        partial(_by_us, equation, problem, points, tolerance)
        for points, tolerance in product(sizes, (1e-2, 1e-3, 1e-4))
    )
    _, method, points = min(_needs(problem, each) for each in METHODS)
    variants = {"baseline": _by_py_pde(problem, method, points), "ours": ours}
    if find_spec("exponax"):
        variants["exponax"] = problem.first_within_target(
            _by_exponax(problem, points, order, substeps)
            for points in sizes
            for order, substeps in [(2, 1), (4, 1), (4, 2), (4, 4)]
        )

    def check() -> None:
        errors.update({name: problem.error(run()) for name, run in variants.items()})
        if not TARGET / LEEWAY < errors["baseline"] < TARGET * LEEWAY:
            raise DisagreementError(f"py-pde errs by {errors['baseline']:.1e}, not {TARGET}")

    errors: dict[str, float] = {}
    size = f"ours on {ours().shape[-1]}², py-pde {method.name} on {points}²"
    with threadpool_limits(1):
        yield TimedCase("solve_reaction", size, dict(variants), check, errors=errors)


def _reactions(u: Any, v: Any) -> list[Any]:
    return [FEED * (1 - u) - u * v**2, u * v**2 - (FEED + KILL) * v]


def _problem(side: int) -> Problem:
    box = Box(side, side, side, finer=2)
    seeds = 1 / (1 + np.exp(-2 * (box.waves(22, side // 16) - 1)))
    linear = [-each * box.k2 for each in DIFFUSIVITIES]
    start = {"u": 1 - seeds / 2, "v": seeds / 4}
    run = box.solve(start, linear, _reactions, interval=INTERVAL, substeps=5, skip=8)
    return Problem(run.frames, run.grid)


def _by_us(equation: FittedEquation, problem: Problem, points: int, tolerance: float) -> Series:
    places = problem.side * np.arange(points) / points
    axes = tuple(replace(axis, points=axis.points[0] + places) for axis in problem.grid.axes)
    grid = replace(problem.grid, axes=axes)
    return solve(equation, problem.start(points), STEPS, grid, tolerance=tolerance).values


def _substeps(problem: Problem, method: Method, points: int) -> int:
    """The fewest in a frame that are stable."""
    decay = 8 * max(DIFFUSIVITIES) * (points / problem.side) ** 2 + 0.3
    return int(np.ceil(INTERVAL * decay / method.limit))


def _needs(problem: Problem, method: Method) -> tuple[int, Method, int]:
    """The evaluations and the points with which it meets the target.

    py-pde compiles for each grid and step, which takes too long for a search. So the error is
    that of the same scheme in NumPy on twice the frames' points, and falls as the spacing squared.
    """
    trial = 2 * problem.side
    substeps, state, frames = _substeps(problem, method, trial), problem.start(trial), []
    step = INTERVAL / substeps

    def rate(fields: FieldValues) -> FieldValues:
        spread = [ndimage.laplace(each, mode="wrap") for each in fields]
        return 4 * np.reshape(DIFFUSIVITIES, (2, 1, 1)) * spread + _reactions(*fields)

    before = rate(state - step * rate(state))
    for index in range(1, 1 + STEPS * substeps):
        now = slope = rate(state)
        if method.name == "adams-bashforth":
            slope, before = 1.5 * now - 0.5 * before, now
        elif method.name == "runge-kutta":
            late = rate(state + step / 2 * (early := rate(state + step / 2 * now)))
            slope = (now + 2 * (early + late) + rate(state + step * late)) / 6
        state = state + step * slope
        frames += [state] * (index % substeps == 0)
    points = round(trial * np.sqrt(problem.error(np.array(frames)) / TARGET))
    return method.evaluations * _substeps(problem, method, points) * points**2, method, points


def _by_py_pde(problem: Problem, method: Method, points: int) -> Run:
    pde = optional("pde")
    pde.config["backend.numba.multithreading"] = "never"
    grid = pde.CartesianGrid([(0, problem.side)] * 2, points, periodic=True)
    start = pde.FieldCollection([pde.ScalarField(grid, each) for each in problem.start(points)])
    equation = pde.PDE(
        {
            "u": f"{DIFFUSIVITIES[0]} * laplace(u) + {FEED} * (1 - u) - u * v**2",
            "v": f"{DIFFUSIVITIES[1]} * laplace(v) + u * v**2 - {FEED + KILL} * v",
        }
    )
    solver = pde.solvers.registered_solvers()[method.name](equation, backend="numba")
    stepper = solver.make_stepper(start, INTERVAL / _substeps(problem, method, points))

    def run() -> Series:
        state, frames = start.copy(), []
        for frame in range(STEPS):
            stepper(state, frame * INTERVAL, (frame + 1) * INTERVAL)
            frames.append(state.data.copy())
        return np.array(frames)

    return run


def _by_exponax(problem: Problem, points: int, order: int, substeps: int) -> Run:
    """In float32, its default, and with no dealiasing, which would cost it a finer grid."""
    os.environ.setdefault("XLA_FLAGS", "--xla_cpu_multi_thread_eigen=false")
    os.environ.setdefault("NPROC", "1")  # The size of XLA's other pool of threads.
    exponax, jax = optional("exponax"), optional("jax")
    stepper = exponax.stepper.reaction.GrayScott(
        2,
        problem.side,
        points,
        INTERVAL / substeps,
        diffusivity_1=DIFFUSIVITIES[0],
        diffusivity_2=DIFFUSIVITIES[1],
        feed_rate=FEED,
        kill_rate=KILL,
        order=order,
        dealiasing_fraction=2.0,
    )
    rollout = jax.jit(exponax.rollout(exponax.RepeatedStepper(stepper, substeps), STEPS))
    start = problem.start(points).astype(np.float32)
    return lambda: np.asarray(rollout(start))
