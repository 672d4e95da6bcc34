"""The search for an equation: plain ones first, richer ones only while something is left over."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np

from pdecast.forecasters.terms.discretisation.base import Discretisation, Scheme
from pdecast.forecasters.terms.discretisation.boundaries import Boundaries, estimate_boundaries
from pdecast.forecasters.terms.equation import FittedEquation
from pdecast.forecasters.terms.expression import Expression
from pdecast.forecasters.terms.fit.candidate import Budget, Candidate
from pdecast.forecasters.terms.fit.fronts import fit_between_fronts, with_viscosity
from pdecast.forecasters.terms.fit.refine import gauss_newton, reselect
from pdecast.forecasters.terms.fit.regression import Optimizer
from pdecast.forecasters.terms.fit.weak_form import WeakFit, WeakForm
from pdecast.forecasters.terms.frames import NormalisedFrames
from pdecast.forecasters.terms.library.base import Library, Variables

FRAMES_FOR_HIDDEN_STATE = 5


class _Shortlist(NamedTuple):
    """The weak form's equations from some terms, best first, and the best one's particulars."""

    terms: list[Expression]
    equations: list[FittedEquation]
    residual: float
    discretisation: Discretisation


class Search:
    def __init__(
        self,
        data: NormalisedFrames,
        library: Library,
        schemes: Sequence[Scheme],
        optimizer: Optimizer,
    ) -> None:
        self.data, self.schemes, self.optimizer = data, schemes, optimizer
        self.first, self.second, self.own = library.stages()
        self.weak, self.guesses = WeakForm(data, optimizer), estimate_boundaries(data)
        settings = data.settings
        self.budget = Budget(settings.budget + settings.budget_per_value * data.values[0].size)

    def run(self) -> list[Candidate]:
        """The best equation, and then any runners-up."""
        margin = 1.01 if self.data.noisy else 2
        source = plain = self._first_stage(self.guesses["likeliest"], hidden=False)
        best = self._develop(plain)

        richer = self._second_stage(plain, best.discretisation)
        while not best.adequate and self.budget.secure(1 / 3) and (more := next(richer, None)):
            if (candidate := self._develop(more)).beats(best, margin):
                best, source = candidate, more

        for kind in self.own.kinds():
            bases = [plain, source] if best.hidden else [source]
            for more in () if best.good else self._extended(bases, kind, best.discretisation):
                self.budget = Budget(self.budget.whole)
                candidate = self._develop(more)
                used = {term for _, term in candidate.equation.entries}
                if used.difference(plain.terms, source.terms) and candidate.beats(best, margin):
                    best, source = candidate, more
        self.budget = best.budget
        if best.adequate:
            return [best]

        # An imperfect equation may owe its one-step accuracy to terms that spoil a longer run.
        rivals = [*self._shorter(best, source.terms), *self._front_capturing(best)]
        return sorted([best, *rivals], key=lambda each: each.drift * (1.1 if each is best else 1))

    @cached_property
    def between_fronts(self) -> WeakFit | None:
        return fit_between_fronts(self.data, self.first, self.optimizer)

    def _first_stage(self, boundaries: Boundaries, hidden: bool) -> _Shortlist:
        discs = self._discretisations(boundaries, hidden)
        return self._shortlist(discs, list(self.first.terms(Variables(self.data, discs[0]))))

    def _second_stage(self, plain: _Shortlist, disc: Discretisation) -> Iterator[_Shortlist]:
        """Second derivatives in time, and the second stage's terms, where they promise."""
        data, found = self.data, []
        if len(data.values) >= FRAMES_FOR_HIDDEN_STATE and len(data.moving) <= 2:
            hidden = self._first_stage(disc.boundaries, hidden=True)
            if hidden.residual < (0.9 if data.noisy else min(plain.residual, 0.7)):
                found.append(hidden)
        found += self._extended([plain, *found], self.second, disc)
        # A close first-order fit goes first: its time derivative holds too, but is not wanted.
        found.sort(key=lambda s: (s.discretisation.hidden or s.residual > 0.1, s.residual))
        yield from found

    def _extended(
        self, bases: list[_Shortlist], library: Library, disc: Discretisation
    ) -> Iterator[_Shortlist]:
        """Each of `bases` with the library's terms as well, if they help in weak form."""
        for base in bases:
            hidden = base.discretisation.hidden
            added = library.terms(Variables(self.data, replace(disc, hidden=hidden)))
            if len(terms := list(dict.fromkeys([*base.terms, *added]))) > len(base.terms):
                discs = self._discretisations(disc.boundaries, hidden)
                extended = self._shortlist([base.discretisation] if hidden else discs, terms)
                if extended.residual < base.residual * (0.9 if self.data.noisy else 0.5):
                    yield extended

    def _discretisations(self, boundaries: Boundaries, hidden: bool) -> list[Discretisation]:
        """The schemes that suit the grid, or all if none does."""
        priorities = {scheme: scheme.priority(self.data.grid, hidden) for scheme in self.schemes}
        suited = {scheme: rank for scheme, rank in priorities.items() if rank is not None}
        schemes = sorted(suited, key=suited.__getitem__) or self.schemes
        return [scheme(self.data.scaling, boundaries, hidden) for scheme in schemes]

    def _shortlist(self, discs: list[Discretisation], terms: list[Expression]) -> _Shortlist:
        """Fit each scheme, and keep those that come close to the best."""
        by_scheme = []
        for disc in discs:
            by_scheme.append(self.weak.fit(disc, terms))
            # No other scheme can improve a fit this close, or rescue one this far off.
            if not 1e-6 < by_scheme[-1][0].residual < (np.inf if disc.bounded else 0.2):
                break

        def merit(fit: WeakFit) -> float:
            return fit.residual * 1.1 ** len(fit.equation.entries)

        lowest = min(merit(fit) for fits in by_scheme for fit in fits)
        close = [fits for fits in by_scheme if min(map(merit, fits)) <= 3 * lowest]
        fits = sorted((fit for fits in close for fit in fits), key=merit)
        equations = [fit.equation for fit in fits]
        return _Shortlist(terms, equations, fits[0].residual, equations[0].discretisation)

    def _develop(self, shortlist: _Shortlist) -> Candidate:
        terms, equations, residual, _ = shortlist
        distinct = {(each.discretisation, each.entries): each for each in equations if each.entries}
        first, *rest = distinct.values() or equations[:1]
        best = Candidate(first, self.data, self.budget)
        # The weak form never looks at the boundaries, so if it did far better, they are wrong.
        if residual < min(best.beyond_noise, 1) / 30:
            best = self._better_boundaries(best)
        others = [Candidate(each, self.data, self.budget) for each in rest if self.budget.left > 0]
        best = self._refine(_best([best, *others]), terms)
        if best.beyond_noise < 1 and (revised := self._better_boundaries(best)) is not best:
            best = gauss_newton(revised, self.optimizer)
        return self._better_scheme(best, terms)

    def _refine(self, best: Candidate, terms: list[Expression]) -> Candidate:
        """Alternate between choosing terms and tuning them, while that pays."""
        while self.budget.left > 0 and best.length:
            start = best
            if not best.good:
                best = _best([best, reselect(best, self.weak, terms, short=False)])
            if best is start and not best.adequate:
                best = _best([best, reselect(best, self.weak, terms, short=True)])
            best = gauss_newton(best, self.optimizer)
            if best.good or not best.beats(start, margin=1.02 if self.data.noisy else 1.3):
                break
        return best

    def _better_scheme(self, best: Candidate, terms: list[Expression]) -> Candidate:
        """Coefficients bend to make up for a wrong scheme, so a rival gets to adjust them too."""
        if best.good or best.beyond_noise > 0.15 or self.budget.left < 0:
            return best
        discs = self._discretisations(best.discretisation.boundaries, best.hidden)
        others = [disc for disc in discs if type(disc) is not type(best.discretisation)]
        rivals = [gauss_newton(_moved(best, disc), self.optimizer) for disc in others]
        return self._refine(_best(rivals), terms) if rivals and _best(rivals).beats(best) else best

    def _better_boundaries(self, best: Candidate) -> Candidate:
        """Give each end the condition with the smallest residuals near it.

        A driven end is judged by how it would have foreseen the last frames.
        """
        disc, chosen = best.discretisation, dict(best.discretisation.boundaries)
        driven = {end for end, condition in chosen.items() if condition.kind == "driven"}
        if not chosen or (best.good and not driven) or not self.budget.secure(1 / 3):
            return best
        residuals = {
            name: _moved(best, replace(disc, boundaries=guess)).residuals[0]
            for name, guess in self.guesses.items()
            if name not in ("likeliest", "driven")
        }
        for end in chosen:
            field, axis, side = end
            near = np.s_[:, field, *[np.s_[:]] * axis, np.s_[-4:] if side else np.s_[:4]]
            errors = {name: np.mean(residual[near] ** 2) for name, residual in residuals.items()}
            errors["foreseen"] *= 2
            name = min(errors, key=lambda name: np.nan_to_num(errors[name], nan=np.inf))
            if end in driven or not np.mean(best.residuals[0][near] ** 2) < 1.1 * errors[name]:
                chosen[end] = self.guesses["driven" if name == "foreseen" else name][end]
        same = all(chosen[end] is disc.boundaries[end] for end in chosen)
        return best if same else _moved(best, replace(disc, boundaries=chosen))

    def _shorter(self, best: Candidate, terms: list[Expression]) -> Iterator[Candidate]:
        if self.budget.secure(1 / 5):
            short = reselect(best, self.weak, terms, short=True)
            if short.equation.entries not in ((), best.equation.entries):
                yield self._better_scheme(gauss_newton(short, self.optimizer), terms)

    def _front_capturing(self, best: Candidate) -> Iterator[Candidate]:
        if not best.hidden and (smooth := self.between_fronts):
            candidates = (
                Candidate(equation, self.data, self.budget)
                for disc in self._discretisations(best.discretisation.boundaries, hidden=False)
                for equation in with_viscosity(smooth.equation, Variables(self.data, disc))
            )
            yield min(candidates, key=lambda each: each.drift)


def _moved(old: Candidate, disc: Discretisation) -> Candidate:
    return Candidate(replace(old.equation, discretisation=disc), old.data, old.budget, old.substeps)


def _best(candidates: Iterable[Candidate]) -> Candidate:
    return reduce(lambda best, other: other if other.beats(best) else best, candidates)
