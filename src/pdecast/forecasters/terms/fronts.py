"""Equations for fields with fronts too sharp for the grid.

Such a front spoils every Fourier test function, but the equation still holds exactly beside it.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from jaxtyping import Bool
from scipy import ndimage

from pdecast.forecasters.terms.equation import Equation
from pdecast.forecasters.terms.library import laplacian, uniform_terms
from pdecast.forecasters.terms.record import Record
from pdecast.forecasters.terms.space import Space, long_axes, read_edges
from pdecast.forecasters.terms.term import Derivative, Term
from pdecast.forecasters.terms.weak_form import Fit, WeakForm

ROUGH = 1e-3
"""A sixth difference above this marks a front, in fields of size one."""


def fit_between_fronts(record: Record) -> Fit | None:
    """None if there is no front, too little beside the fronts, or no exact equation there."""
    smooth = _always_smooth(record)
    if record.noisy or not 0.2 < smooth.mean() < 1:
        return None
    # Without periodic axes every stencil is local, so a front spoils only its neighbours.
    axes = tuple(replace(axis, boundary="open") for axis in record.grid.axes)
    record = replace(record, grid=replace(record.grid, axes=axes))
    space = Space(record, "spectral", read_edges(record)["likeliest"])
    terms = [term for term in uniform_terms(space) if not _has_flux_form(term)]
    fit = WeakForm(record, smooth).fit(space, terms)[-1]
    return fit if fit.missed < 1e-3 else None


def with_viscosity(equation: Equation, space: Space) -> Iterator[Equation]:
    """The equation on `space`, with more and more diffusion to widen its fronts."""
    axes = long_axes(space.grid)
    unit = max(space.grid.axes[axis].spacing for axis in axes) ** 2
    entries = tuple((field, laplacian(space, field)) for field in space.record.moving)
    for cells_squared in (0.1, 0.2, 0.4, 0.8, 1.6):
        added = np.full(len(entries), cells_squared * unit)
        yield Equation(space, equation.entries + entries, np.append(equation.coefficients, added))


def _has_flux_form(term: Term) -> bool:
    """Like u*u_x. Only as (u^2)_x does it move a front at the right speed."""
    match term:
        case ((_, (Derivative(left, _), Derivative(right, orders))),):
            return left == right and sum(orders) == 1
    return False


def _always_smooth(record: Record) -> Bool[np.ndarray, "*space"]:
    rough = np.zeros(record.grid.shape, bool)
    for axis in long_axes(record.grid):
        sixth = ndimage.correlate1d(record.values, [1, -6, 15, -20, 15, -6, 1], 2 + axis)
        front = np.abs(sixth).max(axis=(0, 1)) > ROUGH
        front.swapaxes(0, axis)[[0, 1, 2, -3, -2, -1]] = False
        rough |= front
    return ~ndimage.binary_dilation(rough, iterations=2)
