"""Finite volumes on a finer grid: WENO5, the HLL flux and SSP Runge-Kutta 3.

A stage that would leave a density or an energy negative is taken again, with fluxes of first
order around the cells concerned. Viscosity is split off, by Strang's method.
"""

from collections.abc import Callable
from functools import partial
from math import ceil, prod
from typing import TYPE_CHECKING

import numpy as np
from jaxtyping import Bool

from pdecast.forecasters.terms.fluids.conservation.contacts import contact_share, probes, sharpen
from pdecast.forecasters.terms.fluids.conservation.continuity import flux_for
from pdecast.forecasters.terms.fluids.conservation.formulas import Formula, formulas_of
from pdecast.forecasters.terms.fluids.conservation.kernels import Flat, PerFace, hll, weno
from pdecast.forecasters.terms.fluids.conservation.mesh import Cells, Mesh, blocks
from pdecast.forecasters.terms.fluids.equation import Frame, Solver, State

if TYPE_CHECKING:
    from pdecast.forecasters.terms.fluids.conservation.law import ConservationLaw

type Speeds = list[tuple[PerFace, PerFace]]

REFINEMENTS = {1: (7, 5, 3), 2: (2,), 3: (2,)}
MOST_FINE_CELLS = {1: 5000, 2: 2**18, 3: 2**18}
COURANT = 1.0
"""Summed over the axes."""
FEWEST_SUBSTEPS, MOST_SUBSTEPS, MOST_STAGES = 2, 3000, 100
ROUNDING = 1e-11
"""What is negative by less than this is zero."""
OBSERVER_GAIN = 0.3
"""The share of a missed change in density that is put down to a hidden momentum's error."""


