"""Find the time steps of the solver that made the frames, from the error that they left."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pdecast.forecasters.terms.expression import Expression, Field, split
from pdecast.forecasters.terms.fit.candidate import Candidate, best_of
from pdecast.forecasters.terms.fit.dealiasing import with_dealiasing
from pdecast.forecasters.terms.fit.develop import Developer
from pdecast.forecasters.terms.fit.linearised import Linearised
from pdecast.forecasters.terms.fit.refine import gauss_newton
from pdecast.forecasters.terms.fit.regression import Vector
from pdecast.forecasters.terms.solve.stepping import METHODS, RealETDRK2, Stepping

MOST_STEPS = {1: 400, 2: 32, 3: 8, 4: 8}
"""By the method's order. Many more leave too little error to matter."""


def with_stepping(best: Candidate, terms: list[Expression], developer: Developer) -> Candidate:
    """The equation as some solver stepped it, if that is clearly better."""
    plain = developer.stripped(best, terms)
    probe = _Probe(plain, developer)
    found: dict[float, Stepping] = {}
    for left, stepping in filter(None, map(probe.calibrated, _first_guesses(plain))):
        found.setdefault(round(left, 6), stepping)  # Some methods coincide on some equations.
    for left, stepping in sorted(found.items())[:2]:
        if best.equation.stepping and left > 2 * min(found):
            break
        new = plain.stepped(stepping)
        new = developer.refine(
            best_of([gauss_newton(new, developer.optimizer), *developer.in_other_schemes(new)]),
            terms,
        )
        if new.length and new.finite and not new.exact and stepping.steps > 2:
            again = _Probe(new.stepped(None), developer).calibrated(stepping)
            if again and again[1] != stepping:
                new = gauss_newton(new.stepped(again[1]), developer.optimizer)
        if not best.equation.stepping and new.beats(best, margin=1.5) and not new.beats(best, 3):
            new = with_dealiasing(new, terms, developer)  # A cut may hide the rest of the gain.
        if new.beats(best, margin=1 if best.equation.stepping else 3):
            best = new
        if best.exact:
            break
    return best


def _first_guesses(plain: Candidate) -> Iterator[Stepping]:
    """Each method, with the fewest steps at which it would be stable."""
    stiffness = np.abs(plain.stepper.linear).sum(axis=1).max()
    linear = (split(term) for _, term in plain.equation.summands())
    orders = sorted({len(axes) for u, axes in linear if isinstance(u, Field)})
    # L may hold all the linear terms, all from the diffusion up, or only the highest.
    splits = sorted({*orders[:1], *[order for order in orders if order > 1][:1], *orders[-1:]})
    for name, method in METHODS.items():
        if method.integrator is RealETDRK2 and np.isrealobj(plain.stepper.linear):
            continue  # It is then the same as ETDRK2.
        if (steps := max(1, int(np.ceil(stiffness / method.limit)))) <= MOST_STEPS[method.order]:
            lowest = splits if method.limit == np.inf else [0]
            yield from (Stepping(name, steps, stiff_from) for stiff_from in lowest)


class _Probe:
    """Compares a method's error with the part of a residual that no tuning would remove."""

    def __init__(self, smooth: Candidate, developer: Developer) -> None:
        self._smooth, self._linear = smooth, Linearised(smooth)
        # The steps' error may have misled the choice of the scheme in space.
        shifts = [self._shift(smooth.moved(each)) for each in developer.other_schemes(smooth)]
        self._beyond_tuning = self._linear.beyond_tuning(*shifts)
        self._left = self._beyond_tuning(self._linear.residual)

    def calibrated(self, stepping: Stepping) -> tuple[float, Stepping] | None:
        """The share of the residual that it leaves, with the number of steps that leaves least.

        None if it leaves much. The error falls as a power of the number, which gives the next try.
        """
        order, tried = METHODS[stepping.method].order, dict[Stepping, float]()
        while stepping not in tried and len(tried) < 4 and stepping.steps <= MOST_STEPS[order]:
            stepped, before = self._smooth.stepped(stepping), min(tried.values(), default=np.inf)
            error = self._beyond_tuning(self._shift(stepped))
            tried[stepping] = float(np.linalg.norm(self._left + error) / np.linalg.norm(self._left))
            factor = -(error @ self._left) / (error @ error)
            if not factor * np.linalg.norm(error) > 0.7 * np.linalg.norm(self._left):
                if (left := tried[stepping]) < 10:
                    break
                # Once it is stable, its error must fall, and fast enough for the most steps.
                needed = stepping.steps * left ** (1 / order)
                is_vain = left > 0.7 * before or needed > 1.5 * MOST_STEPS[order]
                if len(tried) > 1 and stepped.unexplained < 1 and is_vain:
                    break
                factor = 3.0**-order  # Steps far too long say nothing of shorter ones.
            stepping = replace(
                stepping, steps=max(1, round(stepping.steps / factor ** (1 / order)))
            )
        close = [(left, each) for each, left in tried.items() if left < 0.75]
        return min(close, key=lambda pair: pair[0], default=None)

    def _shift(self, other: Candidate) -> Vector:
        return self._linear.rows(other.residuals)[0] - self._linear.residual
