"""Find a conservation law, and settle its ends, its contacts and its sampling by running it."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from pdecast.forecasters.terms.discretisation import stencils
from pdecast.forecasters.terms.expression import Values
from pdecast.forecasters.terms.fluids.conservation import library
from pdecast.forecasters.terms.fluids.conservation.continuity import End, flux_for
from pdecast.forecasters.terms.fluids.conservation.gas import Continuity, Gas, find_continuity
from pdecast.forecasters.terms.fluids.conservation.gas_law import GasLaw, momentum_terms
from pdecast.forecasters.terms.fluids.conservation.generic import GenericLaw
from pdecast.forecasters.terms.fluids.conservation.law import ConservationLaw
from pdecast.forecasters.terms.fluids.conservation.regression import Candidate, WeakBalance
from pdecast.forecasters.terms.fluids.frames import rescaled, with_hidden, without
from pdecast.forecasters.terms.fluids.toolkit import Toolkit
from pdecast.forecasters.terms.fluids.tracking import Tracked
from pdecast.forecasters.terms.frames import NormalisedFrames

HOPELESS = 0.4
"""A residual in weak form."""
TERM_PRICE = 1.2
"""The factor by which each term of a law must lower its drift."""
SHARP_GAIN = 1.05
"""The same for sharp contacts, which take half as long again to solve."""
FRAMES_FOR_HIDDEN_MOMENTUM = 5


def fit_gas(data: NormalisedFrames, toolkit: Toolkit) -> Tracked | None:
    """For frames that hold a density, and its momentum or velocity."""
    if not _is_even(data) or len(data.moving) <= len(data.grid.axes):
        return None
    if not (found := find_continuity(WeakBalance(data, toolkit))):
        return None
    gas = Gas(_as_gas(data, found), found, toolkit)
    if not (momentum := momentum_terms(gas)).terms:
        return None  # Any wave that keeps its shape would pass for a gas that nothing pushes.
    lawless = GasLaw(gas, momentum).lawless if gas.scalars else []
    rest = fit_gas(without(data, lawless), toolkit) if lawless else None
    return rest or _best_law(gas)


def _as_gas(data: NormalisedFrames, found: Continuity) -> NormalisedFrames:
    """With each field's zero where a gas has it, and no noise below that in the density."""
    data = rescaled(data, [found.vector, *((f,) for f in data.moving if f not in found.vector)])
    density = data.physical(data.values)[:, found.density] - found.level
    shift, scale, values = data.shift.copy(), data.scale.copy(), data.values.copy()
    shift[found.density], scale[found.density] = found.level, np.sqrt(np.mean(density**2))
    values[:, found.density] = np.maximum(density, 0) / scale[found.density]
    return replace(data, shift=shift, scale=scale, values=values)


def fit_hidden_momentum(data: NormalisedFrames, toolkit: Toolkit) -> Tracked | None:
    """For frames of one positive field. Continuity gives its momentum, but for a steady current."""
    if not _is_even(data) or len(data.moving) > 1 or len(data.values) < FRAMES_FOR_HIDDEN_MOMENTUM:
        return None
    data = rescaled(data, [(0,)])
    if data.values.min() <= 0:
        return None
    times = data.grid.interval * np.arange(len(data.values))
    slopes = stencils.differentiation(times, 5)[0].toarray()
    momentum = flux_for(np.tensordot(slopes, data.physical(data.values)[:, 0], 1), data.grid)

    def gas(current: np.ndarray) -> Gas:
        completed, vector = with_hidden(data, "m", momentum + data.per_field(current))
        return Gas(completed, Continuity(0, vector, primitive=False), toolkit)

    current = np.zeros(len(data.grid.axes))
    still = best = gas(current)
    for _ in range(6):  # Newton's method.
        slopes = list(library.currents(best))
        found = {term: value for value, term in momentum_terms(best, more=slopes).terms}
        step = np.array([found.get(slope, 0.0) for slope in slopes])
        if not step.any():
            break
        best = gas(current := current + best.data.scale[1] * step)
    if current.any() and momentum_terms(best).residual > momentum_terms(still).residual / 1.5:
        best, current = still, 0 * current
    # Any density has a flux. It is a momentum only if a pressure drives it.
    if momentum_terms(best).residual > momentum_terms(best, [Candidate()]).residual / 2:
        return None
    return _best_law(best, tuple(current.tolist()))


