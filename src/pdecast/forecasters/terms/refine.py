"""Improve an equation through its integrator, which removes the weak form's quadrature error."""

import numpy as np

from pdecast.forecasters.terms.equation import Equation
from pdecast.forecasters.terms.selection import sparse_fit
from pdecast.forecasters.terms.space import State
from pdecast.forecasters.terms.term import Evaluation, Term, complexity
from pdecast.forecasters.terms.trial import Trial
from pdecast.forecasters.terms.weak_form import WeakForm

NODES = np.linspace(0, 1, 5)
BOOLE = np.array([7, 32, 12, 32, 7]) / 90
NUDGE = 1e-6
MOST_ROWS = 200_000


def reselect(trial: Trial, weak: WeakForm, terms: list[Term], thrift: float = 1) -> Trial:
    """Choose the terms again, with the frames' intervals filled in by the trial's equation."""
    space, skipped = trial.space, trial.settling // 2
    states, times = trial.estimates[skipped:], trial.times[skipped:]
    substeps = 4 * -(-trial.substeps // 4)
    path = [states[:-1]]
    for node in NODES[:-1]:
        path.append(trial.integrator.advance(path[-1], times + node, substeps, span=1 / 4))
    miss = states[1:] - path[-1]
    if not np.abs(miss).max() < 1e2:
        return trial

    ends = weak.features(space, states, terms)
    inner = [weak.features(space, path[i] + NODES[i] * miss, terms) for i in (1, 2, 3)]
    samples = np.stack([ends[:-1], *inner, ends[1:]], axis=-1)
    per_term = 4e-4 + 4e-8 * miss[:, 0].size + 5e-4 * len(trial.record.moving)
    trial.budget.spend(per_term * len(terms))
    changes = np.diff(trial.record.values[-len(states) :], 1 + space.hidden, axis=0)
    if space.hidden:
        features = samples[:-1] @ (BOOLE * NODES) + samples[1:] @ (BOOLE * (1 - NODES))
    else:
        features = samples @ BOOLE
        changes -= _quadrature_error(trial.equation, path)
    revised = weak.solve(space, terms, features, weak.project_fields(changes), thrift)
    return Trial(revised.equation, trial.budget, max(1, trial.substeps // 2))


def _quadrature_error(equation: Equation, path: list[State]) -> State:
    """What Boole's rule loses of the simulated change. It loses as much of the true one."""
    lost = path[-1] - path[0]
    for weight, state in zip(BOOLE, path, strict=True):
        values = Evaluation(equation.space, state)
        for (field, product), coefficient in equation.products().items():
            lost[:, field] -= weight * coefficient * values.product(product)
    return lost


def polish(trial: Trial) -> Trial:
    """Gauss-Newton on the coefficients, dropping the terms that turn out not to be needed."""
    for _ in range(8):
        if trial.exact and not trial.record.noisy:
            break
        count = len(trial.equation.entries)
        affordable = trial.cost(count + 3) < trial.budget.left
        if count > 16 and trial.beyond_noise > 0.05:
            break  # So many terms and still far off: tuning them would cost much and gain little.
        if not (count and affordable and np.isfinite(trial.errors).all()):
            break
        revised = _newton_step(trial, trial.price / len(trial.record.moving) / 2, (1.0, 0.3))
        if not revised.beats(trial):
            break
        trial, converging = (
            revised,
            revised.beats(trial, margin=1.002 if trial.record.noisy else 1.3),
        )
        if trial.exact or not converging:
            break
    return trial


def shorten(trial: Trial) -> Trial:
    """Keep only the terms that each divide the error by about two."""
    if not (trial.equation.entries and np.isfinite(trial.errors).all()):
        return trial
    return _newton_step(trial, price=1.0 / len(trial.record.moving), shares=(1.0,))


def _newton_step(trial: Trial, price: float, shares: tuple[float, ...]) -> Trial:
    """Try the `shares` of a full step in turn, until one is an improvement."""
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
    prices = np.array([complexity(term) for _, term in equation.entries])
    factors = sparse_fit(effects.T, effects.sum(axis=0) - residual, price * prices)
    for share in shares:
        coefficients = equation.coefficients * (1 + share * (factors - 1))
        revised = Trial(equation.with_coefficients(coefficients), trial.budget, trial.substeps)
        if revised.beats(trial):
            break
    return revised
