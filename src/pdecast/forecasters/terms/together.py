"""Fit one equation to several runs. What one leaves open, the others may settle."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from pdecast.errors import PdecastError
from pdecast.forecasters.terms.contest import Contest
from pdecast.forecasters.terms.equation import FittedEquation
from pdecast.forecasters.terms.explain import explain, fits, of_trial, readable
from pdecast.forecasters.terms.explanation import MOST_ALTERNATIVES, Explanation
from pdecast.forecasters.terms.expression import Static
from pdecast.forecasters.terms.fit.candidate import Candidate
from pdecast.forecasters.terms.fit.linearised import Linearised
from pdecast.forecasters.terms.fit.search import FRAMES_FOR_HIDDEN_STATE, Search
from pdecast.forecasters.terms.frames import NormalisedFrames, Series
from pdecast.forecasters.terms.model import Terms
from pdecast.forecasters.terms.verdict.of_terms import judge
from pdecast.forecasters.terms.verdict.revision import proposals, reselected
from pdecast.forecasters.terms.verdict.trial import Run, Trial
from pdecast.trajectories.grid import Grid

PENALTY = 0.25
MOST_ROUNDS = 4


def explain_together(
    runs: Sequence[tuple[Series, Grid]], model: Terms | None = None
) -> Explanation:
    """The equation has the grid and the boundary conditions of the first run that changes."""
    model = model or Terms()
    changing = [(run, contest) for run in runs if (contest := model.contest(*run))]
    if len(changing) < 2:
        return explain(*(changing[0][0] if changing else runs[0]), model)
    lead = changing[0][1]
    with np.errstate(all="ignore"):  # Wrong candidates overflow, and lose by their errors.
        if lead.fluid:
            return _compared([explain(*run, model) for run, _ in changing])
        datas = [_in_units(each.search.data.whole, lead.search.data) for _, each in changing]
        parts = (model.library, model.discretisations, lead.search.optimizer)
        return _Joint([Search(data, *parts) for data in datas]).explain(lead)


def _in_units(data: NormalisedFrames, lead: NormalisedFrames) -> NormalisedFrames:
    if data.names != lead.names or not np.array_equal(data.moving, lead.moving):
        raise PdecastError("other fields change in one run than in another; choose --fields")
    if abs(data.grid.interval / lead.grid.interval - 1) > 1e-4:
        raise PdecastError(
            f"the frames are {lead.grid.interval:g} apart in one run and {data.grid.interval:g} "
            "in another; runs are fitted together only at one interval"
        )
    shift, scale = data.per_field(data.shift - lead.shift), data.per_field(data.scale)
    values = (shift + scale * data.values) / data.per_field(lead.scale)
    return replace(data, shift=lead.shift, scale=lead.scale, values=values)


class _Joint:
    def __init__(self, searches: list[Search]) -> None:
        self.searches = searches

    def explain(self, lead: Contest) -> Explanation:
        best: list[Candidate] = []
        for start in self._starts(lead):
            new = self._improved(start)
            best = new if not best or _cost(new) < _cost(best) else best
            if all(each.good or each.leaves_noise for each in best) and not best[0].hidden:
                break
        if not all(map(fits, best)):
            return Explanation({}, min(max(each.unexplained for each in best), 1.0))
        first = best[0]
        equation = readable(first.equation, first.estimates[-1:], first.beyond_noise)
        trial = self._trial(equation, best)
        for proposal in proposals(trial)[:1]:
            if _cost(new := self._tuned(self._candidates(proposal))) < _cost(best) + 1:
                best, trial = new, self._trial(new[0].equation, new)
        return of_trial(trial, best)

    def _starts(self, lead: Contest) -> Iterator[FittedEquation]:
        """The first run's equation and its rivals, then the weak form's by order and scheme."""
        alone = lead.candidates[0]
        own = alone.equation
        first, datas = self.searches[0], [each.data for each in self.searches]
        # An estimated profile is known only on the first run's points.
        if not own.names_of(Static) or all(d.grid.shape == own.grid.shape for d in datas):
            yield own
            if fits(alone):
                trial = Trial(own, [Run.along(alone, lead.search)], lead.search, probed=False)
                yield from judge(trial).alternatives[:MOST_ALTERNATIVES]
        enough = min(len(data.values) for data in datas) >= FRAMES_FOR_HIDDEN_STATE
        for hidden in (False, True) if enough and len(first.data.moving) <= 2 else (False,):
            for disc in first.shortlister.discretisations(first.guesses["likeliest"], hidden):
                empty = FittedEquation.of(disc, {})
                runs = [
                    Run(search.weak, self._moved(empty, search).discretisation, None)
                    for search in self.searches
                ]
                yield reselected(Trial(empty, runs, first, probed=False), PENALTY)

    def _improved(self, equation: FittedEquation) -> list[Candidate]:
        """Choose the terms again along the equation's paths, while that pays."""
        best = self._tuned(self._candidates(equation))
        for _ in range(MOST_ROUNDS):
            if not all(each.finite and each.length for each in best):
                break
            old = best[0].equation
            if (revised := reselected(self._trial(old, best, probed=False), PENALTY)) is old:
                break
            if not _cost(new := self._tuned(self._candidates(revised))) < _cost(best):
                break
            best = new
        return best

    def _tuned(self, best: list[Candidate]) -> list[Candidate]:
        """Gauss-Newton on all the runs' residuals."""
        for _ in range(MOST_ROUNDS):
            if not all(c.length and c.finite and c.cost(c.length) < c.budget.left for c in best):
                break
            linear = [Linearised(each) for each in best]
            effects = np.hstack([each.effects for each in linear]).T
            if not np.isfinite(effects).all():
                break
            step = np.linalg.lstsq(effects, np.concatenate([each.residual for each in linear]))[0]
            tuned = best[0].equation.coefficients * (1 - step)
            new = [
                Candidate(replace(c.equation, coefficients=tuned), c.data, c.budget, c.substeps)
                for c in best
            ]
            gain = _cost(best) - _cost(new)
            best = new if gain > 0 else best
            if not gain > 0.1:
                break
        return best

    def _candidates(self, equation: FittedEquation) -> list[Candidate]:
        return [
            s.developer.better_boundaries(Candidate(self._moved(equation, s), s.data, s.budget()))
            for s in self.searches
        ]

    def _moved(self, equation: FittedEquation, search: Search) -> FittedEquation:
        """To a run's own grid and boundary conditions."""
        disc = equation.discretisation
        disc = replace(disc, scaling=search.data.scaling, boundaries=search.guesses["likeliest"])
        return equation.moved(disc)

    def _trial(self, equation: FittedEquation, runs: list[Candidate], probed: bool = True) -> Trial:
        return Trial(equation, [*map(Run.along, runs, self.searches)], self.searches[0], probed)


