"""Fill in the time between frames by an equation's own paths, bent to meet the next frame."""

from collections.abc import Iterator
from itertools import repeat

import numpy as np

from pdecast.forecasters.terms.discretisation.base import StateArray, Times
from pdecast.forecasters.terms.equation import FittedEquation
from pdecast.forecasters.terms.evaluator import as_solved
from pdecast.forecasters.terms.fit.candidate import Candidate
from pdecast.forecasters.terms.fit.regression import Matrix, Vector
from pdecast.forecasters.terms.fit.windows import Windows
from pdecast.forecasters.terms.frames import NormalisedFrames, Series, pieces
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
    samples = np.empty((4 * panels * count + 1, *states.shape[1:]))
    samples[-1] = states[-1]
    # The rule's sum of the rates is the simulated change but for what the rule loses,
    # and it loses that of the true change too.
    state, lost = states[:-1], states[:-1].astype(float)
    for index, (weight, node) in enumerate(zip(rule, nodes, strict=True)):
        if node == 1 and old.equation.stepping:
            state = old.advance(states[:-1], starts, old.substeps)
        elif node:
            state = smooth.advance(state, starts + nodes[index - 1], substeps, span=nodes[1])
        if node < 1:
            samples[index : -1 : 4 * panels] = state
        for part in () if disc.hidden else pieces(state):
            lost[part] += weight * _rate(old.equation, state[part], starts[part] + node)
    residual = states[1:] - state
    if not np.abs(residual).max() < 1e2:
        return None

    errors = _turned_back(residual, smooth, len(nodes)) if panels > 1 else repeat(residual)
    for index, error in zip(range(4 * panels - 1, 0, -1), errors, strict=False):
        samples[index : -1 : 4 * panels] += nodes[index] * error
    at, frames = np.linspace(-count, 0, len(samples)), old.data.values[-len(states) :]
    if disc.hidden:
        weights = _repeated(rule * nodes, count)[:-1] + _repeated(rule * (1 - nodes), count)[1:]
        return Windows(samples, at, weights, frames)
    lost -= state
    return Windows(samples, at, _repeated(rule, count), frames, lost)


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


def _turned_back(residual: StateArray, by: Candidate, nodes: int) -> Iterator[StateArray]:
    """The residual at the phase that each of its modes had at each earlier node, latest first."""
    back = phi_functions(rotation(by.stepper.linear) / (1 - nodes))[1][0]
    modes = by.discretisation.to_modes(residual)
    while True:
        yield by.discretisation.to_cells(modes := times(back, modes))


def _repeated(rule: Vector, count: int) -> Matrix:
    """The rule's weights on each of `count` intervals, which share their ends."""
    width = len(rule) - 1
    return np.stack([np.pad(rule, (width * i, width * (count - 1 - i))) for i in range(count)])


def _rate(equation: FittedEquation, state: StateArray, at: Times) -> StateArray:
    values, rate = as_solved(equation.discretisation, state, at), np.zeros_like(state)
    for (field, term), coefficient in equation.summands().items():
        rate[:, field] += coefficient * values(term)(term)
    return rate
