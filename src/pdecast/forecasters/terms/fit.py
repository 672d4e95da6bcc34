"""The search for an equation: simple explanations first, richer ones only while something is left."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import reduce

import numpy as np

from pdecast.forecasters.terms.axes import Scheme
from pdecast.forecasters.terms.equation import Equation
from pdecast.forecasters.terms.integrator import Budget
from pdecast.forecasters.terms.library import uniform_terms, varying_terms
from pdecast.forecasters.terms.record import Record
from pdecast.forecasters.terms.refine import polish, reselect
from pdecast.forecasters.terms.space import Edges, Space, bounded_axes, closed_edges, learn_edges
from pdecast.forecasters.terms.term import Term
from pdecast.forecasters.terms.trial import Trial
from pdecast.forecasters.terms.weak_form import WeakForm

FRAMES_FOR_HIDDEN_STATE = 5


def fit(record: Record) -> Trial:
    """The best equation found for a record in which some field moves."""
    # Wrong candidates overflow, and are rejected by their errors.
    with np.errstate(all="ignore"):
        return _Search(record).run()


class _Search:
    def __init__(self, record: Record) -> None:
        self.record, self.weak = record, WeakForm(record)
        self.budget = Budget(2.0 + 1.3e-4 * record.values[0].size)
        self.schemes: list[Scheme] = ["spectral", "second order"]
        if bounded_axes(record.grid):
            self.schemes.insert(1, "mirrored")

    def run(self) -> Trial:
        edges = learn_edges(self.record)
        spaces = [Space(self.record, scheme, edges) for scheme in self.schemes]
        terms = uniform_terms(spaces[0])
        fits = sorted((self.weak.fit(space, terms) for space in spaces), key=lambda fit: fit[1])
        missed = fits[0][1]
        close = [equation for equation, share in fits if share <= 3 * missed]
        best = _best(Trial(equation, self.budget) for equation in close)
        best = self._settle_edges(best)
        if best.exact:
            return polish(best) if self.record.noisy else best

        # A richer form goes first if the frames clearly favour it, as it may well use the budget up.
        richer = sorted(self._richer_fits(best.space, terms), key=lambda fit: fit[1])
        promising = [fit for fit in richer if fit[1] < missed * (0.9 if self.record.noisy else 0.3)]
        if missed > 0.3 and not promising and not self.record.noisy:
            return self._refine(best, terms) if self.record.values[0].size < 3000 else best
        best = self._refine(best, terms)
        for equation, _, library in promising:
            if best.exact:
                break
            self.budget.left = max(self.budget.left, self.budget.whole / 2)
            trial = self._refine(self._settle_edges(Trial(equation, self.budget)), library)
            if trial.beats(best, margin=1.01 if self.record.noisy else 2):
                best = trial
        return best

    def _richer_fits(
        self, space: Space, terms: list[Term]
    ) -> Iterator[tuple[Equation, float, list[Term]]]:
        """Fits with coefficients that vary in space, and with second derivatives in time."""
        if varying := varying_terms(space):
            yield *self.weak.fit(space, terms + varying), terms + varying
        if len(self.record.values) >= FRAMES_FOR_HIDDEN_STATE and len(self.record.moving) <= 2:
            spaces = [Space(self.record, s, space.edges, hidden=True) for s in self.schemes]
            terms = uniform_terms(spaces[0])
            equation, missed = min((self.weak.fit(s, terms) for s in spaces), key=lambda f: f[1])
            yield equation, missed, terms
            if varying:
                yield *self.weak.fit(equation.space, terms + varying), terms + varying

    def _refine(self, best: Trial, terms: list[Term]) -> Trial:
        for _ in range(6):
            start = best
            if not best.tracked and self.budget.left > 0:
                best = _best([best, reselect(best, self.weak, terms)])
            if not best.exact or self.record.noisy:
                best = polish(best)
            if best.exact or self.budget.left < 0:
                break
            if not best.beats(start, margin=1.5):
                others = [scheme for scheme in self.schemes if scheme != best.space.scheme]
                start, best = (
                    best,
                    _best([best, *(self._moved(best, s, best.space.edges) for s in others)]),
                )
                if best is start:
                    break
        return best

    def _settle_edges(self, best: Trial) -> Trial:
        """Try the readings of the edges that the frames alone cannot rule out."""
        if best.exact or not best.space.bounded:
            return best
        for centred in (True, False):
            closed = closed_edges(self.record, centred)
            best = _best([best, self._moved(best, best.space.scheme, closed)])
        return best

    def _moved(self, trial: Trial, scheme: Scheme, edges: Edges) -> Trial:
        space = Space(self.record, scheme, edges, trial.space.hidden)
        return Trial(replace(trial.equation, space=space), self.budget, trial.substeps)


def _best(trials: Iterable[Trial]) -> Trial:
    return reduce(lambda best, trial: trial if trial.beats(best) else best, trials)
