"""One time step of u' = L u + N(u, t), in modes.

L is given per mode, as a matrix over the fields or, if it is diagonal, as a single column.
"""

from collections.abc import Callable
from math import factorial
from operator import mul
from typing import ClassVar

import numpy as np
from jaxtyping import Complex

from pdecast.forecasters.terms.discretisation.base import Modes

type Blocks = Complex[np.ndarray, "field field *mode"]
"""For each mode, a matrix that couples the fields."""
type Nonlinear = Callable[[Modes, float], Modes]
type Step = Callable[[Modes, Nonlinear, float], Modes]
type Integrator = Callable[[Blocks, float], Step]
"""Makes the step from L and the step's length."""

PIECE = 8192
"""The φ functions are found for so many entries of L at a time, which fit the processor's cache."""


def times(blocks: Blocks, modes: Modes) -> Modes:
    if blocks.shape[1] == 1:
        return blocks[:, 0] * modes
    result = blocks[:, 0] * modes[:, :1]
    for source in range(1, blocks.shape[1]):
        result += blocks[:, source] * modes[:, source : source + 1]
    return result


def compose(left: Blocks, right: Blocks) -> Blocks:
    return times(left, right.swapaxes(0, 1)).swapaxes(0, 1)


def phi_functions(z: Blocks) -> tuple[list[Blocks], list[Blocks]]:
    """exp, φ₁, φ₂ and φ₃ at z/2 and at z."""
    flat = z.reshape(*z.shape[:2], -1)
    found = np.empty((8, *flat.shape), z.dtype)
    length = max(1, PIECE // (len(z) * z.shape[1]))
    for low in range(0, flat.shape[-1], length):
        half, full = _by_doubling(flat[..., low : low + length])
        found[..., low : low + length] = *half, *full
    return list(found.reshape(8, *z.shape)[:4]), list(found.reshape(8, *z.shape)[4:])


def _by_doubling(z: Blocks) -> tuple[list[Blocks], list[Blocks]]:
    """`phi_functions` from a Taylor series at a small fraction of z."""
    identity = np.eye(len(z)) if z.shape[1] > 1 else np.ones((len(z), 1))
    identity = identity.reshape(*identity.shape, *[1] * (z.ndim - 2))
    doublings = max(1, int(np.log2(np.abs(z).sum(axis=1).max() + 1e-30)) + 5)
    z = z / 2**doublings

    third = identity / factorial(10) + 0 * z
    for power in range(9, 2, -1):
        third = identity / factorial(power) + compose(z, third)
    second = identity / 2 + compose(z, third)
    first = identity + compose(z, second)
    # The exponential less one is doubled, as the exponential itself would lose the slow modes.
    growth = compose(z, first)
    full = [identity + growth, first, second, third]
    for _ in range(doublings):
        exp, first, second, third = half = full
        growth = compose(growth, growth) + 2 * growth
        full = [
            identity + growth,
            (compose(exp, first) + first) / 2,
            (compose(exp, second) + first + second) / 4,
            (compose(exp, third) + first / 2 + second + third) / 8,
        ]
    return half, full


class ETDRK4:
    """Fourth-order exponential time differencing in Krogstad's form: exact if N is zero."""

    def __init__(self, linear: Blocks, step: float) -> None:
        half, full = phi_functions(step * linear)
        self.step, self.half_decay, self.decay = step, half[0], full[0]
        # In place, since on a large grid these are most of the memory.
        half[3][:] = step * (2 * full[2] - 4 * full[3])
        full[3][:] = step * (4 * full[3] - full[2])
        for phi, factor in [(half[1], 1 / 2), (half[2], 1), (full[1], 1), (full[2], 2)]:
            phi *= factor * step
        self._half, self._full, self._middle, self._last = half[1:3], full[1:3], half[3], full[3]

    def __call__(self, modes: Modes, rest: Nonlinear, time: float) -> Modes:
        start = rest(modes, time)
        stage = times(self.half_decay, modes)
        stage += times(self._half[0], start)
        early = rest(stage, time + self.step / 2) - start
        stage += times(self._half[1], early)
        late = rest(stage, time + self.step / 2) - start
        result = times(self.decay, modes)
        result += times(self._full[0], start)
        stage = times(self._full[1], late)
        stage += result
        result += times(self._last, rest(stage, time + self.step) - start)
        early += late
        result += times(self._middle, early)
        return result


class RungeKutta:
    """It is explicit in L, so stiffness needs short steps. A subclass gives Butcher's tableau."""

    stages: ClassVar[tuple[tuple[float, ...], ...]]
    weights: ClassVar[tuple[float, ...]]

    def __init__(self, linear: Blocks, step: float) -> None:
        self.linear, self.step = linear, step

    def __call__(self, modes: Modes, rest: Nonlinear, time: float) -> Modes:
        rates: list[Modes] = []
        for shares in self.stages:
            stage = modes + self.step * sum(map(mul, shares, rates))
            rates.append(times(self.linear, stage) + rest(stage, time + self.step * sum(shares)))
        return modes + self.step * sum(map(mul, self.weights, rates))


class RK4(RungeKutta):
    """The classical Runge-Kutta method."""

    stages, weights = ((), (1 / 2,), (0, 1 / 2), (0, 0, 1)), (1 / 6, 1 / 3, 1 / 3, 1 / 6)
