"""Equations for fields with fronts too sharp for the grid.

Such a front spoils every Fourier test function, but the equation still holds exactly beside it.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np
from jaxtyping import Bool
from scipy import ndimage

from pdecast.forecasters.terms.discretisation.boundaries import estimate_boundaries
from pdecast.forecasters.terms.discretisation.schemes import Spectral
from pdecast.forecasters.terms.discretisation.stencils import long_axes
from pdecast.forecasters.terms.equation import FittedEquation
from pdecast.forecasters.terms.fit.regression import Optimizer
from pdecast.forecasters.terms.fit.weak_form import WeakFit, WeakForm
from pdecast.forecasters.terms.frames import NormalisedFrames, pieces
from pdecast.forecasters.terms.library.base import Library, Variables

FEWEST_SMOOTH = 0.2
"""The share of the cells that must lie beside the fronts."""


def fit_between_fronts(
    data: NormalisedFrames, library: Library, optimizer: Optimizer
) -> WeakFit | None:
    """None if there is no front, too little beside the fronts, or no exact equation there."""
    if data.noisy or not FEWEST_SMOOTH < _always_smooth(data).mean() < 1:
        return None
    weak = between_fronts(data, optimizer)
    data = weak.data
    of = Variables(data, Spectral(data.scaling, estimate_boundaries(data)["likeliest"]))
    # Only in conservation form, as (u²)_x, does u u_x move a front at the right speed.
    advective = {u * u.d(axis) for u in of.fields for axis in of.axes}
    terms = [term for term in library.terms(of) if term not in advective]
    fit = weak.fit(of.discretisation, terms)[-1]
    return fit if fit.residual < 1e-3 else None


def between_fronts(data: NormalisedFrames, optimizer: Optimizer) -> WeakForm:
    # Without periodic axes every stencil is local, so a front spoils only its neighbours.
    axes = tuple(replace(axis, boundary="open") for axis in data.grid.axes)
    opened = replace(data, grid=replace(data.grid, axes=axes))
    return WeakForm(opened, optimizer, _always_smooth(data))


def with_viscosity(equation: FittedEquation, of: Variables) -> Iterator[FittedEquation]:
    """The equation with more and more artificial viscosity, to widen its fronts."""
    unit = max(of.data.grid.axes[axis].spacing for axis in of.axes) ** 2
    entries = tuple((field, of.laplacian(of.fields[field])) for field in of.data.moving.tolist())
    for cells_squared in (0.1, 0.2, 0.4, 0.8, 1.6):
        coefficients = np.append(equation.coefficients, [cells_squared * unit] * len(entries))
        yield FittedEquation(of.discretisation, equation.entries + entries, coefficients)


def _always_smooth(data: NormalisedFrames) -> Bool[np.ndarray, "*space"]:
    rough = np.zeros(data.grid.shape, bool)
    for part, axis in product(pieces(data.values), long_axes(data.grid)):
        if rough.mean() > 1 - FEWEST_SMOOTH:
            return np.zeros_like(rough)
        sixth = np.abs(np.diff(data.values[part], 6, axis=2 + axis)).max(axis=(0, 1))
        rough[*[np.s_[:]] * axis, 3:-3] |= sixth > data.settings.front_threshold
    return ~ndimage.binary_dilation(rough, iterations=2)
