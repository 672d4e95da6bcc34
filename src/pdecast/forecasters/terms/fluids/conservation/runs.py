"""Choose among laws by running them, and settle their ends, contacts, sampling and fine cells."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from math import prod
from typing import Any, override

import numpy as np

from pdecast.forecasters.terms.discretisation import stencils
from pdecast.forecasters.terms.expression import Values
from pdecast.forecasters.terms.fluids.conservation.continuity import End
from pdecast.forecasters.terms.fluids.conservation.law import MOST_FINE_CELLS, ConservationLaw
from pdecast.forecasters.terms.fluids.tracking import FEWEST_PAIRS, Tracked
from pdecast.forecasters.terms.frames import NormalisedFrames

TERM_PRICE = 1.2
"""The factor by which each term of a law must lower its drift."""
SHARP_GAIN, FINER_GAIN = 1.05, 1.1
"""The same for sharp contacts, which take a third longer to solve, and for finer cells."""
MOST_CHEAP_CELLS = 2**12
"""With more in 2D or 3D, a law is settled on the frames' own cells, and its rivals take that."""
MOST_TRACKED_VALUES = 2**19
"""Each run holds several arrays of all the frames that it follows."""
ROUGH_STEP = 7e-3
"""A step that misses this share of the fields is worth finer cells, at thrice the time in 2D."""
FINER_SHARPNESS = 0.6
"""Finer cells damp less as it is, and too little damping breeds eddies that the frames lack."""


