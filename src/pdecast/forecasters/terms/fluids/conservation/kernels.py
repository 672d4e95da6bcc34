"""The loops of a law's finite volumes. A face has the index of the cell below it."""

from collections.abc import Callable
from functools import lru_cache, partial, reduce
from operator import add, and_

import numpy as np

from pdecast.forecasters.terms.fluids.conservation.faces import Fields, hll, weno
from pdecast.forecasters.terms.fluids.conservation.formulas import Balance, Formulas
from pdecast.forecasters.terms.fluids.conservation.jit import Kernel, Lanes, Stencil

ROUNDING = 1e-11
"""What is negative by less than this is zero."""
OUT_OF_BOUNDS, MEANINGLESS = 1, 2
"""How troubled a cell is: a bounded field is below zero, or the law has no meaning there."""


class Kernels:
    """Their numbers are the law's coefficients, the cells per unit of length, and then weights."""

    def __init__(self, balance: Balance, coefficients: int, static: tuple[str, ...]) -> None:
        self.formulas = Formulas(balance, coefficients, static)
        rank, self._strict = len(balance.fluxes[0]), len(balance.positive)
        self._steps, self._cuts = np.eye(rank, dtype=int), (coefficients, coefficients + rank)
        self.speeds, self.trouble = self._kernel(self._speeds), self._kernel(self._trouble)
        self.fluxes = {
            sharp: [self._kernel(self._flux, axis, sharp) for axis in range(rank)]
            for sharp in (False, True)
        }
        self.sloped, self.sources = self._kernel(self._sloped), self._kernel(self._sources)
        self.stage = self._kernel(self._stage)
        self.viscous_fluxes = [self._kernel(self._viscous_flux, axis) for axis in range(rank)]
        self.viscous_stage = self._kernel(self._viscous_stage)

    def _kernel(self, method: Callable[..., Fields], *fixed: int) -> Kernel:
        a, b = self._cuts
        return Kernel(lambda n, *stacks: method(*fixed, n[:a], n[a:b], *n[b:], *stacks))

    def _speeds(self, c: Fields, per_width: Fields, cells: Stencil) -> Fields:
        """Down and up each axis, and then the cells that waves cross in a frame."""
        q, rows, crossings = cells(), [], []
        for formula, each in zip(self.formulas.speeds, per_width, strict=True):
            slowest, fastest = formula(c, q)
            rows += [np.maximum(1e-6, -slowest), np.maximum(1e-6, fastest)]
            crossings.append(each * np.maximum(*rows[-2:]))
        return [*rows, reduce(add, crossings)]

    def _trouble(self, c: Fields, _: Fields, cells: Stencil) -> Fields:
        return [self._trouble_of(c, cells())]

    def _trouble_of(self, c: Fields, q: Fields) -> Lanes:
        margins, finite = self.formulas.positive(c, q), abs(reduce(add, q)) < np.inf
        meaningful = reduce(and_, (each > 0 for each in margins[: self._strict]), finite)
        bounded = reduce(and_, (e >= -ROUNDING / 10 for e in margins[self._strict :]), finite)
        return np.where(meaningful, np.where(bounded, 0, OUT_OF_BOUNDS), MEANINGLESS)

    def _flux(
        self, axis: int, sharp: bool, c: Fields, _: Fields, sharpness: Lanes, cells: Stencil,
        speeds: Stencil, marked: Stencil,
    ) -> Fields:  # fmt: skip
        """The faces of `marked` cells get fluxes of first order."""
        step = self._steps[axis]
        lines = list(zip(*(cells(count * step) for count in range(-2, 4)), strict=True))
        plain = marked()[0] + marked(step)[0] > 0
        sides = [
            [np.where(plain, each[2], weno(*each[:5])) for each in (line, line[::-1])]
            for line in lines
        ]
        left, right = map(list, zip(*sides, strict=True))
        down, up = map(np.maximum, *(speeds(m)[2 * axis : 2 * axis + 2] for m in (0, step)))
        flux = partial(self.formulas.fluxes[axis], c)
        return hll(flux, left, right, -down, up, np.where(plain, 0, sharpness) if sharp else None)

    def _stage(
        self, c: Fields, per_width: Fields, time: Lanes, share: Lanes, inner: Stencil,
        start: Stencil, cells: Stencil, *flows: Stencil,
    ) -> Fields:  # fmt: skip
        """A `share` of the way from `start` to where Euler's step leads, and that step's trouble.

        The `flows` are the fluxes along each axis, and then any sources.
        """
        rank = len(per_width)
        rates = [self._inflow(per_width, *flows[:rank]), *(each() for each in flows[rank:])]
        new = [q + time * reduce(add, parts) for q, *parts in zip(cells(), *rates, strict=True)]
        mixed = [old + share * (q - old) for old, q in zip(start(), new, strict=True)]
        return [*mixed, inner()[0] * self._trouble_of(c, new)]

    def _inflow(self, per_width: Fields, *fluxes: Stencil) -> Fields:
        along = (
            [(below - above) * each for below, above in zip(flux(-step), flux(), strict=True)]
            for flux, step, each in zip(fluxes, self._steps, per_width, strict=True)
        )
        return [reduce(add, parts) for parts in zip(*along, strict=True)]

    def _sloped(self, c: Fields, _: Fields, cells: Stencil, static: Stencil) -> Fields:
        return self.formulas.sloped(c, cells(), static())

    def _slopes(self, per_width: Fields, sloped: Stencil, face: int | None) -> Fields:
        """Central differences, at the faces across an axis or else at the cells."""
        slopes, sides = [], [0] if face is None else [0, self._steps[face]]
        for row, axis in self.formulas.slopes:
            step = self._steps[axis]
            pairs = [(step, 0)] if axis == face else [(at + step, at - step) for at in sides]
            rise = reduce(add, (sloped(a)[row] - sloped(b)[row] for a, b in pairs))
            slopes.append(rise * (per_width[axis] * (1 if axis == face else 0.5 / len(sides))))
        return slopes

    def _sources(
        self, c: Fields, per_width: Fields, cells: Stencil, sloped: Stencil, static: Stencil
    ) -> Fields:
        return self.formulas.sources(c, cells(), self._slopes(per_width, sloped, None), static())

    def _viscous_flux(
        self, axis: int, c: Fields, per_width: Fields, cells: Stencil, sloped: Stencil
    ) -> Fields:
        face = [0.5 * (a + b) for a, b in zip(cells(), cells(self._steps[axis]), strict=True)]
        return self.formulas.viscous[axis](c, face, self._slopes(per_width, sloped, axis))

    def _viscous_stage(self, c: Fields, per_width: Fields, *weights_and_stacks: Lanes) -> Fields:
        """The start plus a change, and that change: a sum of the inflow and three earlier ones."""
        weights, (start, *stacks) = weights_and_stacks[:4], weights_and_stacks[4:]
        parts = [self._inflow(per_width, *stacks[3:]), *(each() for each in stacks[:3])]
        change = [reduce(add, map(np.multiply, weights, each)) for each in zip(*parts, strict=True)]
        return [*map(add, start(), change), *change]


kernels_of = lru_cache(maxsize=16)(Kernels)
