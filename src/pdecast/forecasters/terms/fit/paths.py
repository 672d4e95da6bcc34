"""Fill in the time between frames by an equation's own paths, bent to meet the next frame."""

import numpy as np

from pdecast.forecasters.terms.discretisation.base import StateArray, Times
from pdecast.forecasters.terms.equation import FittedEquation
from pdecast.forecasters.terms.evaluator import as_solved
from pdecast.forecasters.terms.fit.candidate import Candidate
from pdecast.forecasters.terms.fit.regression import Matrix, Vector
from pdecast.forecasters.terms.fit.windows import Windows
from pdecast.forecasters.terms.frames import NormalisedFrames, Series
from pdecast.forecasters.terms.solve.integrators import phi_functions, times
from pdecast.forecasters.terms.solve.jacobian import rotation

BOOLE = np.array([7, 32, 12, 32, 7]) / 90
MOST_PANELS = 6


def filled_in(old: Candidate, states: Series) -> Windows | None:
    """Boole's rule on the paths between the last `states`. None if they blow up."""
    disc, count, panels = old.discretisation, len(states) - 1, _panels(old)
    nodes, rule = np.linspace(0, 1, 4 * panels + 1), _repeated(BOOLE, panels).mean(axis=0)
    smooth = old.stepped(None) if old.equation.stepping else old
    starts, substeps = np.arange(-float(count), 0), 4 * panels * -(-smooth.substeps // (4 * panels))
    path = [states[:-1]]
    for node in nodes[:-1]:
        path.append(smooth.advance(path[-1], starts + node, substeps, span=nodes[1]))
    if old.equation.stepping:
        path[-1] = old.advance(path[0], starts, old.substeps)
    residual = states[1:] - path[-1]
    if not np.abs(residual).max() < 1e2:
        return None

    errors = _turned_back(residual, smooth, len(nodes)) if panels > 1 else [residual] * len(nodes)
    bent = [state + node * error for state, node, error in zip(path, nodes, errors, strict=True)]
    samples = np.concatenate([*np.stack(bent[:-1], axis=1), states[-1:]])
    changes = np.diff(old.data.values[-len(states) :], disc.time_order, axis=0)
    if disc.hidden:
        weights = _repeated(rule * nodes, count)[:-1] + _repeated(rule * (1 - nodes), count)[1:]
    else:
        weights = _repeated(rule, count)
        changes -= path[-1] - path[0]
        # What the rule loses of the simulated change, it loses of the true one too.
        for weight, node, state in zip(rule, nodes, path, strict=True):
            changes += weight * _rate(old.equation, state, starts + node)
    return Windows(samples, np.linspace(-count, 0, len(samples)), weights, changes)


def selection_cost(windows: Windows, data: NormalisedFrames) -> float:
    """Rough seconds for each term offered."""
    return 4e-4 + 1e-8 * windows.states[1:, 0].size + 5e-4 * len(data.moving)


def _panels(old: Candidate) -> int:
    """One for every two radians by which the equation turns the main modes in a frame."""
    return int(np.clip(np.ceil(turns(old).max(initial=0) / 2), 1, MOST_PANELS))


def turns(old: Candidate) -> Vector:
    """The radians in a frame by which the equation turns the fastest wave of each main mode."""
    disc, linear = old.discretisation, old.stepper.linear
    modes = disc.to_modes(old.estimates[-1:])[0]
    power = np.sum(np.abs(modes[: disc.observed]) ** 2, axis=0) * (disc.wavenumber > 0)
    main = np.nan_to_num(linear)[..., power >= 0.01 * power.max()]
    rates = main if main.shape[1] == 1 else np.linalg.eigvals(np.moveaxis(main, -1, 0))
    return np.abs(rates.imag).max(axis=(0, 1) if rates is main else 1)


def _turned_back(residual: StateArray, by: Candidate, nodes: int) -> list[StateArray]:
    """The residual at the phase that each of its modes had at each node, first to last."""
    back = phi_functions(rotation(by.stepper.linear) / (1 - nodes))[1][0]
    modes = [by.discretisation.to_modes(residual)]
    while len(modes) < nodes:
        modes.append(times(back, modes[-1]))
    return [by.discretisation.to_cells(each) for each in reversed(modes)]


def _repeated(rule: Vector, count: int) -> Matrix:
    """The rule's weights on each of `count` intervals, which share their ends."""
    width = len(rule) - 1
    return np.stack([np.pad(rule, (width * i, width * (count - 1 - i))) for i in range(count)])


def _rate(equation: FittedEquation, state: StateArray, at: Times) -> StateArray:
    values, rate = as_solved(equation.discretisation, state, at), np.zeros_like(state)
    for (field, term), coefficient in equation.summands().items():
        rate[:, field] += coefficient * values(term)
    return rate
