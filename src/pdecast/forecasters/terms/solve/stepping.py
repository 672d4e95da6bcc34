"""The coarse time steps of other solvers, whose error the frames may carry."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pdecast.forecasters.terms.discretisation.base import Modes
from pdecast.forecasters.terms.solve.integrators import (
    ETDRK4,
    RK4,
    Blocks,
    Integrator,
    Nonlinear,
    RungeKutta,
    phi_functions,
    times,
)


class Euler(RungeKutta):
    stages, weights = ((),), (1,)


class Midpoint(RungeKutta):
    stages, weights = ((), (1 / 2,)), (0, 1)


class Heun(RungeKutta):
    stages, weights = ((), (1,)), (1 / 2, 1 / 2)


class SSPRK3(RungeKutta):
    stages, weights = ((), (1,), (1 / 4, 1 / 4)), (1 / 6, 1 / 6, 2 / 3)


class SemiImplicitEuler:
    """Implicit in L, and explicit in N."""

    implicit = 1.0

    def __init__(self, linear: Blocks, step: float) -> None:
        self.linear, self.step, scaled = linear, step, self.implicit * step * linear
        if linear.shape[1] == 1:
            self._inverse = 1 / (1 - scaled)
        else:
            inverse = np.linalg.inv(np.eye(len(linear)) - np.moveaxis(scaled, (0, 1), (-2, -1)))
            self._inverse = np.moveaxis(inverse, (-2, -1), (0, 1))

    def __call__(self, modes: Modes, rest: Nonlinear, time: float) -> Modes:
        rate = times(self.linear, modes) + rest(modes, time)
        return modes + self.step * times(self._inverse, rate)


class CrankNicolson(SemiImplicitEuler):
    implicit = 0.5


class ETD1:
    def __init__(self, linear: Blocks, step: float) -> None:
        self.step, (self.half, self.full) = step, phi_functions(step * linear)

    def __call__(self, modes: Modes, rest: Nonlinear, time: float) -> Modes:
        return self._euler(modes, rest(modes, time))

    def _euler(self, modes: Modes, rate: Modes) -> Modes:
        return times(self.full[0], modes) + self.step * times(self.full[1], rate)


class ETDRK2(ETD1):
    def __call__(self, modes: Modes, rest: Nonlinear, time: float) -> Modes:
        euler = self._euler(modes, start := rest(modes, time))
        return euler + self.step * times(self.full[2], rest(euler, time + self.step) - start)


class RealETDRK2(ETDRK2):
    """With the real parts of φ₁ and φ₂, as code that was written for a real L takes them."""

    def __init__(self, linear: Blocks, step: float) -> None:
        super().__init__(linear, step)
        self.full[1:] = [phi.real for phi in self.full[1:]]


class IntegratingFactorEuler(ETD1):
    def __call__(self, modes: Modes, rest: Nonlinear, time: float) -> Modes:
        return times(self.full[0], modes + self.step * rest(modes, time))


class Strang(ETD1):
    """The split-step method: half a step of L, a whole one of N, and another half of L."""

    def __call__(self, modes: Modes, rest: Nonlinear, time: float) -> Modes:
        kick = RK4(0 * self.half[0], self.step)
        return times(self.half[0], kick(times(self.half[0], modes), rest, time))


class Method(NamedTuple):
    integrator: Integrator
    order: int
    evaluations: int
    """Of N, in a step."""
    limit: float = np.inf
    """The largest |L| times a step at which it can be stable."""


METHODS = {
    "Euler": Method(Euler, 1, 1, limit=2.05),
    "midpoint": Method(Midpoint, 2, 2, limit=2.05),
    "Heun": Method(Heun, 2, 2, limit=2.05),
    "SSPRK3": Method(SSPRK3, 3, 3, limit=2.55),
    "RK4": Method(RK4, 4, 4, limit=2.85),
    "semi-implicit Euler": Method(SemiImplicitEuler, 1, 1),
    "Crank-Nicolson": Method(CrankNicolson, 2, 1),
    "ETD1": Method(ETD1, 1, 1),
    "integrating-factor Euler": Method(IntegratingFactorEuler, 1, 1),
    "ETDRK2": Method(ETDRK2, 2, 2),
    "ETDRK2 with real weights": Method(RealETDRK2, 1, 2),
    "Strang": Method(Strang, 2, 4),
    "ETDRK4": Method(ETDRK4, 4, 4),
}


@dataclass(frozen=True)
class Stepping:
    """So many `steps` to a frame of one of `METHODS`."""

    method: str
    steps: int
    stiff_from: int = 0
    """L holds the linear terms with at least this many derivatives."""

    def __post_init__(self) -> None:
        if self.method not in METHODS or not isinstance(self.steps, int) or self.steps < 1:
            raise ValueError(f"there is no stepping by {self.steps} steps of {self.method!r}")

    def __str__(self) -> str:
        return f"{self.steps} step{'s' * (self.steps > 1)} of {self.method} per frame"