def fit_generic_law(data: NormalisedFrames, toolkit: Toolkit) -> Tracked | None:
    """For fields that are each conserved as they are."""
    if not _is_even(data):
        return None
    generic = GenericLaw(WeakBalance(data, toolkit))
    return _best_run(map(generic.law, generic.rivals()), data)


def _is_even(data: NormalisedFrames) -> bool:
    return all(map(stencils.is_even, data.grid.axes))


def _best_law(gas: Gas, current: tuple[float, ...] = ()) -> Tracked | None:
    options = [free := momentum_terms(gas)]
    pressures = list(library.pressures(gas))
    is_doubtful = not gas.scalars or sum(term in pressures for _, term in free.terms) > 1
    if is_doubtful and free.residual < HOPELESS:
        single = sorted(
            (momentum_terms(gas, [each]) for each in pressures), key=lambda e: e.residual
        )
        options += [each for each in single[:3] if each.residual < 3 * free.residual]
    fits = (GasLaw(gas, each) for each in options if each.residual < HOPELESS)
    laws = (replace(fit.law, current=current) for fit in fits if fit.residual < HOPELESS)
    return _best_run(laws, gas.data)


def _best_run(laws: Iterable[ConservationLaw], data: NormalisedFrames) -> Tracked | None:
    """Over a small range, many fluxes are alike in weak form. Running tells them apart."""
    runs = [_settled(Tracked(law, data)) for law in {law.balance: law for law in laws}.values()]

    def merit(run: Tracked[ConservationLaw]) -> float:
        return run.drift * TERM_PRICE**run.equation.balance.terms

    # A short law may owe its drift to coefficients that the weak form gave too roughly.
    close = [run for run in runs if merit(run) <= 2 * min(map(merit, runs))]
    if len(close) < 2:
        return next(iter(close), None)
    best, *others = sorted((run.tuned() for run in close), key=merit)
    best.rivals = [run.equation for run in others if merit(run) <= 2 * merit(best)]
    return best


def _settled(run: Tracked[ConservationLaw]) -> Tracked:
    best, data = _with_contacts(_with_walls(run)), run.data
    if len(data.grid.axes) == 1:
        on_points = Tracked(replace(best.equation, on_points=True), data, best.pairs)
        if on_points.unexplained < best.unexplained / 2:
            return on_points
    return best


def _with_contacts(run: Tracked[ConservationLaw]) -> Tracked:
    """Beside its two sound waves, a gas carries heat, tracers and, if it has a curl, shear."""
    law = run.equation
    if law.hidden or not law.momentum or len(law.balance.conserved) < 3:
        return run
    sharp = Tracked(replace(law, sharp=True), run.data, run.pairs)
    return sharp if SHARP_GAIN * sharp.drift < run.drift else run


def _with_walls(best: Tracked[ConservationLaw]) -> Tracked:
    """An end is a wall if that lowers the errors beside it.

    One that nothing has reached is open, unless it is still and all the others are walls.
    """
    law, data = best.equation, best.data

    def near(series: np.ndarray, end: End) -> float:
        cells = np.take(series[:, data.moving], [-1, -2] if end[1] else [0, 1], axis=2 + end[0])
        return float(np.nan_to_num(np.sqrt(np.mean(cells**2)), nan=np.inf))

    def is_still(end: End) -> bool:
        across = Values(data.values.swapaxes(0, 1))(law.balance.conserved[law.momentum[end[0]]])
        return bool(
            np.abs(np.take(across, -end[1], 1 + end[0])).max() < 0.01 * np.abs(across).max()
        )

    change = np.diff(data.values, axis=0)
    ends = [(axis, side) for axis in stencils.bounded_axes(data.grid) for side in (0, 1)]
    reached = [end for end in ends if near(change, end) > 1e-3 * data.change[data.moving].mean()]
    if not (reached and law.momentum):
        return best
    closed = Tracked(replace(law, walls=tuple(reached)), data, best.pairs)
    walls = [
        end for end in reached if near(closed.residuals, end) < 0.8 * near(best.residuals, end)
    ]
    if walls == reached:
        walls += [end for end in ends if end not in reached and is_still(end)]
    return Tracked(replace(law, walls=tuple(walls)), data, best.pairs) if walls else best
