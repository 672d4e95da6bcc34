"""Improve an equation through its integrator, which removes the weak form's quadrature error."""

import numpy as np

from pdecast.forecasters.terms.selection import sparse_fit
from pdecast.forecasters.terms.term import Evaluation, Term, complexity
from pdecast.forecasters.terms.trial import Trial
from pdecast.forecasters.terms.weak_form import WeakForm

BOOLE = np.array([7, 32, 12, 32, 7]) / 90
NUDGE = 1e-6
MOST_ROWS = 200_000


def reselect(trial: Trial, weak: WeakForm, terms: list[Term]) -> Trial:
    """Choose the terms again, with the frames' intervals filled in by the trial's equation."""
    space, states, equation = trial.space, trial.states, trial.equation
    substeps = 4 * -(-trial.substeps // 4)
    path = [states[:-1]]
    for quarter in range(4):
        path.append(
            trial.integrator.advance(path[-1], trial.times + quarter / 4, substeps, span=0.25)
        )
    miss = states[1:] - path[-1]
    if not np.abs(miss).max() < 1e2:
        return trial

    # What the quadrature loses of the simulated change, it loses of the true change too.
    lost = path[-1] - path[0]
    features = 0.0
    for quarter, (weight, state) in enumerate(zip(BOOLE, path, strict=True)):
        values = Evaluation(space, state)
        for (field, product), coefficient in equation.products().items():
            lost[:, field] -= weight * coefficient * values.product(product)
        features += weight * weak.features(space, state + quarter / 4 * miss, terms)
    trial.budget.left -= 5 * len(terms) * (3e-5 + 1e-8 * miss[:, 0].size)
    changes = weak.project_fields(np.diff(states, axis=0) - lost)
    revised = weak.solve(space, terms, np.asarray(features), changes)[0]
    return Trial(revised, trial.budget, max(1, trial.substeps // 2))


def polish(trial: Trial) -> Trial:
    """Gauss-Newton on the coefficients, dropping the terms that turn out not to be needed."""
    for _ in range(8):
        count = len(trial.equation.entries)
        affordable = trial.cost(count + 3) < trial.budget.left
        if not (count and affordable and np.isfinite(trial.errors).all()):
            break
        revised = _newton_step(trial)
        if not revised.beats(trial):
            break
        trial, converging = (
            revised,
            revised.beats(trial, margin=1.002 if trial.record.noisy else 1.3),
        )
        if trial.exact or not converging:
            break
    return trial


def _newton_step(trial: Trial) -> Trial:
    equation, record = trial.equation, trial.record
    nudges = NUDGE * np.diag(equation.coefficients)
    weights = record.valid[record.moving] / record.per_field(trial.errors + 1e-12)
    stride = (1 + trial.misses.size // MOST_ROWS) | 1

    def rows(misses: np.ndarray) -> np.ndarray:
        return (misses[:, :, record.moving] * weights).reshape(len(misses), -1)[:, ::stride]

    residual = rows(trial.misses)[0]
    batches = np.array_split(nudges, min(len(nudges), 1 + len(nudges) * trial.misses.size // 10**6))
    # Each column is the effect of doubling one coefficient.
    effects = (
        np.concatenate([rows(trial.predict(batch)[0]) - residual for batch in batches]) / NUDGE
    )
    if not np.isfinite(effects).all():
        return trial
    prices = np.array([1 + complexity(term) / 10 for _, term in equation.entries])
    prices *= trial.price / len(record.moving) / 2
    factors = sparse_fit(effects.T, effects.sum(axis=0) - residual, prices)
    for share in (1.0, 0.3):
        coefficients = equation.coefficients * (1 + share * (factors - 1))
        revised = Trial(equation.with_coefficients(coefficients), trial.budget, trial.substeps)
        if revised.beats(trial):
            break
    return revised
