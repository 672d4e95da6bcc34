"""Integrate a fitted equation past the context, without ever returning a blown-up field."""

from collections.abc import Iterator
from itertools import count, product

import numpy as np

from pdecast.forecasters.terms.discretisation.base import StateArray
from pdecast.forecasters.terms.discretisation.stencils import long_axes
from pdecast.forecasters.terms.fit.candidate import Candidate
from pdecast.forecasters.terms.frames import Series
from pdecast.forecasters.terms.solve.stepper import Stepper
from pdecast.trajectories.grid import Grid

LOOKAHEAD = 8
"""A failure undoes so many frames at most. So a run goes that much further than it is asked to,
and no frame depends on how many follow it."""
CHECK_EVERY = 8


def with_lookahead(steps: int) -> int:
    return steps + min(steps + 1, LOOKAHEAD)


def roll_out(candidates: list[Candidate], steps: int) -> list[Series]:
    """Up to `steps` states."""
    return run_ahead(candidates, steps)[:steps]


def run_ahead(candidates: list[Candidate], steps: int) -> list[Series]:
    """With the lookahead. Whenever a run goes wrong, step back and go on more cautiously."""
    best, data = candidates[0], candidates[0].data
    if not best.unexplained < 1:
        return []
    best.equation.check_given(0, steps)
    # An equation that fits closely may be believed when it predicts strong growth.
    trust = np.clip(0.1 / (best.beyond_noise + (1e-2 if data.noisy else 0) + 1e-9), 2, 1e4)
    largest = trust * max(data.values.max(), -data.values.min())
    # Wiggles mean that a front has outgrown the grid, unless the equation is the solver's own.
    roughest = np.inf
    if best.unexplained >= 1e-4:
        roughest = max(1.5 * _roughness(data.values[-4:], data.grid), 0.02)

    states, most_viscous = [best.estimates[-1:]], data.settings.viscosities[-1]
    for candidate, fewest, most, viscosity in _ever_more_cautious(candidates):
        kept, stepper = (
            len(states),
            Stepper(candidate.equation, states[-1], viscosity),
        )
        tolerance = max(0.2 * candidate.tolerance, data.settings.negligible_error / 10)
        for state in _run(stepper, states[-1], kept - 1, fewest, most, tolerance):
            fields = state[:, : len(data.kept)]
            if not np.abs(fields).max() < largest:
                states = states[: max((kept + len(states)) // 2, len(states) - LOOKAHEAD)]
                break
            if (
                viscosity < most_viscous
                and roughest < np.inf
                and _roughness(fields, data.grid) > roughest
            ):
                states = states[: max(kept, len(states) - 2)]
                break
            states.append(state.astype(data.precision, copy=False))
            if len(states) > with_lookahead(steps):
                return [state[0] for state in states[1:]]
    return [state[0] for state in states[1:]]


def _run(
    stepper: Stepper, state: StateArray, first: int, fewest: int, most: int, tolerance: float
) -> Iterator[StateArray]:
    """Now and then the `most` substeps show whether fewer still keep within the `tolerance`."""
    substeps = most if stepper.equation.stepping else fewest
    for frame in count(first):
        before, time = state, np.array([float(frame)])
        state = stepper.advance(before, time, substeps)
        if substeps < most and frame % CHECK_EVERY == 0:
            coarse, state = state, stepper.advance(before, time, most)
            excess = np.nan_to_num(np.std(state - coarse) / tolerance, nan=np.inf)
            substeps = int(np.clip(np.ceil(substeps * min(excess, 16) ** 0.25), substeps, most))
            substeps = most if substeps > 0.7 * most else substeps  # The checks cost the rest.
        yield state


def _ever_more_cautious(candidates: list[Candidate]) -> Iterator[tuple[Candidate, int, int, float]]:
    """Shorter steps (the fewest and the most), then the shorter equation, then viscosity."""

    def substeps(candidate: Candidate, factor: int) -> int:
        most = max(candidate.substeps, factor * candidate.most_substeps // 2)
        return min(factor * candidate.substeps, most)

    best, shortest = candidates[0], min(candidates, key=lambda candidate: candidate.length)
    yield best, best.substeps, substeps(best, 2), 0
    for candidate, viscosity in [(best, 0), *product([shortest], best.data.settings.viscosities)]:
        yield candidate, substeps(candidate, 4), substeps(candidate, 4), viscosity


def _roughness(series: Series, grid: Grid) -> float:
    """The size of wiggles from cell to cell, as a share of the spread."""
    wiggles = spread = 0.0
    for field in (field for frame in series for field in frame):
        fourth = (np.diff(field, 4, axis=axis) for axis in long_axes(grid))
        wiggles += sum(np.vdot(each, each) / each.size for each in fourth) / 16**2
        spread += field.var()
    return float(np.sqrt(wiggles / (spread + 1e-6 * series.shape[0] * series.shape[1])))
