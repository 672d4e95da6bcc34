"""A forecasting task, and how each protocol poses it.

`causal` takes the scale from the frames that are shown, and scores against the true solution.
`authors` takes it from the whole solution, future included, and scores against its quantised copy.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Literal

import numpy as np
from jaxtyping import Float

from pdecast.forecasters.llm.codes import (
    FIRST_CODE,
    LAST_CODE,
    Codes,
    Scale,
    ValueSeries,
    serialise,
)
from pdecast.sources.simulate.spline.problems import (
    DATASET,
    Positions,
    Problem,
    chebyshev_points,
    interior_points,
    problem_named,
)
from pdecast.trajectories.grid import Axis, Grid

Protocol = Literal["causal", "authors"]
Spacing = Literal["even", "chebyshev"]


@dataclass(frozen=True, kw_only=True)
class Task:
    equation: str
    n_x: int
    """Points along each axis, without the walls."""
    n_t: int
    """Intervals up to `final_time`. The frames are numbered 0 to `n_t`."""
    final_time: float
    spacing: Spacing
    shown: range
    steps: int

    @property
    def problem(self) -> Problem:
        return problem_named(self.equation)

    @property
    def interval(self) -> float:
        return self.final_time / self.n_t

    @property
    def points(self) -> Positions:
        return (interior_points if self.spacing == "even" else chebyshev_points)(self.n_x)

    @property
    def grid(self) -> Grid:
        axes = tuple(Axis(name, self.points, "wall") for name in "xy"[: self.problem.dims])
        return Grid(axes, self.interval, ("u",), DATASET)

    @property
    def hidden(self) -> range:
        return range(self.shown.stop, self.shown.stop + self.steps)

    def solve(self, starts: list[int]) -> ValueSeries:
        """Every frame of the reference solution. A 2D frame is flattened row by row."""
        from pdecast.sources.simulate.spline.reference import REFINEMENT, solve

        refinement = REFINEMENT if self.spacing == "even" else 2 * REFINEMENT
        knots = self.problem.published_knots(starts)
        frames = solve(self.problem, knots, self.points, self.interval, refinement)
        solution = np.stack(list(islice(frames, self.n_t + 1)), axis=1)
        return solution.reshape(len(starts), self.n_t + 1, -1)


@dataclass(frozen=True, eq=False)
class Posed:
    """A task on some starts. Every method is given the same quantised frames."""

    task: Task
    protocol: Protocol
    starts: list[int]
    solution: ValueSeries

    @cached_property
    def scale(self) -> Scale:
        if self.protocol == "causal":
            return Scale.around(self.solution[:, self.task.shown])
        whole = Scale.around(self.solution, headroom=0)
        return Scale(whole.low, np.where(np.isclose(whole.low, whole.high), whole.low, whole.high))

    @property
    def codes(self) -> Codes:
        return self.scale.quantise(self.solution[:, self.task.shown])

    @property
    def context(self) -> ValueSeries:
        return self.scale.reconstruct(self.codes)

    @cached_property
    def quantised(self) -> ValueSeries:
        return self.scale.reconstruct(self.scale.quantise(self.solution))

    @property
    def truth(self) -> Float[np.ndarray, "start step value"]:
        frames = self.solution if self.protocol == "causal" else self.quantised
        return frames[:, self.task.hidden]

    def prompts(self, words: bool = False) -> list[str]:
        preambles = map(self._preamble, self.scale.low, self.scale.high)
        return [
            (preamble if words else "") + serialise(codes)
            for preamble, codes in zip(preambles, self.codes, strict=True)
        ]

    def _preamble(self, low: float, high: float) -> str:
        task, problem = self.task, self.task.problem
        walls = "u_x = 0" if problem.wall is None else f"u = {problem.wall:g}"
        points = " by ".join([str(task.n_x)] * problem.dims)
        return (
            f"A numerical solution of {problem.words.format(problem.coefficient)} on [-1, 1], with "
            f"{walls} at the boundary. Each frame lists u at {points} interior points and ends "
            f"with a semicolon. Frames are {task.interval:.4g} apart in time. The values are "
            f"scaled so that {FIRST_CODE} is u = {low:.3f} and {LAST_CODE} is u = {high:.3f}.\n"
        )