class FiniteVolumes(Solver):
    conservative = True

    def __init__(self, law: "ConservationLaw", factor: int = 0) -> None:
        """It splits each of the frames' cells `factor` times along each axis."""
        self.law, grid = law, law.units.grid
        self.formulas = formulas_of(law.balance, len(law.coefficients), tuple(grid.static))
        self._coefficients, self.rank = law.coefficients.tolist(), len(grid.axes)
        most = (MOST_FINE_CELLS[self.rank] / prod(grid.shape)) ** (1 / self.rank)
        self.factor = factor or next((each for each in REFINEMENTS[self.rank] if each <= most), 1)
        self._coarse, self._mesh = (
            Mesh([factor * count for count in grid.shape], grid.periodic, law.walls, law.momentum)
            for factor in (1, self.factor)
        )
        self._widths = [axis.spacing / law.length / self.factor for axis in grid.axes]
        # Single precision doubles the speed, and errs far less than a scheme in a plane does.
        self._dtype = np.float64 if self.rank == 1 else np.float32
        self._static: list[PerFace] = []
        if self.formulas.sources or self.formulas.viscous:
            static = self._coarse.refined(
                np.reshape([*grid.static.values()], (-1, *grid.shape)), self.factor, False
            )
            within = (np.arange(self.factor) + 0.5) / self.factor - 0.5
            points = (
                np.add.outer(axis.points, axis.spacing * within).ravel() for axis in grid.axes
            )
            both = np.concatenate([static, np.meshgrid(*points, indexing="ij")])
            self._static = list(self._mesh.flat(both, reflected=False))

    def coarser(self) -> Solver | None:
        # An odd factor keeps a fine cell at each coarse one's centre.
        return FiniteVolumes(self.law, self.factor // 2 | 1) if self.factor > 1 else None

    def start(self, frame: Frame) -> State:
        means = self._of(self.formulas.to_conserved, frame)
        state = self._admissible(self._coarse.refined(means, self.factor), means)
        return self._matched(state, means) if self.law.on_points else state

    def observe(self, state: State) -> Frame:
        frame = self._of(self.formulas.to_fields, self._sampled(state))
        return np.where((frame < 0) & (frame > -ROUNDING), 0, frame)

    def corrected(self, state: State, seen: Frame, wanted: Frame) -> State:
        if self.law.hidden:
            wanted, units = wanted.copy(), self.law.units
            push = (
                flux_for((wanted - seen)[:1], units.grid, self.law.walls)[0] / units.grid.interval
            )
            wanted[1:] = seen[1:] + OBSERVER_GAIN * push * units.scale[0] / units.scale[1]
        return self._matched(state, self._of(self.formulas.to_conserved, wanted))

    def advance(self, state: State, span: float = 1.0) -> State | None:
        left, behind, courant = span, 0.0, COURANT
        stiffness = self._stiffness(state)
        for _ in range(MOST_SUBSTEPS):
            speeds, crossings = self._speeds(state)
            if not max(crossings / courant, stiffness / MOST_STAGES**2) * span < MOST_SUBSTEPS:
                return None
            step = left / ceil(
                left * max(crossings / courant, FEWEST_SUBSTEPS, stiffness / MOST_STAGES**2)
            )
            # The two half steps of viscosity that meet between steps are taken as one.
            new = self._runge_kutta(
                self._diffused(state, behind + step / 2, stiffness), step, speeds
            )
            if new is None:
                courant /= 2
                if courant < COURANT / 8:
                    return None
                continue
            state, left, behind = new, left - step, step / 2
            if left < 1e-9 * span:
                return self._diffused(state, behind, stiffness)
        return None

    def _of(self, formula: Formula, *stacks: object) -> np.ndarray:
        return formula(self._coefficients, *stacks)

    def _sampled(self, state: State) -> Cells:
        within = blocks(state, self.factor)
        if self.law.on_points:
            return np.take(
                within.reshape(len(state), -1, *self._coarse.shape),
                self.factor**self.rank // 2,
                axis=1,
            )
        return within.mean(axis=tuple(range(1, 1 + self.rank)))

    def _matched(self, state: State, wanted: Cells) -> State:
        state = state + self._coarse.refined(wanted - self._sampled(state), self.factor)
        return self._admissible(state, wanted)

    def _admissible(self, state: State, means: Cells) -> State:
        """Flatten each coarse cell that holds a fine one with no meaning."""
        within, troubled = (
            blocks(each, self.factor) for each in (state, self._troubled(state)[None])
        )
        flat = troubled.any(axis=tuple(range(1 + self.rank)))
        within[..., flat] = means[:, *[None] * self.rank, flat]
        return state

    def _troubled(self, state: State, strictly: bool = False) -> Bool[np.ndarray, "*space"]:
        """`strictly` counts only the cells where the law has no meaning."""
        margins = self._of(self.formulas.positive, state)
        count = len(self.law.balance.positive)
        fine = np.isfinite(state.sum(axis=0)) & (margins[:count] > 0).all(axis=0)
        return ~(fine if strictly else fine & (margins[count:] >= -ROUNDING / 10).all(axis=0))

    def _speeds(self, state: State) -> tuple[Speeds, float]:
        """Bounds on the waves near each face, and the most cells that they cross in a frame."""
        flat, bounds, crossings = self._mesh.flat(state, self._dtype), [], 0
        for formula, stride, width in zip(
            self.formulas.speeds, self._mesh.strides, self._widths, strict=True
        ):
            speeds = self._of(formula, flat)
            speeds[0] *= -1
            crossings = crossings + speeds.max(axis=0) / width
            speeds[:, :-stride] = np.maximum(speeds[:, :-stride], speeds[:, stride:])
            speeds = np.maximum(speeds, self._dtype(1e-6))
            bounds.append((-speeds[0, :-stride], speeds[1, :-stride]))
        return bounds, float(np.max(crossings))

    def _runge_kutta(self, state: State, step: float, speeds: Speeds) -> State | None:
        stage = state
        for share in (1, 1 / 4, 2 / 3):
            plain = None
            for _ in range(4):
                new = stage + step * self._rate(stage, speeds, plain)
                troubled = self._troubled(new)
                if not (troubled if plain is None else troubled & ~plain).any():
                    break
                plain = troubled if plain is None else troubled | plain
            if troubled.any() and self._troubled(new, strictly=True).any():
                return None
            stage = new if share == 1 else state + share * (new - state)
        return stage

    def _rate(
        self, state: State, speeds: Speeds, plain: Bool[np.ndarray, "*space"] | None
    ) -> State:
        """The faces of `plain` cells get fluxes of first order."""
        mesh, formulas = self._mesh, self.formulas
        self.work += self.rank * len(state) * (2e-5 + 6e-9 * state[0].size)
        flat = mesh.flat(state, self._dtype)
        marked = None if plain is None else mesh.flat(plain[None], bool, reflected=False)[0]
        rate = self._sources(flat)
        for axis, (stride, width) in enumerate(zip(mesh.strides, self._widths, strict=True)):
            low, high = weno(flat, stride)
            left, right = high[:, :-stride], low[:, stride:]
            if marked is not None:
                faces = marked[:-stride] | marked[stride:]
                np.copyto(left, flat[:, :-stride], where=faces)
                np.copyto(right, flat[:, stride:], where=faces)
            flux = partial(self._of, formulas.fluxes[axis])
            sides = high, low, flux(high), flux(low)
            fluxes = hll(*sides, *speeds[axis], stride)
            if self.law.sharp:
                share = contact_share(sides, *speeds[axis], stride)
                if marked is not None:
                    share[faces] = 0
                ahead, behind = map(flux, probes(sides, *speeds[axis], stride))
                sharpen(fluxes, share, sides, ahead, behind, *speeds[axis], stride)
            rate = rate - mesh.outflow(fluxes, axis) / width
        return rate

    def _sources(self, flat: Flat) -> Cells:
        if not self.formulas.sources:
            return np.zeros(1, flat.dtype)
        slopes = self._slopes(self._of(self.formulas.sloped, flat, self._static), -1)
        return self._mesh.cells(self._of(self.formulas.sources, flat, slopes, self._static))

    def _slopes(self, sloped: Flat, face: int) -> list[PerFace | None]:
        """Central differences, at the faces across an axis or, for −1, at the cells."""
        strides, slopes = self._mesh.strides, []
        for index, (values, axis) in enumerate(zip(sloped, self.formulas.slope_axes, strict=True)):
            slope = None
            if self.formulas.used[face][index]:
                ahead = np.roll(values, -strides[axis])
                slope = (
                    ahead - values if axis == face else (ahead - np.roll(values, strides[axis])) / 2
                )
                if face not in (-1, axis):
                    slope = (slope + np.roll(slope, -strides[face])) / 2
                slope = slope / self._widths[axis]
            slopes.append(slope)
        return slopes

    def _viscous_rate(self, state: State) -> State:
        mesh, formulas, rate = self._mesh, self.formulas, np.zeros_like(state)
        self.work += self.rank * len(state) * (2e-5 + 4e-9 * state[0].size)
        flat = mesh.flat(state, self._dtype)
        sloped = self._of(formulas.sloped, flat, self._static)
        for axis, (stride, width) in enumerate(zip(mesh.strides, self._widths, strict=True)):
            faces = (flat + np.roll(flat, -stride, axis=1)) / 2
            fluxes = self._of(formulas.viscous[axis], faces, self._slopes(sloped, axis))
            rate -= mesh.outflow(fluxes, axis) / width
        return rate

    def _stiffness(self, state: State) -> float:
        """The fastest rate of decay: that of a chequerboard in one of the fields."""
        if not self.formulas.viscous:
            return 0.0
        ripple = 1e-3 * (-1.0) ** np.indices(state.shape[1:]).sum(axis=0)
        base, fastest = self._viscous_rate(state), 0.0
        for field in range(len(state)):
            rippled = state.copy()
            rippled[field] += ripple
            fastest = max(
                fastest, np.abs((self._viscous_rate(rippled) - base)[field] / ripple).max()
            )
        return 1.3 * float(fastest)

    def _diffused(self, state: State, time: float, stiffness: float) -> State:
        """Near a vacuum, only as much of the step is taken as leaves every cell a meaning."""
        if not stiffness:
            return state
        change = super_step(self._viscous_rate, state, time, stiffness) - state
        steps = (state + share * change for share in (1, 1 / 2, 1 / 8))
        return next(
            (each for each in steps if not self._troubled(each, strictly=True).any()), state
        )


def super_step(
    rate: Callable[[State], State], start: State, time: float, stiffness: float
) -> State:
    """Runge-Kutta-Legendre of second order (Meyer et al., 2014): s stages go s²/4 steps."""
    stages = max(2, ceil((np.sqrt(9 + 8 * time * stiffness) - 1) / 2))
    b = [max(1 / 3, (j * j + j - 2) / (2 * j * (j + 1) or 1)) for j in range(stages + 1)]
    step, first = 4 * time / (stages**2 + stages - 2), rate(start)
    before, change = 0 * start, b[1] * step * first
    for j in range(2, stages + 1):
        mu, nu = (2 * j - 1) / j * b[j] / b[j - 1], (1 - j) / j * b[j] / b[j - 2]
        push = step * (rate(start + change) - (1 - b[j - 1]) * first)
        before, change = change, mu * (change + push) + nu * before
    return start + change
