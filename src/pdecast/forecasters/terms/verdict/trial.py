"""The weak form along an equation's own paths, as evidence on its terms and on others."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from pdecast.forecasters.terms.discretisation.base import Discretisation
from pdecast.forecasters.terms.equation import FittedEquation
from pdecast.forecasters.terms.expression import (
    Expression,
    Static,
    complexity,
)
from pdecast.forecasters.terms.fit.candidate import Candidate
from pdecast.forecasters.terms.fit.paths import filled_in
from pdecast.forecasters.terms.fit.profiles.projection import without
from pdecast.forecasters.terms.fit.search import Search
from pdecast.forecasters.terms.fit.weak_form import WeakForm, whitened
from pdecast.forecasters.terms.fit.windows import Windows
from pdecast.forecasters.terms.library.base import Variables
from pdecast.forecasters.terms.notation import Symbolic
from pdecast.forecasters.terms.verdict.evidence import Evidence, Fit
from pdecast.forecasters.terms.verdict.probes import Probes

GRID = 2e-4
"""A share of the change that linear derivatives may owe to the grid's error alone."""
GAP = 300
"""Each true term does so many times more than is left. A series fades into its remainder."""
CLEAR = 0.14
"""The clarity of a mode with six times the power of the noise."""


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
        count = len(self.terms)
        self.terms = list(dict.fromkeys([*self.terms, *(Probes().terms(of) if probed else ())]))
        self.in_library = np.arange(len(self.terms)) < count
        self.penalties = np.array([complexity(term) for term in self.terms])
        self.estimated = [n for n in equation.names_of(Static) if n not in self.data.grid.static]

        unit = replace(disc.scaling, shift=0 * disc.scaling.shift, scale=1 + 0 * disc.scaling.scale)
        symbolic = Symbolic(unit, disc.origins[disc.observed :])
        self.written = cache(lambda i: frozenset(symbolic.named([(1, symbolic(self.terms[i]))])))
        """What a term is multiplied out. The library holds many in more than one form."""
        self.evidence = self._gather(self.terms, [run.discretisation for run in runs])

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

    def fit(self, target: int) -> tuple[list[int], Fit]:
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
            if data.noisy:  # High derivatives amplify mere noise.
                weights *= run.weak.clarity[field] > CLEAR
            whole = np.dstack([features, change])
            rows = whole * weights[..., None]
            # Of a term that lies in modes with no weight, rounding must not be scaled up.
            rows *= np.abs(rows).max((0, 1)) > 1e-12 * weights.max() * np.abs(whole).max((0, 1))
            if self.estimated:  # A source could give any steady part.
                steady = whitened(np.ones((len(rows), 1, 1)), data, disc.time_order)
                rows = without(steady, None, rows, weights)
            yield target, Evidence.of(rows, run.noisy)

    @cached_property
    def by_scheme(self) -> dict[Discretisation, dict[int, Evidence]]:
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
