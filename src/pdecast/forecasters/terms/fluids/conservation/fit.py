"""Find the conservation laws that the frames may follow, in weak form."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from pdecast.forecasters.terms.discretisation import stencils
from pdecast.forecasters.terms.fluids.conservation import library
from pdecast.forecasters.terms.fluids.conservation.continuity import flux_for
from pdecast.forecasters.terms.fluids.conservation.gas import Continuity, Gas, find_continuity
from pdecast.forecasters.terms.fluids.conservation.gas_law import GasLaw, momentum_terms
from pdecast.forecasters.terms.fluids.conservation.generic import GenericLaw
from pdecast.forecasters.terms.fluids.conservation.law import ConservationLaw
from pdecast.forecasters.terms.fluids.conservation.noise import GasFrames
from pdecast.forecasters.terms.fluids.conservation.previews import is_large, previews
from pdecast.forecasters.terms.fluids.conservation.regression import Candidate, WeakBalance
from pdecast.forecasters.terms.fluids.conservation.runs import best_run
from pdecast.forecasters.terms.fluids.frames import rescaled, with_hidden, without
from pdecast.forecasters.terms.fluids.toolkit import Toolkit
from pdecast.forecasters.terms.fluids.tracking import Tracked
from pdecast.forecasters.terms.frames import NormalisedFrames

HOPELESS = 0.4
"""A residual in weak form."""
FRAMES_FOR_HIDDEN_MOMENTUM = 5
BORE = 0.2
"""The least roughness of frames that hold one."""


class Found(NamedTuple):
    laws: list[ConservationLaw]
    data: NormalisedFrames
    """In their units, with any hidden fields."""


def fit_gas(data: NormalisedFrames, toolkit: Toolkit) -> Tracked | None:
    """For frames that hold a density, and its momentum or velocity."""
    return _fit(_stored_gas, data, toolkit) if len(data.moving) > len(data.grid.axes) else None


def fit_hidden_momentum(data: NormalisedFrames, toolkit: Toolkit) -> Tracked | None:
    """For frames of one positive field. Continuity gives its momentum, but for a steady current."""
    if len(data.moving) > 1 or len(data.values) < FRAMES_FOR_HIDDEN_MOMENTUM:
        return None
    return _fit(_hidden_momentum, data, toolkit)


def fit_bores(data: NormalisedFrames, toolkit: Toolkit) -> Tracked | None:
    """A hidden momentum that needs no contest, as no sum of terms could follow its shocks.

    The frames must be rough, and a linear wave must fit them worse in weak form.
    """
    if len(data.moving) > 1 or len(data.values) < FRAMES_FOR_HIDDEN_MOMENTUM:
        return None
    is_rough = len(data.grid.axes) > 1 and data.roughness[0] > BORE
    return _fit(partial(_hidden_momentum, carried=True), data, toolkit) if is_rough else None


def fit_generic_law(data: NormalisedFrames, toolkit: Toolkit) -> Tracked | None:
    """For fields that are each conserved as they are."""
    return _fit(_generic_laws, data, toolkit)


def _fit(
    find: Callable[[NormalisedFrames, Toolkit], Found | None],
    data: NormalisedFrames,
    toolkit: Toolkit,
) -> Tracked | None:
    if not all(map(stencils.is_even, data.grid.axes)):
        return None
    if is_large(data) and not any(find(view, toolkit) for view in previews(data)):
        return None
    return best_run(*found) if (found := find(data, toolkit)) else None


def _stored_gas(data: NormalisedFrames, toolkit: Toolkit) -> Found | None:
    if not (found := find_continuity(data, toolkit)):
        return None
    gas = Gas(_as_gas(data, found), found, toolkit)
    if not (momentum := momentum_terms(gas)).terms:
        return None  # Any wave that keeps its shape would pass for a gas that nothing pushes.
    free = GasLaw(gas, momentum)
    rest = _stored_gas(without(data, free.lawless), toolkit) if free.lawless else None
    return rest or _gas_laws(free)


def _as_gas(data: NormalisedFrames, found: Continuity) -> NormalisedFrames:
    """With each field's zero where a gas has it, and no noise below that in the density."""
    data = rescaled(data, [found.vector, *((f,) for f in data.moving if f not in found.vector)])
    index, shift, scale = found.density, data.shift.copy(), data.scale.copy()
    density = data.values[:, index] * scale[index] - found.level
    shift[index], scale[index] = found.level, np.sqrt(np.mean(density**2))
    data.values[:, index] = np.maximum(density, 0) / scale[index]  # `rescaled` made a copy.
    return GasFrames.of(replace(data, shift=shift, scale=scale))


def _hidden_momentum(
    data: NormalisedFrames, toolkit: Toolkit, carried: bool = False
) -> Found | None:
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
    if carried:
        linear = momentum_terms(best, [library.isotropic(best, best.density)], carried=False)
        if linear.residual < 1.3 * pushed.residual:
            return None
    return _gas_laws(GasLaw(best, pushed), tuple(current.tolist()))


def _generic_laws(data: NormalisedFrames, toolkit: Toolkit) -> Found | None:
    generic = GenericLaw(WeakBalance(data, toolkit))
    return Found(laws, data) if (laws := [*map(generic.law, generic.rivals())]) else None


def _gas_laws(free: GasLaw, current: tuple[float, ...] = ()) -> Found | None:
    """The one that may have any pressures, and those that have one each."""
    gas, fits, residual = free.gas, [free], free.momentum.residual
    pressures = list(library.pressures(gas))
    is_doubtful = not gas.scalars or sum(term in pressures for _, term in free.momentum.terms) > 1
    if is_doubtful and residual < HOPELESS:
        single = sorted(
            (momentum_terms(gas, [each]) for each in pressures), key=lambda e: e.residual
        )
        fits += [GasLaw(gas, e) for e in single[:3] if e.residual < min(3 * residual, HOPELESS)]
    viscous = [term for _, term in free.momentum.terms if term.positive and not term.faint]
    if gas.found.most_waves and viscous:  # On a few long waves, several stresses look alike.
        other = momentum_terms(gas, without=viscous)
        fits += [GasLaw(gas, other)] if other.residual < 1.5 * residual else []
    laws = [replace(fit.law, current=current) for fit in fits if fit.residual < HOPELESS]
    return Found(laws, gas.data) if laws else None
