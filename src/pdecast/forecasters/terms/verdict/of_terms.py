"""Judge a sum of the library's terms, in weak form along the equation's own paths."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from pdecast.forecasters.terms.discretisation.base import Discretisation
from pdecast.forecasters.terms.equation import FittedEquation
from pdecast.forecasters.terms.evaluator import Evaluator
from pdecast.forecasters.terms.expression import (
    Derivative,
    Expression,
    Field,
    Function,
    Static,
    Sum,
    complexity,
)
from pdecast.forecasters.terms.fit.candidate import Candidate
from pdecast.forecasters.terms.fit.paths import filled_in
from pdecast.forecasters.terms.fit.profiles.projection import without
from pdecast.forecasters.terms.fit.regression import Vector
from pdecast.forecasters.terms.fit.search import Search
from pdecast.forecasters.terms.fit.weak_form import WeakForm, whitened
from pdecast.forecasters.terms.fit.windows import Windows
from pdecast.forecasters.terms.library.base import Variables
from pdecast.forecasters.terms.notation import Symbolic
from pdecast.forecasters.terms.solve.stepper import split
from pdecast.forecasters.terms.verdict.evidence import CLOSE, EXACT, Evidence, Fit
from pdecast.forecasters.terms.verdict.judgement import Judgement
from pdecast.forecasters.terms.verdict.probes import Probes

GRID = 2e-4
"""A share of the change that linear derivatives may owe to the grid's error alone."""
GAP = 300
"""Each true term does so many times more than is left. A series fades into its remainder."""
POWER = 5e-3
"""Noise must not be able to hide a term that does this share of the change."""
SPECIAL = 1e-3
"""What a nonlinear rival of a linear equation may leave, as its derivatives are less exact."""
CLEAR = 0.14
"""The clarity of a mode with six times the power of the noise."""
NOISE_PENALTY = 0.5
"""False terms can gain this much in weak form, as a true one's derivative amplifies noise."""
MOST_ADDED = 3


