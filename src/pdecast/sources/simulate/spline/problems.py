"""The problems of Bao et al. (arXiv:2509.06322) on [-1, 1], and one of ours on the square.

u_t = k ∇²u + f(u),  or the wave equation  u_tt = c² ∇²u  from rest
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Float

from pdecast.errors import PdecastError

# The data set that is made of these problems.
DATASET = "llm_tasks"

type Positions = Float[np.ndarray, " point"]
type Knots = Float[np.ndarray, "start *knot"]
_VARIANT = re.compile(r"(heat(?=_k)|wave(?=_c))_[kc](\d+\.?\d*)")


@dataclass(frozen=True, kw_only=True)
class Problem:
    words: str
    """The equation for a prompt, with {} for the coefficient."""
    coefficient: float
    """The diffusivity k, or the wave speed c."""
    schemes: tuple[str, ...]
    reaction: Callable[[np.ndarray], np.ndarray] | None = None
    wave: bool = False
    wall: float | None = 0.0
    """The value at the walls, or None where nothing flows through them."""
    knot_range: tuple[float, float] = (-0.5, 0.5)
    knot_shape: tuple[int, ...] = (14,)

    @property
    def dims(self) -> int:
        return len(self.knot_shape)

    def published_knots(self, starts: list[int]) -> Knots:
        """The authors' start number s is drawn by NumPy's legacy generator, seeded with s."""
        return np.stack([self.draw_knots(np.random.RandomState(start)) for start in starts])

    def draw_knots(self, rng: np.random.Generator | np.random.RandomState) -> np.ndarray:
        return rng.uniform(*self.knot_range, size=self.knot_shape)

    def start(self, knots: Knots, points: Positions) -> Float[np.ndarray, "start *point"]:
        """The cubic spline through `knots` and the walls, at `points` along each axis."""
        from scipy.interpolate import CubicSpline

        values = knots
        for axis in range(1, knots.ndim):
            closed = np.moveaxis(self.with_walls(np.moveaxis(values, axis, -1)), -1, axis)
            ends = "clamped" if self.wall is None else "not-a-knot"
            values = CubicSpline(np.linspace(-1, 1, closed.shape[axis]), closed, axis, ends)(points)
        return values

    def with_walls(self, inner: Float[np.ndarray, "... inner"]) -> Float[np.ndarray, "... all"]:
        """Add the two end values. At a closed wall they make the one-sided slope zero."""
        if self.wall is None:
            ends = (4 * inner[..., [0, -1]] - inner[..., [1, -2]]) / 3
        else:
            ends = np.full((*inner.shape[:-1], 2), self.wall)
        return np.concatenate([ends[..., :1], inner, ends[..., 1:]], axis=-1)


_ALLEN_CAHN = Problem(
    words="the Allen-Cahn equation u_t = {} u_xx + 2(u - u^3)",
    coefficient=0.001,
    schemes=("FTCS", "IMEX"),
    reaction=lambda u: 2 * (u - u * u * u),
    wall=-1.0,
)
_HEAT = Problem(words="the heat equation u_t = {} u_xx", coefficient=0.01, schemes=("FTCS", "BTCS"))

PROBLEMS = {
    "allen_cahn": _ALLEN_CAHN,
    "fisher_kpp": Problem(
        words="the Fisher-KPP equation u_t = {} u_xx + u(1 - u)",
        coefficient=0.002,
        schemes=("FTCS", "IMEX"),
        reaction=lambda u: u * (1 - u),
        knot_range=(0.3, 0.7),
    ),
    "heat": _HEAT,
    "heat_neumann": replace(_HEAT, wall=None),
    "heat_neumann_01": replace(_HEAT, wall=None, knot_range=(0.0, 1.0)),
    "wave": Problem(
        words="the wave equation u_tt = {}^2 u_xx",
        coefficient=0.2,
        schemes=("leapfrog", "Crank-Nicolson"),
        wave=True,
    ),
    "allen_cahn_2d": replace(
        _ALLEN_CAHN,
        words="the Allen-Cahn equation u_t = {} (u_xx + u_yy) + 2(u - u^3)",
        knot_shape=(4, 4),
    ),
}


def problem_named(name: str) -> Problem:
    """One of `PROBLEMS`, or heat or wave with another coefficient, such as `heat_k0.02`."""
    if variant := _VARIANT.fullmatch(name):
        return replace(PROBLEMS[variant[1]], coefficient=float(variant[2]))
    if name not in PROBLEMS:
        raise PdecastError(f"{name!r} is not one of {', '.join(PROBLEMS)}, heat_kK, wave_cC")
    return PROBLEMS[name]


def interior_points(count: int) -> Positions:
    return np.linspace(-1, 1, count + 2)[1:-1]


def chebyshev_points(count: int) -> Positions:
    return -np.cos(np.pi * np.arange(1, count + 1) / (count + 1))
