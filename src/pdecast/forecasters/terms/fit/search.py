"""The search for an equation: plain ones first, richer ones only while something is left over."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from pdecast.forecasters.terms.discretisation.base import Discretisation, Scheme
from pdecast.forecasters.terms.discretisation.boundaries import estimate_boundaries
from pdecast.forecasters.terms.expression import Expression
from pdecast.forecasters.terms.fit.candidate import Budget, Candidate
from pdecast.forecasters.terms.fit.develop import Developer
from pdecast.forecasters.terms.fit.fronts import fit_between_fronts, with_viscosity
from pdecast.forecasters.terms.fit.refine import gauss_newton, reselect
from pdecast.forecasters.terms.fit.regression import Optimizer
from pdecast.forecasters.terms.fit.shortlist import Shortlist, Shortlister
from pdecast.forecasters.terms.fit.weak_form import WeakFit, WeakForm
from pdecast.forecasters.terms.frames import NormalisedFrames
from pdecast.forecasters.terms.library.base import Library, Variables

FRAMES_FOR_HIDDEN_STATE = 5


class Search:
    def __init__(
        self,
        data: NormalisedFrames,
        library: Library,
        schemes: Sequence[Scheme],
        optimizer: Optimizer,
    ) -> None:
        self.data, self.optimizer = data, optimizer
        self.first, self.second, self.own = library.stages()
        self.weak, self.guesses = WeakForm(data, optimizer), estimate_boundaries(data)
        self.shortlister = Shortlister(self.weak, schemes)
        self.developer = Developer(self.shortlister, self.guesses)
        self._margin = 1.01 if data.noisy else 2
        self._hidden: list[Shortlist] = []
        """The first stage's terms in an equation of second order, if that promised."""
        self._richer: list[Shortlist] = []
        """All of the second stage that promised."""

    def run(self) -> list[Candidate]:
        """The best equation, and then any runners-up."""
        source = plain = self._plain
        best = self.developer.develop(plain, budget := self._budget())

        richer = self._second_stage(best.discretisation)
        while not best.adequate and budget.secure(1 / 3) and (more := next(richer, None)):
            if (candidate := self.developer.develop(more, budget)).beats(best, self._margin):
                best, source = candidate, more

        for kind in self.own.kinds():
            best, source = self._with_kind(kind, best, source)
        if best.adequate:
            return [best]

        # An imperfect equation may owe its one-step accuracy to terms that spoil a longer run.
        rivals = [*self._shorter(best, source.terms), *self._front_capturing(best)]
        return sorted([best, *rivals], key=lambda each: each.drift * (1.1 if each is best else 1))

    @cached_property
    def between_fronts(self) -> WeakFit | None:
        return fit_between_fronts(self.data, self.first, self.optimizer)

    def lawless(self) -> list[str]:
        """The fields whose change the first stage's terms miss, while they give another's."""
        residuals = self.weak.fit(self._plain.discretisation, self._plain.terms)[0].residuals
        missed = self.data.moving[residuals > max(0.05, 3 * residuals.min())]
        return [self.data.names[field] for field in missed]

    @cached_property
    def _plain(self) -> Shortlist:
        return self.shortlister.of(self.first, self.guesses["likeliest"], hidden=False)

    def _budget(self) -> Budget:
        settings = self.data.settings
        return Budget(settings.budget + settings.budget_per_value * self.data.values[0].size)

    def _second_stage(self, disc: Discretisation) -> Iterator[Shortlist]:
        """Second derivatives in time, and the second stage's terms, where they promise."""
        data = self.data
        if len(data.values) >= FRAMES_FOR_HIDDEN_STATE and len(data.moving) <= 2:
            hidden = self.shortlister.of(self.first, disc.boundaries, hidden=True)
            if hidden.residual < (0.9 if data.noisy else min(self._plain.residual, 0.7)):
                self._hidden = [hidden]
        found = self._richer = list(self._hidden)
        for base in (self._plain, *self._hidden):
            if self._helps(more := self.shortlister.extended(base, self.second, disc), base):
                found.append(more)
        # A close first-order fit goes first: its time derivative holds too, but is not wanted.
        found.sort(key=lambda s: (s.discretisation.hidden or s.residual > 0.1, s.residual))
        yield from found

    def _with_kind(
        self, kind: Library, best: Candidate, source: Shortlist
    ) -> tuple[Candidate, Shortlist]:
        """The best equation and its shortlist, after a search with a further kind of term."""
        # Even a good equation may only imitate the new terms, by harmonics or a time derivative.
        imitates = any(source is each for each in self._richer)
        if (best.exact if kind.expected else best.good) and not imitates:
            return best, source
        bases = {id(each): each for each in (self._plain, *self._hidden, source)}.values()
        old = {term for base in bases for term in base.terms}
        for base in bases:
            more = self.shortlister.extended(base, kind, best.discretisation)
            # What an adequate equation misses may lie below the error of the weak form.
            faint = kind.expected and best.adequate and base is source and more is not base
            if not (faint or self._helps(more, base)):
                continue
            candidate = Developer(self.shortlister, self.guesses, faint).develop(
                more, self._budget()
            )
            if self._replaces(candidate, best) and self._needs_more_than(old, candidate):
                best, source = candidate, more
                if best.good:
                    break
        return best, source

    def _helps(self, more: Shortlist, base: Shortlist) -> bool:
        return more.residual < base.residual * (0.9 if self.data.noisy else 0.5)

    def _needs_more_than(self, terms: set[Expression], candidate: Candidate) -> bool:
        """If not, it owes any gain to the longer search alone."""
        equation = candidate.equation
        kept = equation.coefficients * [term in terms for _, term in equation.entries]
        without = Candidate(
            equation.with_coefficients(kept), self.data, candidate.budget, candidate.substeps
        )
        return candidate.beats(without, self._margin)

    def _replaces(self, new: Candidate, old: Candidate) -> bool:
        """Whether it predicts clearly better, or as well and is plainer."""
        is_plainer = (new.hidden, new.length) <= (old.hidden, old.length)
        is_close = new.good or (new.adequate and not old.beats(new, self._margin))
        return new.beats(old, self._margin) or (is_plainer and is_close)

    def _shorter(self, best: Candidate, terms: list[Expression]) -> Iterator[Candidate]:
        if best.budget.secure(1 / 5):
            short = reselect(best, self.weak, terms, short=True)
            if short.equation.entries not in ((), best.equation.entries):
                yield self.developer.better_scheme(gauss_newton(short, self.optimizer), terms)

    def _front_capturing(self, best: Candidate) -> Iterator[Candidate]:
        if not best.hidden and (smooth := self.between_fronts):
            discs = self.shortlister.discretisations(best.discretisation.boundaries, hidden=False)
            candidates = (
                Candidate(equation, self.data, best.budget)
                for disc in discs
                for equation in with_viscosity(smooth.equation, Variables(self.data, disc))
            )
            yield min(candidates, key=lambda each: each.drift)
