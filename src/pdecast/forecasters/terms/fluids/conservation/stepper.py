"""A law's steps in time: WENO5, the HLL flux and SSP Runge-Kutta 3.

A stage that would leave a density or an energy negative is taken again, with fluxes of first
order around the cells concerned. Viscosity is split off, by Strang's method.
"""

from collections.abc import Iterator
from functools import cached_property
from math import ceil
from typing import TYPE_CHECKING

import numpy as np
from jaxtyping import Bool

from pdecast.forecasters.terms.fluids.conservation.jit import Flat, Kernel
from pdecast.forecasters.terms.fluids.conservation.kernels import MEANINGLESS, kernels_of
from pdecast.forecasters.terms.fluids.conservation.mesh import GHOSTS, Cells, Mesh

if TYPE_CHECKING:
    from pdecast.forecasters.terms.fluids.conservation.law import ConservationLaw

type Weights = tuple[float, float, float, float]

COURANT = {1: 1.0, 2: 1.4, 3: 1.4}
"""Summed over the axes, by their number."""
FEWEST_SUBSTEPS, MOST_SUBSTEPS, MOST_STAGES = 2, 3000, 100
RIPPLE = 1e-3


class Stepper:
    def __init__(self, law: "ConservationLaw", coarse: Mesh, factor: int) -> None:
        grid, self.work = law.units.grid, 0.0
        self.kernels = kernels_of(law.balance, len(law.coefficients), tuple(grid.static))
        self._formulas, self._fluxes = self.kernels.formulas, self.kernels.fluxes[law.sharpness > 0]
        self._sharpness = law.sharpness
        self._mesh = mesh = coarse.split([factor] * len(grid.axes))
        per_width = [factor * law.length / axis.spacing for axis in grid.axes]
        self._numbers = [*law.coefficients.tolist(), *per_width]
        # Single precision doubles the speed, and errs far less than a scheme in a plane does.
        self.dtype = np.float64 if len(grid.axes) == 1 else np.float32
        self._inner = np.pad(np.ones(mesh.shape, self.dtype), GHOSTS).reshape(1, -1)
        self._unmarked = np.zeros(self._inner.shape, self.dtype)
        if self._formulas.has_sources or self._formulas.viscous:
            stored = (each[None].astype(self.dtype) for each in grid.static.values())
            static = [coarse.refined(each, factor, reflected=False)[0] for each in stored]
            within = (np.arange(factor) + 0.5) / factor - 0.5
            points = (np.add.outer(axis.points, axis.spacing * within) for axis in grid.axes)
            both = [*static, *np.meshgrid(*points, indexing="ij")]
            self._static = mesh.flat(np.array(both, self.dtype), reflected=False)

    def troubled(self, cells: Cells) -> Bool[np.ndarray, "1 *space"]:
        return self._mesh.cells(self._run(self.kernels.trouble, self._mesh.flat(cells))) > 0

    def advance(self, cells: Cells, span: float) -> Cells | None:
        state, left, behind = self._mesh.flat(cells), span, 0.0
        stiffness, courant = self._stiffness(state), COURANT[cells.ndim - 1]
        for _ in range(MOST_SUBSTEPS):
            speeds = self._run(self.kernels.speeds, state)
            steps = max(float(speeds[-1].max()) / courant, stiffness / MOST_STAGES**2)
            if not steps * span < MOST_SUBSTEPS:
                return None
            step = left / ceil(left * max(steps, FEWEST_SUBSTEPS))
            # The two half steps of viscosity that meet between steps are taken as one.
            new = self._runge_kutta(
                self._diffused(state, behind + step / 2, stiffness), step, speeds
            )
            if new is None:
                courant /= 2
                if courant < 1 / 8:
                    return None
                continue
            state, left, behind = new, left - step, step / 2
            if left < 1e-9 * span:
                return self._mesh.cells(self._diffused(state, behind, stiffness)).copy()
        return None

    def _run(self, kernel: Kernel, *stacks: Flat, weights: tuple[float, ...] = ()) -> Flat:
        return kernel(self._mesh.strides, [*self._numbers, *weights], *stacks)

    def _runge_kutta(self, start: Flat, step: float, speeds: Flat) -> Flat | None:
        stage = start
        for share in (1, 1 / 4, 2 / 3):
            marked = self._unmarked
            for _ in range(4):
                stacks = self._inner, start, stage, *self._flows(stage, speeds, marked)
                new = self._run(self.kernels.stage, *stacks, weights=(step, share))
                trouble = new[-1:]
                if not (worst := trouble.max()) or marked[trouble > 0].all():
                    break
                marked = self._mesh.with_ghosts(marked + trouble, reflected=False)
            if worst == MEANINGLESS:
                return None
            stage = self._mesh.with_ghosts(new[:-1])
        return stage

    def _flows(self, state: Flat, speeds: Flat, marked: Flat) -> list[Flat]:
        self.work += 4e-5 + 1e-9 * len(self._fluxes) * state.size
        flows = [
            self._run(kernel, state, speeds, marked, weights=(self._sharpness,))
            for kernel in self._fluxes
        ]
        if self._formulas.has_sources:
            flows.append(self._run(self.kernels.sources, state, self._sloped(state), self._static))
        return flows

    def _sloped(self, state: Flat) -> Flat:
        return self._run(self.kernels.sloped, state, self._static)

    def _viscous_stage(
        self, start: Flat, state: Flat, changes: list[Flat], weights: Weights
    ) -> tuple[Flat, Flat]:
        self.work += 5e-5 + 5e-10 * len(self._fluxes) * state.size
        sloped = self._sloped(state)
        fluxes = [self._run(kernel, state, sloped) for kernel in self.kernels.viscous_fluxes]
        both = self._run(self.kernels.viscous_stage, start, *changes, *fluxes, weights=weights)
        return self._mesh.with_ghosts(both[: len(state)]), both[len(state) :]

    def _stiffness(self, state: Flat) -> float:
        """The fastest rate of decay: that of a chequerboard in one of the fields."""
        if not self._formulas.viscous:
            return 0.0

        def rate(flat: Flat) -> Flat:
            return self._viscous_stage(flat, flat, [flat] * 3, (1, 0, 0, 0))[1]

        base, fastest = rate(state), 0.0
        for field in range(len(state)):
            rippled = state.copy()
            rippled[field] += self._ripple
            change = rate(self._mesh.with_ghosts(rippled))[field] - base[field]
            fastest = max(fastest, np.abs(self._mesh.cells(change[None])).max())
        return 1.3 * float(fastest) / RIPPLE

    @cached_property
    def _ripple(self) -> Flat:
        signs = 1 - np.indices(self._mesh.shape).sum(axis=0) % 2 * 2
        return self._mesh.flat((RIPPLE * signs[None]).astype(self.dtype), reflected=False)[0]

    def _diffused(self, start: Flat, time: float, stiffness: float) -> Flat:
        """Near a vacuum, only as much of the step is taken as leaves every cell a meaning."""
        if not stiffness:
            return start
        state, changes = start, [start] * 3  # These have no weight until they are replaced.
        for number, weights in enumerate(legendre_stages(time, stiffness)):
            state, change = self._viscous_stage(start, state, changes, weights)
            changes = [change, changes[0], changes[2] if number else change]
        for share in (1 / 2, 1 / 4, 0):
            if self._run(self.kernels.trouble, state).max() < MEANINGLESS:
                return state
            state = start + share * (state - start)
        return start


def legendre_stages(time: float, stiffness: float) -> Iterator[Weights]:
    """Runge-Kutta-Legendre of second order (Meyer et al., 2014): s stages go s²/4 steps.

    A stage's change from the start is a weighted sum of the rate at the last stage, and the
    changes of the last stage, the one before it and the first.
    """
    stages = max(2, ceil((np.sqrt(9 + 8 * time * stiffness) - 1) / 2))
    b = [max(1 / 3, (j * j + j - 2) / (2 * j * (j + 1) or 1)) for j in range(stages + 1)]
    step = 4 * time / (stages**2 + stages - 2)
    yield b[1] * step, 0, 0, 0
    for j in range(2, stages + 1):
        mu, nu = (2 * j - 1) / j * b[j] / b[j - 1], (1 - j) / j * b[j] / b[j - 2]
        yield mu * step, mu, nu if j > 2 else 0, -mu * (1 - b[j - 1]) / b[1]