class Run(Tracked[ConservationLaw]):
    def of(self, **changes: Any) -> "Run":
        """With some of the law's attributes changed."""
        if all(
            np.array_equal(getattr(self.equation, name), value) for name, value in changes.items()
        ):
            return self
        return Run(replace(self.equation, **changes), self.data, self.pairs)

    @cached_property
    def with_tuned_coefficients(self) -> Tracked[ConservationLaw]:
        return super().tuned()

    @override
    def _affordable_pairs(self) -> int:
        most = max(MOST_TRACKED_VALUES // self.data.values[0].size, FEWEST_PAIRS)
        return min(super()._affordable_pairs(), most)

    @override
    def tuned(self) -> Tracked[ConservationLaw]:
        """Finer cells come last, so that only the law that is used pays for them."""
        best = self.with_tuned_coefficients
        if self.rivals and best is not self and _is_cheap(self.data):
            # Where rivals are so alike, the drift has a shallow minimum, which one step overshoots.
            best = Tracked(best.equation, self.data, self.pairs).tuned()
        best = _with_finer_cells(best)
        best.rivals = self.rivals
        return best


def best_run(laws: Iterable[ConservationLaw], data: NormalisedFrames) -> Run | None:
    """Over a small range, many fluxes are alike in weak form. Running tells them apart."""
    runs: list[Run] = []
    for law in {law.balance: law for law in laws}.values():
        if _is_cheap(data):
            runs.append(_settled(Run(law, data)))
        elif runs and runs[0].finite:
            runs.append(
                runs[0].of(balance=law.balance, coefficients=law.coefficients, faint=law.faint)
            )
        else:
            runs = [_settled_coarsely(law, data)]
    if len(runs) < 2:
        return next(iter(runs), None)

    # A short law may owe its drift to coefficients that the weak form gave too roughly.
    close = [run for run in runs if _merit(run) <= 2 * min(map(_merit, runs))]
    if len(close) < 2:
        return next(iter(close), None)
    best, *others = sorted(close, key=lambda run: _merit(run.with_tuned_coefficients))
    bound = 2 * _merit(best.with_tuned_coefficients)
    tuned = (run.with_tuned_coefficients for run in others)
    best.rivals = [run.equation for run in tuned if _merit(run) <= bound]
    return best


def _is_cheap(data: NormalisedFrames) -> bool:
    return len(data.grid.axes) == 1 or prod(data.grid.shape) <= MOST_CHEAP_CELLS


def _merit(run: Tracked[ConservationLaw]) -> float:
    return run.drift * TERM_PRICE**run.equation.balance.terms


def _settled(run: Run) -> Run:
    best = _with_contacts(_with_walls(run))
    if len(run.data.grid.axes) == 1:
        on_points = best.of(on_points=True)
        if on_points.unexplained < best.unexplained / 2:
            return on_points
    return best


def _settled_coarsely(law: ConservationLaw, data: NormalisedFrames) -> Run:
    """On the frames' own cells, at an eighth of the work. They stay unless finer ones do better."""
    fine = Run(replace(law, sharpness=float(_has_contacts(law))), data)
    coarse = _settled(fine.of(refinement=1, sharpness=0.0))
    fine = fine.of(walls=coarse.equation.walls, sharpness=coarse.equation.sharpness)
    # Noise would hide what the finer cells gain.
    return fine if _shows_noise(fine) or _is_better(fine, coarse, FINER_GAIN) else coarse


def _has_contacts(law: ConservationLaw) -> bool:
    """Beside its two sound waves, a gas carries heat, tracers and, if it has a curl, shear."""
    return bool(law.momentum) and not law.hidden and len(law.balance.conserved) > 2


def _with_contacts(run: Run) -> Run:
    sharp = run.of(sharpness=1.0) if _has_contacts(run.equation) else run
    return sharp if _is_better(sharp, run, SHARP_GAIN) else run


def _with_finer_cells(run: Tracked[ConservationLaw]) -> Tracked[ConservationLaw]:
    """Frames that want sharp contacts come from a solution that is finer than the solver's."""
    law, data, rank = run.equation, run.data, len(run.data.grid.axes)
    factor = law.factor + 1
    is_too_large = prod(data.grid.shape) * factor**rank > MOST_FINE_CELLS[rank]
    if rank == 1 or not law.sharpness or is_too_large:
        return run
    if not ROUGH_STEP < run.errors.mean() * run.beyond_noise / run.unexplained < np.inf:
        return run
    law = replace(law, refinement=factor, sharpness=FINER_SHARPNESS, chaotic=True)
    finer = Tracked(law, data, run.pairs)
    return finer if _is_better(finer, run, FINER_GAIN) else run


def _shows_noise(run: Tracked) -> bool:
    return run.beyond_noise < 0.9 * run.unexplained


def _is_better(new: Tracked, old: Tracked, gain: float) -> bool:
    """Noise drowns the error of one step, but not that of a free run."""
    if _shows_noise(old):
        return gain * new.drift < old.drift
    return gain * new.unexplained < old.unexplained


def _with_walls(best: Run) -> Run:
    """An end is a wall if that lowers the errors beside it.

    One that nothing has reached is open, unless it is still and all the others are walls.
    """
    law, data = best.equation, best.data

    def near(series: np.ndarray, end: End) -> float:
        cells = np.take(series[:, data.moving], [-1, -2] if end[1] else [0, 1], axis=2 + end[0])
        return float(np.nan_to_num(np.sqrt(np.mean(cells**2)), nan=np.inf))

    def is_still(end: End) -> bool:
        across = Values(data.values.swapaxes(0, 1))(law.balance.conserved[law.momentum[end[0]]])
        return bool(
            np.abs(np.take(across, -end[1], 1 + end[0])).max() < 0.01 * np.abs(across).max()
        )

    change = np.diff(data.values, axis=0)
    ends = [(axis, side) for axis in stencils.bounded_axes(data.grid) for side in (0, 1)]
    reached = [end for end in ends if near(change, end) > 1e-3 * data.change[data.moving].mean()]
    if not (reached and law.momentum):
        return best
    closed = best.of(walls=tuple(reached))
    walls = [
        end for end in reached if near(closed.residuals, end) < 0.8 * near(best.residuals, end)
    ]
    if walls == reached:
        walls += [end for end in ends if end not in reached and is_still(end)]
    return (closed if walls else best).of(walls=tuple(walls))
