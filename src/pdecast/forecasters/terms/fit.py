"""The search for an equation: plain ones first, richer ones only while something is left over."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from pdecast.forecasters.terms.budget import Budget
from pdecast.forecasters.terms.closure import Scheme
from pdecast.forecasters.terms.fronts import fit_between_fronts, with_viscosity
from pdecast.forecasters.terms.library import uniform_terms, varying_terms
from pdecast.forecasters.terms.record import Record
from pdecast.forecasters.terms.refine import polish, reselect
from pdecast.forecasters.terms.space import Edges, Space, read_edges, schemes_for
from pdecast.forecasters.terms.term import Term
from pdecast.forecasters.terms.trial import Trial
from pdecast.forecasters.terms.weak_form import THRIFTS, Fit, WeakForm

FRAMES_FOR_HIDDEN_STATE = 5


def fit(record: Record) -> list[Trial]:
    """The best equation for a record in which some field moves, and then any runners-up."""
    return _Search(record).run()


class _Lead(NamedTuple):
    """A library, and the weak form's equations from it, best first."""

    terms: list[Term]
    fits: list[Fit]

    @property
    def missed(self) -> float:
        return self.fits[0].missed

    @property
    def space(self) -> Space:
        return self.fits[0].equation.space


class _Search:
    def __init__(self, record: Record) -> None:
        self.record, self.weak, self.readings = record, WeakForm(record), read_edges(record)
        self.budget = Budget(2.3 + 1.0e-4 * record.values[0].size)

    def run(self) -> list[Trial]:
        spaces = self._spaces(self.readings["likeliest"], hidden=False)
        plain = self._lead(spaces, uniform_terms(spaces[0]))
        best, terms = self._develop(plain), plain.terms

        richer = self._richer_leads(best.space, plain)
        while not best.adequate and self.budget.secure(1 / 3) and (lead := next(richer, None)):
            trial = self._develop(lead)
            if trial.beats(best, margin=1.01 if self.record.noisy else 2):
                best, terms = trial, lead.terms
        if best.adequate:
            return [best]

        # An imperfect equation may owe its one-step accuracy to terms that spoil a longer run.
        rivals = [*self._shorter(best, terms), *self._front_capturing(best.space)]
        return sorted(
            [best, *rivals], key=lambda trial: trial.drift * (1.1 if trial is best else 1)
        )

    def _shorter(self, best: Trial, terms: list[Term]) -> Iterator[Trial]:
        if not self.budget.secure(1 / 5):
            return
        short = reselect(best, self.weak, terms, THRIFTS[-1])
        if short.equation.entries not in ((), best.equation.entries):
            yield self._better_scheme(polish(short), terms)

    def _front_capturing(self, space: Space) -> Iterator[Trial]:
        if not space.hidden and (smooth := fit_between_fronts(self.record)):
            spaces = self._spaces(space.edges, hidden=False)
            equations = [each for s in spaces for each in with_viscosity(smooth.equation, s)]
            trials = (Trial(equation, self.budget) for equation in equations)
            yield min(trials, key=lambda trial: trial.drift)

    def _spaces(self, edges: Edges, hidden: bool) -> list[Space]:
        schemes = schemes_for(self.record.grid, hidden)
        return [Space(self.record, scheme, edges, hidden) for scheme in schemes]

    def _lead(self, spaces: list[Space], terms: list[Term]) -> _Lead:
        """Fit each space's scheme, and keep those that come close to the best."""
        by_scheme = []
        for space in spaces:
            by_scheme.append(self.weak.fit(space, terms))
            # No other scheme can improve a fit this close, or rescue one this far off.
            if not 1e-6 < by_scheme[-1][0].missed < (np.inf if space.bounded else 0.2):
                break

        def merit(fit: Fit) -> float:
            return fit.missed * 1.1 ** len(fit.equation.entries)

        best = min(merit(fit) for fits in by_scheme for fit in fits)
        close = [fits for fits in by_scheme if min(map(merit, fits)) <= 3 * best]
        return _Lead(terms, sorted((fit for fits in close for fit in fits), key=merit))

    def _richer_leads(self, space: Space, plain: _Lead) -> Iterator[_Lead]:
        """Second derivatives in time, and coefficients that vary in space, where they promise."""
        record, leads = self.record, []
        if len(record.values) >= FRAMES_FOR_HIDDEN_STATE and len(record.moving) <= 2:
            spaces = self._spaces(space.edges, hidden=True)
            hidden = self._lead(spaces, uniform_terms(spaces[0]))
            if hidden.missed < (0.9 if record.noisy else min(plain.missed, 0.7)):
                leads.append(hidden)
        if varying := varying_terms(space):
            for uniform in [plain, *leads]:
                spaces = self._spaces(space.edges, False) if uniform is plain else [uniform.space]
                lead = self._lead(spaces, uniform.terms + varying)
                if lead.missed < uniform.missed * (0.9 if record.noisy else 0.5):
                    leads.append(lead)
        # A close first-order fit goes first: its time derivative holds too, but is not wanted.
        leads.sort(key=lambda lead: (lead.space.hidden or lead.missed > 0.1, lead.missed))
        yield from leads

    def _develop(self, lead: _Lead) -> Trial:
        terms, fits = lead
        distinct = {(fit.equation.space, fit.equation.entries): fit.equation for fit in fits}
        equations = [equation for equation in distinct.values() if equation.entries]
        first, *rest = equations or [fits[0].equation]
        best = Trial(first, self.budget)
        # The weak form never looks at the edges, so if it did far better, they are wrong.
        if lead.missed < min(best.beyond_noise, 1) / 30:
            best = self._better_edges(best)
        others = [Trial(equation, self.budget) for equation in rest if self.budget.left > 0]
        best = self._refine(_best([best, *others]), terms)
        if best.beyond_noise < 1 and (revised := self._better_edges(best)) is not best:
            best = polish(revised)
        return self._better_scheme(best, terms)

    def _better_scheme(self, best: Trial, terms: list[Term]) -> Trial:
        """Coefficients bend to make up for a wrong scheme, so a rival gets to adjust them too."""
        if best.good or best.beyond_noise > 0.15 or self.budget.left < 0:
            return best
        others = schemes_for(self.record.grid, best.space.hidden)
        others.remove(best.space.scheme)
        rival = _best(polish(self._moved(best, scheme, best.space.edges)) for scheme in others)
        return self._refine(rival, terms) if rival.beats(best) else best

    def _refine(self, best: Trial, terms: list[Term]) -> Trial:
        """Alternate between choosing terms and tuning them, while that pays."""
        while self.budget.left > 0 and best.equation.entries:
            start = best
            if not best.good:
                best = _best([best, reselect(best, self.weak, terms)])
            if best is start and not best.adequate:
                best = _best([best, reselect(best, self.weak, terms, THRIFTS[-1])])
            best = polish(best)
            if best.good or not best.beats(start, margin=1.02 if self.record.noisy else 1.3):
                break
        return best

    def _better_edges(self, trial: Trial) -> Trial:
        """Give each end the reading with the smallest misses near it.

        A driven edge is judged by how it would have foreseen the last frames.
        """
        edges = trial.space.edges
        driven = {end for end, edge in edges.items() if edge.kind == "driven"}
        if not edges or (trial.good and not driven) or not self.budget.secure(1 / 3):
            return trial
        misses = {
            name: self._moved(trial, trial.space.scheme, reading).misses[0]
            for name, reading in self.readings.items()
            if name not in ("likeliest", "driven")
        }
        chosen = dict(edges)
        for end in edges:
            field, axis, side = end
            near = np.s_[:, field, *[np.s_[:]] * axis, np.s_[-4:] if side else np.s_[:4]]
            errors = {name: np.mean(miss[near] ** 2) for name, miss in misses.items()}
            errors["foreseen"] *= 2
            name = min(errors, key=lambda name: np.nan_to_num(errors[name], nan=np.inf))
            if end in driven or not np.mean(trial.misses[0][near] ** 2) < 1.1 * errors[name]:
                chosen[end] = self.readings["driven" if name == "foreseen" else name][end]
        return trial if chosen == edges else self._moved(trial, trial.space.scheme, chosen)

    def _moved(self, trial: Trial, scheme: Scheme, edges: Edges) -> Trial:
        space = Space(self.record, scheme, edges, trial.space.hidden)
        return Trial(replace(trial.equation, space=space), self.budget, trial.substeps)


def _best(trials: Iterable[Trial]) -> Trial:
    return reduce(lambda best, trial: trial if trial.beats(best) else best, trials)
