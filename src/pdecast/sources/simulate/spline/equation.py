"""The language-model study's 1D problems as a data set, so that a network can be trained on them.

The grid is the interior points between two walls. The starts come from another generator than
the numbered ones that are scored, so a network has seen none of those.
"""

from dataclasses import dataclass

import numpy as np

from pdecast.errors import PdecastError
from pdecast.settings import Positive, Some
from pdecast.sources.simulate.base import Equation, Run
from pdecast.sources.simulate.spline.problems import interior_points, problem_named
from pdecast.trajectories.grid import Axis, Grid


@dataclass(frozen=True, kw_only=True)
class LlmTasks(Equation):
    fields = ("u",)
    domain = ((-1.0, 1.0),)
    sampling = "cell_means"
    boundary = "wall"

    equations: Some[str] = ("allen_cahn", "fisher_kpp", "heat", "heat_neumann", "wave")
    """Taken in turn."""
    paces: Some[Positive] = (0.5, 0.75, 1.0, 1.5)
    """How many times faster than the clock a run evolves, which stands for other time steps."""

    def __post_init__(self) -> None:
        try:
            if any(problem_named(name).dims > 1 for name in self.equations):
                raise PdecastError("only those in 1D make up this data set")
        except PdecastError as error:
            raise ValueError(f"equations: {error}") from None

    def grid(self, shape: tuple[int, ...], interval: float) -> Grid:
        return Grid((Axis("x", interior_points(shape[0]), self.boundary),), interval, self.fields)

    def run(self, index: int, seed: int, grid: Grid) -> Run:
        from pdecast.sources.simulate.spline.reference import solve

        turn, equation = divmod(index, len(self.equations))
        problem, pace = problem_named(self.equations[equation]), self.paces[turn % len(self.paces)]
        knots = problem.draw_knots(np.random.default_rng([seed, index]))
        frames = solve(problem, knots[None], grid.axes[0].points, pace * grid.interval)
        return Run(frames, {"equation": equation, "pace": pace})
