"""Find the conservation laws that the frames may follow, in weak form."""

from dataclasses import replace

import numpy as np

from pdecast.forecasters.terms.discretisation import stencils
from pdecast.forecasters.terms.fluids.conservation import library
from pdecast.forecasters.terms.fluids.conservation.continuity import flux_for
from pdecast.forecasters.terms.fluids.conservation.gas import Continuity, Gas, find_continuity
from pdecast.forecasters.terms.fluids.conservation.gas_law import GasLaw, momentum_terms
from pdecast.forecasters.terms.fluids.conservation.generic import GenericLaw
from pdecast.forecasters.terms.fluids.conservation.regression import Candidate, WeakBalance
from pdecast.forecasters.terms.fluids.conservation.runs import best_run
from pdecast.forecasters.terms.fluids.frames import rescaled, with_hidden, without
from pdecast.forecasters.terms.fluids.toolkit import Toolkit
from pdecast.forecasters.terms.fluids.tracking import Tracked
from pdecast.forecasters.terms.frames import NormalisedFrames

HOPELESS = 0.4
"""A residual in weak form."""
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
    free = GasLaw(gas, momentum)
    rest = fit_gas(without(data, free.lawless), toolkit) if free.lawless else None
    return rest or _best_law(free)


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
    pushed = momentum_terms(best)
    if current.any() and pushed.residual > (plain := momentum_terms(still)).residual / 1.5:
        best, pushed, current = still, plain, 0 * current
    # Any density has a flux. It is a momentum only if a pressure drives it.
    if pushed.residual > momentum_terms(best, [Candidate()]).residual / 2:
        return None
    return _best_law(GasLaw(best, pushed), tuple(current.tolist()))


def fit_generic_law(data: NormalisedFrames, toolkit: Toolkit) -> Tracked | None:
    """For fields that are each conserved as they are."""
    if not _is_even(data):
        return None
    generic = GenericLaw(WeakBalance(data, toolkit))
    return best_run(map(generic.law, generic.rivals()), data)


def _is_even(data: NormalisedFrames) -> bool:
    return all(map(stencils.is_even, data.grid.axes))


def _best_law(free: GasLaw, current: tuple[float, ...] = ()) -> Tracked | None:
    """Of the law that may have any pressures, and those that have one each."""
    gas, fits, residual = free.gas, [free], free.momentum.residual
    pressures = list(library.pressures(gas))
    is_doubtful = not gas.scalars or sum(term in pressures for _, term in free.momentum.terms) > 1
    if is_doubtful and residual < HOPELESS:
        single = sorted(
            (momentum_terms(gas, [each]) for each in pressures), key=lambda e: e.residual
        )
        fits += [GasLaw(gas, e) for e in single[:3] if e.residual < min(3 * residual, HOPELESS)]
    laws = (replace(fit.law, current=current) for fit in fits if fit.residual < HOPELESS)
    return best_run(laws, gas.data)
