"""Integrate a fitted equation past the context, without ever returning a blown-up field."""

from collections.abc import Iterator

import numpy as np

from pdecast.forecasters.terms.discretisation.stencils import long_axes
from pdecast.forecasters.terms.fit.candidate import Candidate
from pdecast.forecasters.terms.frames import Series
from pdecast.forecasters.terms.solve.stepper import Stepper
from pdecast.trajectories.grid import Grid

LOOKAHEAD = 8
"""A failure undoes so many frames at most. So a run goes that much further than it is asked to,
and no frame depends on how many follow it."""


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
    largest = trust * np.abs(data.values).max()
    # Wiggles mean that a front has outgrown the grid, unless the equation is the solver's own.
    roughest = max(1.5 * _roughness(data.values[-4:], data.grid), 0.02)
    if best.unexplained < 1e-4:
        roughest = np.inf

    states, most_viscous = [best.estimates[-1:]], data.settings.viscosities[-1]
    for candidate, substeps, viscosity in _ever_more_cautious(candidates):
        kept = len(states)
        stepper = Stepper(candidate.equation, states[-1], viscosity)
        while len(states) <= with_lookahead(steps):
            state = stepper.advance(states[-1], np.array([len(states) - 1.0]), substeps)
            fields = state[:, : len(data.kept)]
            if not np.abs(fields).max() < largest:
                states = states[: max((kept + len(states)) // 2, len(states) - LOOKAHEAD)]
                break
            if viscosity < most_viscous and _roughness(fields, data.grid) > roughest:
                states = states[: max(kept, len(states) - 2)]
                break
            states.append(state)
        else:
            break
    return [state[0] for state in states[1:]]


def _ever_more_cautious(candidates: list[Candidate]) -> Iterator[tuple[Candidate, int, float]]:
    """Shorter steps, then the shorter equation, then viscosity."""

    def substeps(candidate: Candidate, factor: int) -> int:
        most = max(candidate.substeps, factor * candidate.most_substeps // 2)
        return min(factor * candidate.substeps, most)

    yield candidates[0], substeps(candidates[0], 2), 0
    yield candidates[0], substeps(candidates[0], 4), 0
    shortest = min(candidates, key=lambda candidate: candidate.length)
    for viscosity in shortest.data.settings.viscosities:
        yield shortest, substeps(shortest, 4), viscosity


def _roughness(series: Series, grid: Grid) -> float:
    """The size of wiggles from cell to cell, as a share of the spread."""
    wiggles = sum(np.mean((np.diff(series, 4, axis=2 + a) / 16) ** 2) for a in long_axes(grid))
    spread = series.var(axis=tuple(range(2, series.ndim))).mean()
    return float(np.sqrt(wiggles / (spread + 1e-6)))
