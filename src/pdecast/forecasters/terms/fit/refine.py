"""Improve an equation through its integrator, which removes the weak form's quadrature error."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from pdecast.forecasters.terms.expression import Expression, complexity
from pdecast.forecasters.terms.fit.candidate import Candidate
from pdecast.forecasters.terms.fit.linearised import Linearised
from pdecast.forecasters.terms.fit.paths import filled_in, selection_cost
from pdecast.forecasters.terms.fit.regression import Optimizer
from pdecast.forecasters.terms.fit.weak_form import WeakForm

MOST_SAMPLES = 2**23
"""The values of the states between frames that are held at once, unless the fewest have more."""


def reselect(old: Candidate, weak: WeakForm, terms: list[Expression], short: bool) -> Candidate:
    """Choose the terms again, with the frames' intervals filled in by the old equation."""
    return reselector(old, weak, terms)(short)


def reselector(
    old: Candidate, weak: WeakForm, terms: list[Expression]
) -> Callable[[bool], Candidate]:
    """`reselect` as a function of `short`, for which the rows are built once."""
    disc, data = old.discretisation, old.data
    frames = max(3 + old.hidden, MOST_SAMPLES // (4 * old.estimates[0].size))
    if not (windows := filled_in(old, old.estimates[old.spin_up // 2 :][-frames:])):
        return lambda short: old
    rows, cost = weak.rows(disc, terms, windows), selection_cost(windows, data) * len(terms)

    def chosen(short: bool) -> Candidate:
        old.budget.left -= cost
        revised = weak.select(disc, terms, *rows, short)
        equation = replace(revised.equation, stepping=old.equation.stepping)
        if equation.entries == old.equation.entries:
            return old.like(equation)
        new = Candidate(equation, data, old.budget, max(1, old.substeps // 2))
        new.sensitivities = old.sensitivities
        return new

    return chosen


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


def might_beat(rival: Candidate, best: Candidate) -> bool:
    """Whether the same terms in another scheme could do so once tuned, to first order."""
    is_known = best.data.is_large and best.sensitivities and best.finite
    if not is_known or rival.unexplained < 3 * best.unexplained:
        return True
    linear = Linearised(best)
    residual = linear.rows(rival.residuals)[0]
    # The slopes are the other scheme's, and may miss a tenth of so long a step.
    allowed = 3 * np.linalg.norm(linear.residual) + 0.1 * np.linalg.norm(residual)
    return bool(np.linalg.norm(linear.beyond_tuning()(residual)) < allowed)


def _step(
    old: Candidate, optimizer: Optimizer, penalty: float, shares: tuple[float, ...]
) -> Candidate:
    """Try the `shares` of a full Gauss-Newton step in turn, until one is an improvement."""
    equation, linear = old.equation, Linearised(old)
    effects, residual = linear.effects, linear.residual
    if not np.isfinite(effects).all():
        return old
    penalties = penalty * np.array([complexity(term) for _, term in equation.entries])
    factors = optimizer(effects.T, effects.sum(axis=0) - residual, penalties)
    for share in shares:
        coefficients = equation.coefficients * (1 + share * (factors - 1))
        new = old.like(equation.with_coefficients(coefficients))
        if new.beats(old):
            break
    return new
