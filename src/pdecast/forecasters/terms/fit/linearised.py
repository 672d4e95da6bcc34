"""How a candidate's residuals depend on its coefficients, by finite differences."""

from collections.abc import Callable
from math import prod
from typing import NamedTuple

import numpy as np
from scipy import linalg

from pdecast.forecasters.terms.expression import Expression
from pdecast.forecasters.terms.fit.candidate import Candidate, Residuals
from pdecast.forecasters.terms.fit.regression import Matrix, Vector

PERTURBATION = 1e-6
MOST_ROWS = 200_000
CLOSE = 0.02
"""Predictions that differ by less than this share of the change depend alike on a coefficient."""


class Sensitivities(NamedTuple):
    """They cost a prediction for each coefficient, so the equations that follow share them."""

    residual: Vector
    """That of the equation which they were found for."""
    slopes: dict[tuple[int, Expression], tuple[float, Vector]]
    """For each entry, its coefficient then, and the residual's derivative by that."""


class Linearised:
    """A candidate's residuals as one vector, and how they depend on its coefficients."""

    def __init__(self, of: Candidate) -> None:
        self._of, data = of, of.data
        stride, cells = (1 + of.residuals.size // MOST_ROWS) | 1, data.valid[0].size
        shape = (of.residuals.shape[1], len(data.moving), cells)
        time, field, cell = np.unravel_index(np.arange(0, prod(shape), stride), shape)
        self._at = (time * len(data.kept) + data.moving[field]) * cells + cell
        self._valid = data.valid.reshape(-1, cells)[data.moving[field], cell]
        self._weights = 1 / (of.errors[field] + 1e-12)
        residual = self._sampled(of.residuals)[0]
        self.residual = residual * self._weights

        if not self._still_hold(of.sensitivities, residual):
            of.sensitivities = Sensitivities(residual, {})
        slopes = of.sensitivities.slopes
        entries = list(zip(of.equation.entries, of.equation.coefficients, strict=True))
        # A slope that was found by a far smaller step is mostly rounding.
        new = [i for i, (e, c) in enumerate(entries) if abs(c) > 10 * abs(slopes.get(e, [0])[0])]
        for index, slope in zip(new, self._slopes(new, residual) if new else (), strict=True):
            slopes[entries[index][0]] = entries[index][1] * np.isfinite(slope).all(), slope
        effects = [c * slopes[entry][1] if c else 0 * residual for entry, c in entries]
        self.effects = np.reshape(effects, (-1, len(residual))) * self._weights
        """Each row is the effect of doubling one coefficient."""

    def rows(self, residuals: Residuals) -> Matrix:
        return self._sampled(residuals) * self._weights

    def beyond_tuning(self, *shifts: Vector) -> Callable[[Vector], Vector]:
        """Takes from rows what other coefficients, or one of the `shifts`, would remove."""
        free = np.nan_to_num(np.vstack([self.effects, *shifts]), posinf=0, neginf=0)
        basis = linalg.qr(free.T, overwrite_a=True, mode="economic", check_finite=False)[0]
        return lambda rows: rows - basis @ (basis.T @ rows)

    def _sampled(self, residuals: Residuals) -> Matrix:
        return residuals.reshape(len(residuals), -1).take(self._at, axis=1) * self._valid

    def _still_hold(self, old: Sensitivities | None, residual: Vector) -> bool:
        """Their error must be small beside the change, and not outweigh a much closer fit's."""
        if old is None:
            return False
        limit = min(CLOSE * self._of.change, 10 * _size(residual)) * self._of.data.is_large
        return _size(residual - old.residual) <= limit

    def _slopes(self, indices: list[int], residual: Vector) -> Matrix:
        """They need less precision than a close fit's residual, so fewer substeps may serve."""
        of, substeps = self._of, self._of.substeps
        if of.data.is_large and of.beyond_noise < CLOSE and not of.equation.stepping:
            # The integrator is of fourth order.
            spare = (0.1 * CLOSE * of.change / (of.step_error + 1e-100)) ** 0.25
            fewer = int(np.ceil(substeps / np.clip(spare, 1, 4)))
            if fewer * (len(indices) + 1) < substeps * len(indices):
                coarse = self._sampled(of.predict(substeps=fewer)[0])[0]
                if _size(coarse - residual) < 0.3 * CLOSE * of.change:
                    substeps, residual = fewer, coarse
        steps = PERTURBATION * np.diag(of.equation.coefficients)[indices]
        count = min(len(steps), 1 + len(steps) * of.residuals.size // 10**6)
        moved = [
            self._sampled(of.predict(each, substeps)[0]) for each in np.array_split(steps, count)
        ]
        return (np.concatenate(moved) - residual) / steps.sum(axis=1, keepdims=True)


def _size(rows: Vector) -> float:
    return float(np.sqrt(np.mean(rows**2)))
