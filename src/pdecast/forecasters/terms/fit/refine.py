"""Improve an equation through its integrator, which removes the weak form's quadrature error."""

from dataclasses import replace

import numpy as np

from pdecast.forecasters.terms.expression import Expression, complexity
from pdecast.forecasters.terms.fit.candidate import Candidate, Residuals
from pdecast.forecasters.terms.fit.paths import filled_in, selection_cost
from pdecast.forecasters.terms.fit.regression import Matrix, Optimizer
from pdecast.forecasters.terms.fit.weak_form import WeakForm

PERTURBATION = 1e-6
MOST_ROWS = 200_000


def reselect(old: Candidate, weak: WeakForm, terms: list[Expression], short: bool) -> Candidate:
    """Choose the terms again, with the frames' intervals filled in by the old equation."""
    disc, data = old.discretisation, old.data
    if not (windows := filled_in(old, old.estimates[old.spin_up // 2 :])):
        return old
    old.budget.left -= selection_cost(windows, data) * len(terms)
    revised = weak.select(disc, terms, *weak.rows(disc, terms, windows), short)
    equation = replace(revised.equation, stepping=old.equation.stepping)
    return Candidate(equation, data, old.budget, max(1, old.substeps // 2))


def gauss_newton(best: Candidate, optimizer: Optimizer) -> Candidate:
    """Tune the coefficients, dropping the terms that turn out not to be needed."""
    data = best.data
    for _ in range(data.settings.gauss_newton_steps):
        if best.exact and not data.noisy:
            break
        if best.length > 16 and best.beyond_noise > 0.05:
            break  # So many terms and still far off: tuning them would cost much and gain little.
        if not (best.length and best.finite and best.cost(best.length + 3) < best.budget.left):
            break
        new = _step(best, optimizer, best.penalty / len(data.moving) / 2, shares=(1.0, 0.3))
        if not new.beats(best):
            break
        best, converging = new, new.beats(best, margin=1.002 if data.noisy else 1.3)
        if best.exact or not converging:
            break
    return best


def shorten(old: Candidate, optimizer: Optimizer, penalty: float = 1.0) -> Candidate:
    """Keep only the terms that each divide the error by about two, at the default `penalty`."""
    if not (old.length and old.finite):
        return old
    return _step(old, optimizer, penalty / len(old.data.moving), shares=(1.0,))


class Linearised:
    """A candidate's residuals as one vector, and how they depend on its coefficients."""

    def __init__(self, of: Candidate) -> None:
        self._moving, self._stride = of.data.moving, (1 + of.residuals.size // MOST_ROWS) | 1
        self._weights = of.data.valid[self._moving] / of.data.per_field(of.errors + 1e-12)
        self.residual = self.rows(of.residuals)[0]
        count = min(of.length, 1 + of.length * of.residuals.size // 10**6)
        batches = np.array_split(PERTURBATION * np.diag(of.equation.coefficients), count)
        changes = [self.rows(of.predict(batch)[0]) - self.residual for batch in batches]
        self.effects = np.concatenate(changes) / PERTURBATION
        """Each row is the effect of doubling one coefficient."""

    def rows(self, residuals: Residuals) -> Matrix:
        weighted = residuals[:, :, self._moving] * self._weights
        return weighted.reshape(len(residuals), -1)[:, :: self._stride]


def _step(
    old: Candidate, optimizer: Optimizer, penalty: float, shares: tuple[float, ...]
) -> Candidate:
    """Try the `shares` of a full Gauss-Newton step in turn, until one is an improvement."""
    equation, data = old.equation, old.data
    linear = Linearised(old)
    effects, residual = linear.effects, linear.residual
    if not np.isfinite(effects).all():
        return old
    penalties = penalty * np.array([complexity(term) for _, term in equation.entries])
    factors = optimizer(effects.T, effects.sum(axis=0) - residual, penalties)
    for share in shares:
        coefficients = equation.coefficients * (1 + share * (factors - 1))
        new = Candidate(equation.with_coefficients(coefficients), data, old.budget, old.substeps)
        if new.beats(old):
            break
    return new