def _cost(runs: list[Candidate]) -> float:
    """The logarithm of the worst run's squared error, with a penalty for each term and order."""
    first, worst = runs[0], max(each.unexplained for each in runs)
    penalty = (first.length + first.hidden) * (0.01 if first.data.noisy else PENALTY)
    return float(2 * np.log(worst + first.data.settings.good_error / 30) + penalty)


def _compared(found: list[Explanation]) -> Explanation:
    """The best of the runs' own equations, with those that differ from it as alternatives."""
    best = min(
        found, key=lambda each: (each.verdict != "identified", not each.equations, each.unexplained)
    )
    others = [each for each in found if not _agree(each, best)]
    if not (others and best.equations):
        return best
    alternatives = [*(each.equations for each in others if each.equations), *best.alternatives]
    doubts = (*best.doubts, "the runs do not all give it")
    return replace(best, doubts=doubts, alternatives=alternatives[:MOST_ALTERNATIVES])


def _agree(one: Explanation, other: Explanation) -> bool:
    if {k: {*v} for k, v in one.equations.items()} != {k: {*v} for k, v in other.equations.items()}:
        return False
    return all(
        abs(value - other.equations[name][term])
        < 3 * (one.uncertainty[name][term] + other.uncertainty[name][term]) + 1e-3 * abs(value)
        for name, terms in one.equations.items()
        for term, value in terms.items()
    )
