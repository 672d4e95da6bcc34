"""From the weak form's equations to the best one in reach: its terms, scheme and boundaries."""

from dataclasses import replace
from itertools import chain, compress
from math import prod
from operator import attrgetter

import numpy as np

from pdecast.forecasters.terms.discretisation.base import Discretisation
from pdecast.forecasters.terms.discretisation.boundaries import Boundaries
from pdecast.forecasters.terms.expression import Expression, complexity
from pdecast.forecasters.terms.fit.candidate import Budget, Candidate, NoChange, best_of
from pdecast.forecasters.terms.fit.refine import (
    gauss_newton,
    might_beat,
    reselect,
    reselector,
    shorten,
)
from pdecast.forecasters.terms.fit.shortlist import Shortlist, Shortlister
from pdecast.forecasters.terms.frames import Series
from pdecast.forecasters.terms.solve.stepper import Stepper

RARE = 2
"""Only a rare term has this complexity or more."""
MANY_ALONG_A_WALL = 32


class Developer:
    def __init__(
        self, shortlister: Shortlister, guesses: dict[str, Boundaries], thorough: bool = False
    ) -> None:
        """A `thorough` one is not content with a good equation, but only with an exact one."""
        self._suffices = attrgetter("exact" if thorough else "good")
        self.shortlister, self.guesses, self.weak = shortlister, guesses, shortlister.weak
        self.data, self.optimizer = self.weak.data, self.weak.optimizer

    def develop(self, shortlist: Shortlist, budget: Budget) -> Candidate:
        terms, equations, residual, disc, hopeless = shortlist
        if hopeless:
            return NoChange(disc, self.data, budget)
        distinct = {(each.discretisation, each.entries): each for each in equations if each.entries}
        first, *rest = distinct.values() or equations[:1]
        best = Candidate(first, self.data, budget)
        # The weak form never looks at the boundaries, so if it did far better, they are wrong.
        if residual < min(max(best.beyond_noise, best.unexplained / 30), 1) / 30:
            best = self.better_boundaries(best)
        others = (Candidate(each, self.data, budget) for each in rest if budget.left > 0)
        best = best_of(chain([best], others))
        best = self.refine(best, terms)
        if best.beyond_noise < 1 and (revised := self.better_boundaries(best)) is not best:
            best = gauss_newton(revised, self.optimizer)
        return self.better_scheme(best, terms)

    def refine(self, best: Candidate, terms: list[Expression]) -> Candidate:
        """Alternate between choosing terms and tuning them, while that pays."""
        while best.budget.left > 0 and best.length:
            start = best
            if not self._suffices(best):
                reselected = reselector(best, self.weak, terms)
                best = best_of([best, reselected(False)])
                if best is start and not best.adequate:
                    best = best_of([best, reselected(True)])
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
        rivals = self.in_other_schemes(best)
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

    def in_other_schemes(self, best: Candidate) -> list[Candidate]:
        """Tuned, in those where it might do better."""
        moved = map(best.moved, self.other_schemes(best))
        return [gauss_newton(each, self.optimizer) for each in moved if might_beat(each, best)]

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
        tried = {
            name: _near_ends(best.moved(replace(disc, boundaries=guess)).residuals[0], chosen)
            for name, guess in self._plausible_guesses(best).items()
        }
        for end, own in _near_ends(best.residuals[0], chosen).items():
            errors = {
                name: each[end] * (2 if name == "foreseen" else 1) for name, each in tried.items()
            }
            name = min(errors, key=errors.__getitem__)
            if end in driven or not own < 1.1 * errors[name]:
                chosen[end] = self.guesses["driven" if name == "foreseen" else name][end]
        same = all(chosen[end] is disc.boundaries[end] for end in chosen)
        return best if same else best.moved(replace(disc, boundaries=chosen))

    def _plausible_guesses(self, best: Candidate) -> dict[str, Boundaries]:
        """Along a wall of many cells, one step rules out most of them sooner than a filter does."""
        disc = best.discretisation
        guesses = {k: each for k, each in self.guesses.items() if k not in ("likeliest", "driven")}
        if not best.filtered or prod(disc.grid.shape) < MANY_ALONG_A_WALL * max(disc.grid.shape):
            return guesses
        start, errors = best.estimates[-2:-1], []
        for guess in guesses.values():
            equation = replace(best.equation, discretisation=replace(disc, boundaries=guess))
            state = Stepper(equation, start).advance(start, best.times[-1:], best.substeps)
            residuals = (state - best.states[-1:])[:, : best.observed]
            errors.append([*_near_ends(residuals, disc.boundaries).values()])
        # One that blows up may only need shorter steps.
        stays = (np.isinf(errors) | (errors <= 30 * np.min(errors, axis=0))).any(axis=1)
        return dict(compress(guesses.items(), stays))


def _near_ends(residuals: Series, ends: Boundaries) -> dict[tuple[int, int, int], float]:
    """Their mean square in the four cells at each."""
    found = {}
    for field, axis, side in ends:
        near = residuals[:, field, *[np.s_[:]] * axis, np.s_[-4:] if side else np.s_[:4]]
        found[field, axis, side] = float(np.nan_to_num(np.mean(near**2), nan=np.inf, posinf=np.inf))
    return found
