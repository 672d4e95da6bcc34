"""From the weak form's equations to the best one in reach: its terms, scheme and boundaries."""

from dataclasses import replace
from operator import attrgetter

import numpy as np

from pdecast.forecasters.terms.discretisation.base import Discretisation
from pdecast.forecasters.terms.discretisation.boundaries import Boundaries
from pdecast.forecasters.terms.expression import Expression, complexity
from pdecast.forecasters.terms.fit.candidate import Budget, Candidate, best_of
from pdecast.forecasters.terms.fit.refine import gauss_newton, reselect, shorten
from pdecast.forecasters.terms.fit.shortlist import Shortlist, Shortlister

RARE = 2
"""Only a rare term has this complexity or more."""


class Developer:
    def __init__(
        self, shortlister: Shortlister, guesses: dict[str, Boundaries], thorough: bool = False
    ) -> None:
        """A `thorough` one is not content with a good equation, but only with an exact one."""
        self._suffices = attrgetter("exact" if thorough else "good")
        self.shortlister, self.guesses, self.weak = shortlister, guesses, shortlister.weak
        self.data, self.optimizer = self.weak.data, self.weak.optimizer

    def develop(self, shortlist: Shortlist, budget: Budget) -> Candidate:
        terms, equations, residual, _ = shortlist
        distinct = {(each.discretisation, each.entries): each for each in equations if each.entries}
        first, *rest = distinct.values() or equations[:1]
        best = Candidate(first, self.data, budget)
        # The weak form never looks at the boundaries, so if it did far better, they are wrong.
        if residual < min(best.beyond_noise, 1) / 30:
            best = self.better_boundaries(best)
        others = [Candidate(each, self.data, budget) for each in rest if budget.left > 0]
        best = self.refine(best_of([best, *others]), terms)
        if best.beyond_noise < 1 and (revised := self.better_boundaries(best)) is not best:
            best = gauss_newton(revised, self.optimizer)
        return self.better_scheme(best, terms)

    def refine(self, best: Candidate, terms: list[Expression]) -> Candidate:
        """Alternate between choosing terms and tuning them, while that pays."""
        while best.budget.left > 0 and best.length:
            start = best
            if not self._suffices(best):
                best = best_of([best, reselect(best, self.weak, terms, short=False)])
            if best is start and not best.adequate:
                best = best_of([best, reselect(best, self.weak, terms, short=True)])
            best = gauss_newton(best, self.optimizer)
            if self._suffices(best) or not best.beats(
                start, margin=1.02 if self.data.noisy else 1.3
            ):
                break
        return best

    def better_scheme(self, best: Candidate, terms: list[Expression]) -> Candidate:
        """Coefficients bend to make up for a wrong scheme, so a rival gets to adjust them too."""
        if self._suffices(best) or best.beyond_noise > 0.15 or best.budget.left < 0:
            return best
        rivals = [
            gauss_newton(best.moved(disc), self.optimizer) for disc in self.other_schemes(best)
        ]
        return (
            self.refine(best_of(rivals), terms) if rivals and best_of(rivals).beats(best) else best
        )

    def stripped(self, best: Candidate, terms: list[Expression]) -> Candidate:
        """Without the rare or small terms by which an equation imitates a solver's errors."""
        optimizer, disc = self.optimizer, best.discretisation
        if not all(complexity(term) < RARE for _, term in best.equation.entries):
            first = self.shortlister.discretisations(disc.boundaries, disc.hidden)[0]
            # A rough fit says nothing of the scheme.
            start = (
                best if type(first) is type(disc) or best.unexplained < 0.03 else best.moved(first)
            )
            terms = [term for term in terms if complexity(term) < RARE]
            common = gauss_newton(reselect(start, self.weak, terms, short=True), optimizer)
            if common.unexplained < min(5 * best.unexplained, 0.5):
                best = common
        shorter = (shorten(best, optimizer, penalty) for penalty in (2.5, 1.0, 0.3))
        limit = max(min(20 * best.unexplained, 0.1), 1.2 * best.unexplained)
        return next((each for each in shorter if each.length and each.unexplained < limit), best)

    def other_schemes(self, of: Candidate) -> list[Discretisation]:
        discs = self.shortlister.discretisations(of.discretisation.boundaries, of.hidden)
        return [disc for disc in discs if type(disc) is not type(of.discretisation)]

    def better_boundaries(self, best: Candidate) -> Candidate:
        """Give each end the condition with the smallest residuals near it.

        A driven end is judged by how it would have foreseen the last frames.
        """
        disc, chosen = best.discretisation, dict(best.discretisation.boundaries)
        driven = {end for end, condition in chosen.items() if condition.kind == "driven"}
        if not chosen or (self._suffices(best) and not driven) or not best.budget.secure(1 / 3):
            return best
        residuals = {
            name: best.moved(replace(disc, boundaries=guess)).residuals[0]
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
        return best if same else best.moved(replace(disc, boundaries=chosen))