class Run(NamedTuple):
    """The frames of one trajectory, with the states that an equation passes between them."""

    weak: WeakForm
    discretisation: Discretisation
    windows: Windows | None
    noisy: bool = False
    """Whether noise is what keeps the equation from the frames."""

    @classmethod
    def along(cls, best: Candidate, search: Search) -> "Run":
        data, size = best.data, best.data.values[0].size
        states = best.estimates[best.spin_up :] if best.filtered else data.values
        # Only noise needs many frames of a large grid.
        count = max(8, 2**21 // size) if data.noisy else max(4 + best.hidden, 60_000 // size)
        weak = search.weak if data is search.data else WeakForm(data, search.optimizer)
        return cls(weak, best.discretisation, filled_in(best, states[-count:]), best.leaves_noise)


class Trial:
    """The evidence of some runs on an equation, on the library's other terms, and on probes."""

    def __init__(
        self, equation: FittedEquation, runs: Sequence[Run], search: Search, probed: bool = True
    ) -> None:
        self.equation, self.runs, self.search = equation, runs, search
        disc, self.data = equation.discretisation, runs[0].weak.data
        of = Variables(self.data, disc)
        kinds = [search.first, *(kind for kind in search.own.kinds() if kind.expected)]
        library = [term for kind in kinds for term in kind.terms(of)]
        self.terms = list(dict.fromkeys([*(term for _, term in equation.entries), *library]))
        self._own = len(self.terms)
        self.terms = list(dict.fromkeys([*self.terms, *(Probes().terms(of) if probed else ())]))
        self._in_library = np.arange(len(self.terms)) < self._own
        self._penalties = np.array([complexity(term) for term in self.terms])
        self.estimated = [n for n in equation.names_of(Static) if n not in self.data.grid.static]

        unit = replace(disc.scaling, shift=0 * disc.scaling.shift, scale=1 + 0 * disc.scaling.scale)
        symbolic = Symbolic(unit, disc.origins[disc.observed :])
        self._written = cache(lambda i: frozenset(symbolic.named([(1, symbolic(self.terms[i]))])))
        """What a term is multiplied out. The library holds many in more than one form."""
        self.evidence = self._gather(self.terms, [run.discretisation for run in runs])

    def proposals(self) -> list[FittedEquation]:
        """Equations to try in its place, as it may have terms for the noise or for its scheme."""
        if self.estimated:
            return []
        pruned = list(filter(None, map(self._pruned, self._by_scheme)))
        shortest, left = min(pruned, key=lambda each: (len(each[0].entries), each[1]))
        found = [shortest]
        if all(each.noisy for each in self.evidence.values()):
            found += [self.reselected(least) for least in (0, NOISE_PENALTY)]
        distinct = {frozenset(each.entries): each for each in found}
        others = [each for terms, each in distinct.items() if terms != {*self.equation.entries}]
        is_closer = left + EXACT < pruned[0][1] / 10
        return others or ([shortest] if is_closer else [])

    def _pruned(self, disc: Discretisation) -> tuple[FittedEquation, float] | None:
        """In this scheme without needless terms, and what it leaves. None if that is much more."""
        equation, left = replace(self.equation, discretisation=disc), 0.0
        for target, evidence in self._by_scheme[disc].items():
            own = self._fit(target)[1]
            limit = self.evidence[target].as_good(own)
            if not evidence.noisy and own.effects.min(initial=1) < GAP * own.left:
                limit = max(limit, min(GAP * own.left, GRID))
            if (fit := evidence.fit(own.chosen)).left > limit:
                return None
            fit = evidence.pruned(fit, limit)
            equation, left = self.with_fit(target, fit, equation), left + fit.left
        return equation, left

    def reselected(self, least: float) -> FittedEquation:
        """With each term charged what noise could gain it, or the `least` penalty."""
        equation = self.equation
        for target, evidence in self.evidence.items():
            own = self._fit(target)[1]
            chance = (evidence.margin(own) / own.left) ** 2 / 1.4 if evidence.noisy else 0
            penalties = self._penalties * max(least, chance)
            fit = evidence.selected(self.search.optimizer, penalties, EXACT, self._in_library)
            old, new = (
                np.log(each.left**2 + EXACT**2) + penalties[each.chosen].sum()
                for each in (own, fit)
            )
            if fit.chosen and new < old - penalties.min() / 2:
                equation = self.with_fit(target, fit, equation)
        return equation

    def judge(self) -> Judgement[FittedEquation]:
        equation = self.equation
        found = Judgement(equation, np.zeros(len(equation.entries)))
        nodes = (node for _, term in equation.entries for node in (term, *term.nodes))
        has_derivatives = any(isinstance(node, Derivative) for node in nodes)
        summands = (summand for _, summand in equation.summands())
        degree = max(
            (sum(isinstance(n, Field) for n in each.nodes) for each in summands), default=0
        )
        observed = {Field(index) for index in range(equation.discretisation.observed)}
        is_a_rate = all(observed.isdisjoint((t, *t.nodes)) for _, t in equation.entries)
        found.doubt(
            "it is the time derivative of another", is_a_rate and equation.discretisation.hidden
        )
        found.estimated = tuple(self.estimated)
        for target, evidence in self.evidence.items():
            at, fit = self._fit(target)
            shift = np.abs(fit.coefficients / equation.coefficients[at] - 1)
            found.uncertainty[at] = found.weigh(
                evidence, fit, np.maximum(shift, self._scheme_bias(target, fit))
            )
            richer = self._richer(evidence, fit)
            found.doubt("a further term fits clearly better", richer is not None)
            if evidence.noisy:
                # Beside a reaction, diffusion does little. So does a long series's next term.
                is_weak = evidence.margin(fit) > POWER or not has_derivatives or degree > 3
                found.doubt("the noise could hide a term", is_weak)
            else:
                is_close = fit.left < min(CLOSE, fit.effects.min(initial=1) / GAP)
                found.doubt("what it leaves could hide a term", not is_close)
            rivals = [*self._rivals(evidence, fit), *filter(None, [richer])]
            found.alternatives += [self.with_fit(target, each) for each in rivals]
        found.doubt(
            "one pulse or front keeps its shape under many laws",
            all(map(self._is_one_wave, self.runs)),
        )
        return found

    def with_fit(
        self, target: int, fit: Fit, equation: FittedEquation | None = None
    ) -> FittedEquation:
        """With these terms for one of the rates."""
        old = equation or self.equation
        kept = {e: c for e, c in zip(old.entries, old.coefficients, strict=True) if e[0] != target}
        new = {(target, self.terms[i]): c for i, c in zip(*fit[:2], strict=True)}
        return replace(
            old, entries=(*kept, *new), coefficients=np.array([*kept.values(), *new.values()])
        )

    def _fit(self, target: int) -> tuple[list[int], Fit]:
        """Which of the equation's entries make up a rate, but for profiles, and their fit."""
        at = [
            index
            for index, (field, term) in enumerate(self.equation.entries)
            if field == target and not self._is_estimated(term)
        ]
        chosen = [self.terms.index(self.equation.entries[index][1]) for index in at]
        return at, self.evidence[target].fit(chosen)

    def _is_estimated(self, term: Expression) -> bool:
        return any(Static(name) in (term, *term.nodes) for name in self.estimated)

    def _gather(self, terms: list[Expression], discs: list[Discretisation]) -> dict[int, Evidence]:
        """`terms` begin with the equation's own."""
        parts = [
            dict(self._of_run(run, disc, terms)) for run, disc in zip(self.runs, discs, strict=True)
        ]
        return {target: Evidence.joined([each[target] for each in parts]) for target in parts[0]}

    def _of_run(
        self, run: Run, disc: Discretisation, terms: list[Expression]
    ) -> Iterator[tuple[int, Evidence]]:
        data = run.weak.data
        features, changes = run.weak.rows(disc, terms, run.windows)
        for field, target in zip(data.moving, disc.targets, strict=True):
            residual, change = changes[..., field].copy(), changes[..., field].copy()
            for (rate, term), value in zip(
                self.equation.entries, self.equation.coefficients, strict=True
            ):
                part = (rate == target) * value * features[..., terms.index(term)]
                residual -= part
                change -= part * self._is_estimated(term)
            weights = run.weak.weights(residual**2 + 1e-10 * np.mean(change**2) + 1e-60, field)
            weights *= run.weak.clarity[field] > CLEAR  # High derivatives amplify mere noise.
            rows = np.dstack([features, change]) * weights[..., None]
            if self.estimated:  # A source could give any steady part.
                steady = whitened(np.ones((len(rows), 1, 1)), data, disc.time_order)
                rows = without(steady, None, rows, weights)
            yield target, Evidence.of(rows, run.noisy)

    @cached_property
    def _by_scheme(self) -> dict[Discretisation, dict[int, Evidence]]:
        """The evidence in the equation's own scheme, and on its terms in each other that suits."""
        disc = self.equation.discretisation
        terms = self.terms[: len({term for _, term in self.equation.entries})]
        found = {disc: self.evidence}
        for scheme in self.search.shortlister.schemes:
            if scheme is not type(disc) and scheme.priority(disc.grid, disc.hidden) is not None:
                discs = (run.discretisation for run in self.runs)
                others = [scheme(d.scaling, d.boundaries, d.hidden, d.band) for d in discs]
                found[others[0]] = self._gather(terms, others)
        return found

    def _scheme_bias(self, target: int, own: Fit) -> Vector:
        """By what share each coefficient may be off, as another scheme fits about as well."""
        limit = max(self.evidence[target].as_good(own), 1.05 * own.left)
        fits = (each[target].fit(own.chosen) for each in self._by_scheme.values())
        ratios = [fit.coefficients / own.coefficients for fit in fits if fit.left <= limit]
        return np.max(np.abs(np.subtract(ratios, 1)), axis=0) / 2

    def _richer(self, evidence: Evidence, fit: Fit) -> Fit | None:
        """With the fewest further terms that explain much of what is left."""
        more = fit
        for added in range(1, 1 + MOST_ADDED):
            more = evidence.extended(more)
            if evidence.noisy:
                if fit.left**2 - more.left**2 > added * evidence.margin(fit) ** 2:
                    return more
            elif more.left < fit.left / 3 ** (added + 1):
                new = zip(more.chosen[-added:], more.effects[-added:], strict=True)
                # A series may go on below the solver's error, but its last term is then faint too.
                least = min(EXACT, fit.effects.min(initial=1) / GAP**2) / 2
                if any(
                    effect > (GRID if _is_linear(self.terms[i]) else least) for i, effect in new
                ):
                    return more
        return None

    def _rivals(self, evidence: Evidence, fit: Fit) -> list[Fit]:
        """Those that fit as well without one of the terms, simplest first."""
        as_good, own = evidence.as_good(fit), self._names(fit)
        rivals = [each for out in fit.chosen for each in evidence.exchanges(fit, out, as_good)]
        is_linear = all(_is_linear(self.terms[index]) for index in fit.chosen)
        limit = max(as_good, SPECIAL) if is_linear else as_good
        for out in fit.chosen if fit.left < CLOSE or evidence.noisy else ():
            rival = self._without(evidence, out, limit)
            # A linear equation with more terms can match any few waves, so that says nothing.
            is_nonlinear = any(
                effect > 10 * limit and not _is_linear(self.terms[index])
                for index, effect in zip(rival.chosen, rival.effects, strict=True)
            )
            longest = len(fit.chosen) + (MOST_ADDED if is_nonlinear else evidence.noisy)
            if rival.left < (limit if is_nonlinear else as_good) and len(rival.chosen) <= longest:
                rivals.append(rival)
        rivals = [evidence.pruned(each, as_good) for each in rivals[:20]]
        rivals.sort(key=lambda each: self._penalties[each.chosen].sum())
        distinct = {self._names(each): each for each in reversed(rivals[:12])}
        return [each for names, each in reversed(distinct.items()) if names != own]

    def _without(self, evidence: Evidence, out: int, limit: float) -> Fit:
        """The library's best fit without a term, in any of its forms."""
        # With enough powers, a sine can stand in for anything.
        allowed = self._in_library & [not isinstance(term, Function) for term in self.terms]
        banned = [out]
        while banned:
            allowed[banned] = False
            penalty = (0.02 if evidence.noisy else 0.2) * self._penalties
            fit = evidence.selected(self.search.optimizer, penalty, limit / 2, allowed)
            if fit.left > limit:
                break
            banned = [index for index in fit.chosen if self._written(index) & self._written(out)]
        return fit

    def _names(self, fit: Fit) -> frozenset[str]:
        return frozenset().union(*map(self._written, fit.chosen))

    def _is_one_wave(self, run: Run) -> bool:
        """Whether the frames only shift a profile whose slope follows from its value."""
        parts = [
            split(summand) for _, term in self.equation.entries for _, summand in term.summands()
        ]
        if not all(isinstance(u, Field) and len(axes) == 1 for u, axes in parts):
            return False
        data = run.weak.data
        states = run.windows.states if run.windows else data.values
        u, values = Field(int(data.moving[0])), Evaluator(run.discretisation, states[-1:])
        if len(data.moving) > 1 or run.discretisation.hidden:
            return False
        slope = np.sqrt(sum(values(u.d(a)) ** 2 for a in Variables(data, run.discretisation).axes))
        level = values(u).ravel()
        curve = chebyshev.Chebyshev.fit(level, slope.ravel(), 8)
        return bool(np.std(curve(level) - slope.ravel()) < 0.2 * np.std(slope))


def _is_linear(term: Expression) -> bool:
    return all(type(node) in (Field, Derivative, Sum) for node in (term, *term.nodes))
