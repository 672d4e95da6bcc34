"""The equation's Jacobian in each mode: what is stiff, what is coupled, and what is ill posed."""

from collections import defaultdict
from itertools import combinations

import numpy as np
from jaxtyping import Bool, Float

from pdecast.forecasters.terms.discretisation.base import Axes, Discretisation, StateArray
from pdecast.forecasters.terms.evaluator import Evaluator
from pdecast.forecasters.terms.expression import Expression
from pdecast.forecasters.terms.solve.integrators import Blocks

type Operator = dict[tuple[int, int, Axes], float]
"""For a field's rate, the weight of a derivative of a source field."""


def frozen_jacobian(
    disc: Discretisation, summands: dict[tuple[int, Expression], float], state: StateArray
) -> tuple[Operator, Operator]:
    """The Jacobian near `state` with each varying coefficient at its midrange, and half its range.

    The midrange leaves the smallest remainder, so even nonlinear diffusion is no longer stiff.
    """
    values = Evaluator(disc, state)
    ranges: dict[tuple[int, int, Axes], Float[np.ndarray, " 2"]] = defaultdict(lambda: np.zeros(2))
    for (field, term), weight in summands.items():
        for slope, source, axes in term.linearise(values):
            low, high = weight * np.min(slope) / 2, weight * np.max(slope) / 2
            if disc.basis[source] == disc.basis[field] and np.isfinite(high + low):
                ranges[field, source, axes] += high + low, high - low
    middle, spread = ({key: each[side] for key, each in ranges.items()} for side in (0, 1))
    return middle, spread


def blocks(disc: Discretisation, operator: Operator, coupled: bool = True) -> Blocks:
    """Real if they can be. Unless `coupled`, only the diagonal, as a single column."""
    operator = {key: each for key, each in operator.items() if coupled or key[0] == key[1]}
    factors = (each for _, source, axes in operator for each in disc.symbols(source, axes))
    count, dtype = len(disc.origins), np.result_type(float, *{each.dtype for each in factors})
    result = np.zeros((count, count if coupled else 1, *disc.wavenumber.shape), dtype)
    for (field, source, axes), weight in operator.items():
        result[field, source if coupled else 0] += weight * disc.symbol(source, axes)
    return result


def coupling(jacobian: Blocks) -> float:
    pairs = combinations(range(len(jacobian)), 2)
    return max((np.abs(jacobian[a, b] * jacobian[b, a]).max() for a, b in pairs), default=0.0)


def damping(
    disc: Discretisation, jacobian: Blocks, state: StateArray
) -> Float[np.ndarray, "*mode"]:
    """What must be taken from each mode's growth rate for the equation to be well posed.

    The frames say little about modes that they hardly contain, and a tiny error in a high
    derivative makes those grow without bound. A band of growth that dies out at higher
    wavenumbers, as in a pattern-forming equation, is physical and is left alone.
    """
    wavenumber = disc.wavenumber
    finest = wavenumber >= 0.7 * wavenumber.max()
    if not _may_grow(jacobian[..., finest], 1e-3).any():
        return np.zeros_like(wavenumber)
    growth = np.zeros_like(wavenumber)
    doubtful = _may_grow(jacobian, 0)
    growth[doubtful] = _growth(jacobian[..., doubtful])
    power = (np.abs(disc.to_modes(state)) ** 2).sum(axis=(0, 1)) * (wavenumber > 0)
    order = np.argsort(wavenumber, axis=None)
    held = np.cumsum(power.ravel()[order])
    seen = wavenumber <= wavenumber.ravel()[order][np.searchsorted(held, 0.999 * held[-1])]
    seen &= ~finest
    if growth[finest].max() <= growth[seen].max(initial=0) + 1e-3:
        return np.zeros_like(growth)
    return np.where(seen, 0, np.maximum(growth, 0))


def _may_grow(jacobian: Blocks, rate: float) -> Bool[np.ndarray, "*mode"]:
    """Whether a mode might grow faster, by Gershgorin's discs of the blocks' Hermitian parts."""
    found = np.zeros(jacobian.shape[2:], bool)
    for a, row in enumerate(jacobian):
        others = (np.abs(each + jacobian[b, a].conj()) for b, each in enumerate(row) if b != a)
        found |= row[a].real + sum(others) / 2 > rate
    return found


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
