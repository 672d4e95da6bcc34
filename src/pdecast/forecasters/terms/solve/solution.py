"""Solve an equation from any state, to a tolerance, and say why the solution stopped."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np
from jaxtyping import Float

from pdecast.errors import PdecastError
from pdecast.forecasters.terms.discretisation.base import StateArray
from pdecast.forecasters.terms.equation import FittedEquation
from pdecast.forecasters.terms.fluids.equation import FluidEquation
from pdecast.forecasters.terms.fluids.tracking import free_run
from pdecast.forecasters.terms.frames import Series
from pdecast.forecasters.terms.solve.integrators import ETDRK4, Integrator
from pdecast.forecasters.terms.solve.start import last_slope, starting_state
from pdecast.forecasters.terms.solve.stepper import Stepper
from pdecast.trajectories.grid import Grid

type Start = Float[np.ndarray, "field *space"]


@dataclass(frozen=True)
class Solution:
    values: Series
    """The frames after the start that were reached, in physical units."""
    status: Literal["finished", "diverged", "too many substeps"]


def solve(
    equation: FittedEquation | FluidEquation,
    start: Start,
    steps: int,
    grid: Grid | None = None,
    *,
    velocity: Start | None = None,
    earlier: Series | None = None,
    time: float = 0.0,
    integrator: Integrator = ETDRK4,
    tolerance: float = 1e-8,
    most_substeps: int = 4096,
    damped: bool = False,
) -> Solution:
    """The `steps` frames after `start`, which is NaN where masked.

    Another `grid` may have other points in the same box, and another interval. An equation for
    u_tt needs u_t as `velocity`, or `earlier` frames that lead up to `start`. Enough of those also
    rid the start of noise. Driven boundaries need the `time` since the last frame fitted.
    Its static fields replace the equation's, and its given ones begin at `start`.
    Substeps are doubled until a frame changes by less than `tolerance`, in fields of size one.
    The equation's own `stepping` is kept instead, on the points and at the interval of its fit.
    `damped` removes growth that persists to the finest modes, as a forecast does.
    A fluid's equation has a solver of its own, which takes only `grid`, `velocity` and `earlier`.
    """
    grid, unit = grid or equation.grid, equation.grid.interval
    shape = (len(grid.fields), *grid.shape)
    if start.shape != shape:
        raise PdecastError(f"the start has the shape {start.shape}, but the grid has {shape}")
    if velocity is not None:
        earlier = None
    elif earlier is not None and len(earlier):
        velocity = last_slope(np.concatenate([earlier, start[None]])) / grid.interval
    if isinstance(equation, FluidEquation):
        return _solve_fluid(equation.regridded(grid), start, steps, grid.interval / unit, velocity)
    fitted = equation.discretisation
    if fitted.hidden and (velocity is None or velocity.shape != shape):
        raise PdecastError(f"an equation of second order in time needs a velocity of shape {shape}")
    disc = fitted.regridded(replace(grid, interval=unit, mask=~np.isfinite(start)))
    scaling, span = disc.scaling, grid.interval / unit
    if disc.band and not disc.band.before:
        # Frames that ended at the band may only have begun so. It would freeze finer waves.
        sizes = np.abs(disc.to_modes(scaling.scaled(start[None])))
        if np.max(sizes * (1 - disc.band.weights(grid.shape))) > 1e-3 * sizes.max():
            disc = replace(disc, band=None)
    if grid is not fitted.grid:
        scaling = replace(scaling, given_from=time / unit, given_step=span)
    stepping = equation.stepping if span == 1 and grid.shape == fitted.grid.shape else None
    equation = replace(equation, discretisation=replace(disc, scaling=scaling), stepping=stepping)
    equation.check_given(time / unit, time / unit + steps * span)
    state = scaling.scaled(start[None])
    if disc.hidden and velocity is not None:
        rates = replace(scaling, shift=0 * scaling.shift).scaled(unit * velocity[None])
        state = np.concatenate([state, rates[:, scaling.moving]], axis=1)

    values, substeps = np.repeat(start[None].astype(np.float64), steps, axis=0), 2
    with np.errstate(all="ignore"):
        stepper = Stepper(equation, state, 0, integrator, damped)

        def advance(state: StateArray, frame: int) -> StateArray:
            nonlocal substeps
            now = np.array([time / unit + frame * span])
            coarse = stepper.advance(state, now, substeps / 2 / span, span=span)
            fine = stepper.advance(state, now, substeps / span, span=span)
            while not np.abs(fine - coarse).max() < tolerance * max(1, np.abs(state).max()):
                if (substeps := 2 * substeps) > most_substeps:
                    break
                coarse, fine = fine, stepper.advance(state, now, substeps / span, span=span)
            return fine

        if earlier is not None and len(earlier):
            frames = scaling.scaled(np.concatenate([earlier, start[None]]))
            state = starting_state(stepper, frames, state, span, partial(advance, frame=-1))
        for index in range(steps):
            state = advance(state, index)
            if substeps > most_substeps:
                finite = np.isfinite(state).all()
                return Solution(values[:index], "too many substeps" if finite else "diverged")
            values[index, scaling.kept] = scaling.physical(state)[0]
    return Solution(values, "finished")


def _solve_fluid(
    equation: FluidEquation, start: Start, steps: int, span: float, velocity: Start | None
) -> Solution:
    units, solver = equation.stored, equation.solver()
    if not np.isfinite(start).all():
        raise PdecastError("a fluid's equation needs a start with no masked cells")
    if velocity is not None:
        if velocity.shape != start.shape:
            raise PdecastError(f"the velocity must have the start's shape, {start.shape}")
        velocity = units.grid.interval * velocity[units.kept] / units.per_field(units.scale)
    with np.errstate(all="ignore"):
        state = solver.start(equation.completed(units.scaled(start[None])[0], velocity))
        frames = free_run(solver, state, steps, span)
    values = np.repeat(start[None].astype(np.float64), len(frames), axis=0)
    if frames:
        values[:, units.kept] = units.physical(np.stack(frames))
    return Solution(values, "finished" if len(frames) == steps else "diverged")
