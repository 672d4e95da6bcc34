"""A first, linear equation for frames too far apart for any quadrature between them.

In each mode, dynamic mode decomposition gives the factors by which its waves change in a frame.
Their logarithms are the equation's eigenvalues, but for whole turns. Those are counted outward
from the longest waves, with the dispersion relation found so far foretelling the next.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Complex, Int

from pdecast.forecasters.terms.discretisation.base import Discretisation
from pdecast.forecasters.terms.equation import FittedEquation
from pdecast.forecasters.terms.expression import Expression, Field, complexity, split
from pdecast.forecasters.terms.fit.regression import Matrix, Optimizer
from pdecast.forecasters.terms.frames import NormalisedFrames, differences

type Branches = Int[np.ndarray, " wave"]
"""Indices into `TURNS`."""

MOST_MODES, MOST_FIELDS = 48, 3
TURNS = np.array([0, 1, -1, *np.outer(range(2, 9), [1, -1]).ravel()])
LEADING_ORDERS = ({1}, {2}, {3}, {4}, {0, 2}, {1, 3}, {0, 1, 2, 3, 4, 5})
"""The derivatives that may set the frequency. A few long waves cannot tell, so each is tried."""


class Waves(NamedTuple):
    """By rising wavenumber."""

    modes: Int[np.ndarray, " wave"]
    logarithms: Complex[np.ndarray, " wave"]
    amplitudes: Complex[np.ndarray, "wave moving"]


def from_dispersion(
    data: NormalisedFrames, disc: Discretisation, terms: list[Expression], optimizer: Optimizer
) -> FittedEquation | None:
    """In those of `terms` that are linear. None unless the frames hold clear, fast waves."""
    width = len(data.moving) * disc.time_order
    if data.masked or len(set(disc.basis)) > 1 or width > min(MOST_FIELDS, len(data.values) / 3):
        return None
    terms = [t for t in terms if all(isinstance(split(part)[0], Field) for _, part in t.summands())]
    if not (terms and (waves := _waves(data, disc))):
        return None
    columns, targets = _rows(waves, disc, terms)
    orders = [len(split(term.summands()[0][1])[1]) for term in terms]
    shells = np.unique(disc.wavenumber.ravel()[waves.modes].round(9), return_inverse=True)[1]
    counts = {
        tuple(_unwrapped(columns[..., chosen], targets, shells, first)): None
        for first in range(3)
        for leading in LEADING_ORDERS
        if (chosen := [index for index, order in enumerate(orders) if order in leading])
    }

    penalty = data.settings.penalty * data.settings.penalty_multiplier
    penalties = penalty * np.array([complexity(term) for term in terms])
    rounding, fits = 1e-12 * np.sum(np.abs(targets[:, 0]) ** 2), []
    for branches in counts:
        at = np.arange(len(branches)), branches
        matrix, wanted = _real(columns[at]), _real(targets[at])
        coefficients = np.stack([optimizer(matrix, target, penalties) for target in wanted.T])
        left = np.sum((wanted - matrix @ coefficients.T) ** 2) + rounding
        # Whole turns more may fit just as well, as a wind that goes once more round the box.
        turns = np.abs(TURNS[list(branches)]).mean()
        cost = np.log(left) + np.sum(penalties * (coefficients != 0)) + 0.1 * turns
        fits.append((cost, coefficients))
    coefficients = min(fits, key=lambda fit: fit[0])[1].ravel()
    entries = tuple((target, term) for target in disc.targets for term in terms)
    return FittedEquation(disc, entries, coefficients).with_coefficients(coefficients)


def _waves(data: NormalisedFrames, disc: Discretisation) -> Waves | None:
    """None if the strong modes follow no linear law, or none turns by much over a radian."""

    # Differences between frames are rid of whatever is steady.
    def spectra() -> Iterator[Complex[np.ndarray, "moving mode"]]:
        for change in differences(data.values):
            yield disc.to_modes(change[None])[0, data.moving].reshape(len(data.moving), -1)

    power = np.sum(sum(np.abs(each) ** 2 for each in spectra()), axis=0)
    strong = np.argsort(-power)[: min(MOST_MODES, np.sum(power > 1e-4 * power.max()))]
    strong = strong[np.argsort(disc.wavenumber.ravel()[strong])]
    series = np.array([each[:, strong] for each in spectra()], complex).T
    if disc.hidden:
        series = np.concatenate([series[..., 1:], series[..., :-1]], axis=1)
    before, after = series[..., :-1], series[..., 1:]
    step = after @ np.linalg.pinv(before, rcond=1e-4)
    missed = np.linalg.norm(after - step @ before, axis=(1, 2)) / np.linalg.norm(after, axis=(1, 2))
    if not np.average(missed, weights=power[strong]) < 0.6:
        return None

    factors, shapes = np.linalg.eig(step)
    # A wave counts for more the better its mode follows a linear law.
    doubt = missed[:, None] + np.median(missed) + 1e-9
    sizes = np.linalg.norm(np.linalg.pinv(shapes) @ after, axis=-1) / doubt
    amplitudes = (shapes * sizes[:, None]).mT[..., : len(data.moving)]
    sizes = np.linalg.norm(amplitudes, axis=-1)
    clear = (np.abs(factors) > 0.2) & (sizes > 0.03 * sizes.max()) & (missed[:, None] < 0.7)
    if not np.sum(sizes[clear & (np.abs(np.angle(factors)) > 1.2)] ** 2) > 0.01 * np.sum(sizes**2):
        return None
    return Waves(strong[np.nonzero(clear)[0]], np.log(factors[clear]), amplitudes[clear])


def _rows(
    waves: Waves, disc: Discretisation, terms: list[Expression]
) -> tuple[Complex[np.ndarray, "wave branch term"], Complex[np.ndarray, "wave branch moving"]]:
    """Each term and each field's highest time derivative, in each wave, for each count of turns."""
    direction = np.where(waves.logarithms.imag < 0, -1, 1)[:, None]
    rates = waves.logarithms[:, None] + 2j * np.pi * direction * TURNS
    state = np.zeros((*rates.shape, len(disc.origins)), complex)
    state[..., disc.scaling.moving] = waves.amplitudes[:, None]
    if disc.hidden:
        state[..., disc.targets] = rates[..., None] * waves.amplitudes[:, None]
    columns = np.zeros((*rates.shape, len(terms)), complex)
    for index, term in enumerate(terms):
        for weight, part in term.summands():
            u, axes = split(part)
            assert isinstance(u, Field)
            symbol = disc.symbol(u.index, axes).ravel()[waves.modes]
            columns[..., index] += weight * symbol[:, None] * state[..., u.index]
    return columns, rates[..., None] * state[..., disc.targets]


def _unwrapped(
    columns: np.ndarray, targets: np.ndarray, shells: Int[np.ndarray, " wave"], first: int
) -> Branches:
    """Given the branch of the `first` shell, those that the shells before them foretell best."""
    branches, known = np.full(len(shells), first), 1
    while known <= shells.max():
        at = np.flatnonzero(shells < known), branches[shells < known]
        matrix = _real(columns[at])
        norms = np.linalg.norm(matrix, axis=0) + 1e-100
        coefficients = np.linalg.lstsq(matrix / norms, _real(targets[at]), rcond=1e-3)[0]
        misfit = np.linalg.norm(targets - (columns / norms) @ coefficients, axis=-1)
        branches = np.where(shells < known, branches, misfit.argmin(axis=1))
        known += 1 + known // 3
    return branches


def _real(rows: Complex[np.ndarray, "wave column"]) -> Matrix:
    return np.concatenate([rows.real, rows.imag])
