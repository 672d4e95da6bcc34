"""Improve an equation through its integrator, which removes the weak form's quadrature error."""

import numpy as np

from pdecast.forecasters.terms.discretisation.base import StateArray, Times
from pdecast.forecasters.terms.equation import FittedEquation
from pdecast.forecasters.terms.expression import Evaluator, Expression, complexity
from pdecast.forecasters.terms.fit.candidate import Candidate, Residuals
from pdecast.forecasters.terms.fit.regression import Matrix, Optimizer, Vector
from pdecast.forecasters.terms.fit.weak_form import WeakForm
from pdecast.forecasters.terms.fit.windows import Windows
from pdecast.forecasters.terms.frames import Series

NODES = np.linspace(0, 1, 5)
BOOLE = np.array([7, 32, 12, 32, 7]) / 90
PERTURBATION = 1e-6
MOST_ROWS = 200_000


def reselect(old: Candidate, weak: WeakForm, terms: list[Expression], short: bool) -> Candidate:
    """Choose the terms again, with the frames' intervals filled in by the old equation."""
    disc, data = old.discretisation, old.data
    if not (windows := filled_in(old, old.estimates[old.spin_up // 2 :])):
        return old
    cells = windows.states[::4][1:, 0].size
    old.budget.left -= (4e-4 + 4e-8 * cells + 5e-4 * len(data.moving)) * len(terms)
    features, changes = weak.features(disc, windows, terms), weak.changes(windows)
    revised = weak.select(disc, terms, features, changes, short)
    return Candidate(revised.equation, data, old.budget, max(1, old.substeps // 2))


def filled_in(old: Candidate, states: Series) -> Windows | None:
    """Boole's rule on the equation's paths between the last `states`. None if they blow up."""
    disc, count = old.discretisation, len(states) - 1
    starts, substeps = np.arange(-float(count), 0), 4 * -(-old.substeps // 4)
    path = [states[:-1]]
    for node in NODES[:-1]:
        path.append(old.advance(path[-1], starts + node, substeps, span=1 / 4))
    residual = states[1:] - path[-1]
    if not np.abs(residual).max() < 1e2:
        return None

    bent = np.stack([path[i] + NODES[i] * residual for i in range(4)], axis=1)
    samples = np.concatenate([*bent, states[-1:]])
    changes = np.diff(old.data.values[-len(states) :], disc.time_order, axis=0)
    if disc.hidden:
        weights = _each_interval(BOOLE * NODES, count)[:-1]
        weights += _each_interval(BOOLE * (1 - NODES), count)[1:]
    else:
        weights = _each_interval(BOOLE, count)
        changes -= _quadrature_error(old.equation, path, starts)
    return Windows(samples, np.linspace(-count, 0, len(samples)), weights, changes)


def _each_interval(rule: Vector, count: int) -> Matrix:
    return np.stack([np.pad(rule, (4 * index, 4 * (count - 1 - index))) for index in range(count)])


def _quadrature_error(equation: FittedEquation, path: list[StateArray], times: Times) -> StateArray:
    """What Boole's rule loses of the simulated change. It loses as much of the true one."""
    lost = path[-1] - path[0]
    for weight, node, state in zip(BOOLE, NODES, path, strict=True):
        values = Evaluator(equation.discretisation, state, times + node)
        for (field, term), coefficient in equation.summands().items():
            lost[:, field] -= weight * coefficient * values(term)
    return lost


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


def shorten(old: Candidate, optimizer: Optimizer) -> Candidate:
    """Keep only the terms that each divide the error by about two."""
    if not (old.length and old.finite):
        return old
    return _step(old, optimizer, penalty=1.0 / len(old.data.moving), shares=(1.0,))


def _step(
    old: Candidate, optimizer: Optimizer, penalty: float, shares: tuple[float, ...]
) -> Candidate:
    """Try the `shares` of a full Gauss-Newton step in turn, until one is an improvement."""
    equation, data = old.equation, old.data
    weights = data.valid[data.moving] / data.per_field(old.errors + 1e-12)
    stride = (1 + old.residuals.size // MOST_ROWS) | 1

    def rows(residuals: Residuals) -> Matrix:
        return (residuals[:, :, data.moving] * weights).reshape(len(residuals), -1)[:, ::stride]

    residual = rows(old.residuals)[0]
    count = min(old.length, 1 + old.length * old.residuals.size // 10**6)
    batches = np.array_split(PERTURBATION * np.diag(equation.coefficients), count)
    changes = np.concatenate([rows(old.predict(batch)[0]) - residual for batch in batches])
    effects = changes / PERTURBATION  # Each row is the effect of doubling one coefficient.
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
