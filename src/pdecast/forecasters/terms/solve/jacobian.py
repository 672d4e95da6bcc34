"""The equation's Jacobian in each mode: what is stiff, what is coupled, and what is ill posed."""

import numpy as np
from jaxtyping import Float

from pdecast.forecasters.terms.discretisation.base import Discretisation, StateArray
from pdecast.forecasters.terms.evaluator import Evaluator
from pdecast.forecasters.terms.expression import Expression
from pdecast.forecasters.terms.solve.integrators import Blocks


def frozen_jacobian(
    disc: Discretisation, summands: dict[tuple[int, Expression], float], state: StateArray
) -> tuple[Blocks, Blocks]:
    """The Jacobian near `state` with each varying coefficient at its midrange, and half its range.

    The midrange leaves the smallest remainder, so even nonlinear diffusion is no longer stiff.
    """
    values, count = Evaluator(disc, state), len(disc.origins)
    blocks = np.zeros((2, count, count, *disc.wavenumber.shape), complex)
    for (field, term), weight in summands.items():
        for slope, source, axes in term.linearise(values):
            low, high = weight * np.min(slope) / 2, weight * np.max(slope) / 2
            if disc.basis[source] == disc.basis[field] and np.isfinite(high + low):
                symbol = disc.symbol(source, axes)
                blocks[:, field, source] += np.multiply.outer([high + low, high - low], symbol)
    middle, spread = blocks if disc.cyclic else blocks.real
    return middle, spread


def coupling(jacobian: Blocks) -> float:
    loops = np.abs(jacobian * jacobian.swapaxes(0, 1))
    return float(loops[np.triu_indices(len(jacobian), 1)].max(initial=0))


def damping(
    disc: Discretisation, jacobian: Blocks, state: StateArray
) -> Float[np.ndarray, "*mode"]:
    """What must be taken from each mode's growth rate for the equation to be well posed.

    The frames say little about modes that they hardly contain, and a tiny error in a high
    derivative makes those grow without bound. A band of growth that dies out at higher
    wavenumbers, as in a pattern-forming equation, is physical and is left alone.
    """
    growth, wavenumber = _growth(jacobian), disc.wavenumber
    power = (np.abs(disc.to_modes(state)) ** 2).sum(axis=(0, 1)) * (wavenumber > 0)
    order = np.argsort(wavenumber, axis=None)
    held = np.cumsum(power.ravel()[order])
    seen = wavenumber <= wavenumber.ravel()[order][np.searchsorted(held, 0.999 * held[-1])]
    finest = wavenumber >= 0.7 * wavenumber.max()
    seen &= ~finest
    if growth[finest].max() <= growth[seen].max(initial=0) + 1e-3:
        return np.zeros_like(growth)
    return np.where(seen, 0, np.maximum(growth, 0))


def _growth(jacobian: Blocks) -> Float[np.ndarray, "*mode"]:
    """The largest real part of each block's eigenvalues."""
    if len(jacobian) > 2:
        return np.linalg.eigvals(np.moveaxis(jacobian, (0, 1), (-2, -1))).real.max(axis=-1)
    if len(jacobian) == 1:
        return jacobian[0, 0].real
    (a, b), (c, d) = jacobian
    return ((a + d) / 2 + np.sqrt((a - d) ** 2 / 4 + b * c + 0j)).real


def rotation(linear: Blocks) -> Blocks:
    """The blocks with the same eigenvectors, which turn each mode but neither damp nor grow it."""
    if linear.shape[1] == 1:
        return 1j * linear.imag
    rates, shapes = np.linalg.eig(np.moveaxis(linear, (0, 1), (-2, -1)))
    turns = (shapes * 1j * rates.imag[..., None, :]) @ np.linalg.pinv(shapes)
    return np.moveaxis(turns if np.iscomplexobj(linear) else turns.real, (-2, -1), (0, 1))
