"""The search for an equation: plain ones first, richer ones only while something is left over."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, reduce
from typing import NamedTuple

from pdecast.forecasters.terms.discretisation.base import Scheme
from pdecast.forecasters.terms.discretisation.boundaries import estimate_boundaries
from pdecast.forecasters.terms.equation import FittedEquation
from pdecast.forecasters.terms.expression import Expression
from pdecast.forecasters.terms.fit.candidate import Budget, Candidate, NoChange
from pdecast.forecasters.terms.fit.dealiasing import with_cut_factors, with_dealiasing
from pdecast.forecasters.terms.fit.develop import Developer
from pdecast.forecasters.terms.fit.dispersion import from_dispersion
from pdecast.forecasters.terms.fit.fronts import fit_between_fronts, with_viscosity
from pdecast.forecasters.terms.fit.long_record import with_earlier_frames
from pdecast.forecasters.terms.fit.profiles.search import with_profiles
from pdecast.forecasters.terms.fit.refine import gauss_newton, reselect
from pdecast.forecasters.terms.fit.regression import Optimizer
from pdecast.forecasters.terms.fit.shortlist import Shortlist, Shortlister
from pdecast.forecasters.terms.fit.thumbnail import thumbnail
from pdecast.forecasters.terms.fit.time_steps import with_stepping
from pdecast.forecasters.terms.fit.weak_form import WeakFit, WeakForm
from pdecast.forecasters.terms.frames import NormalisedFrames
from pdecast.forecasters.terms.library.base import Library, Variables

FRAMES_FOR_HIDDEN_STATE = 5
ROUGH = 0.01
"""A weak form that leaves more of the change in clean frames may well have the wrong terms."""
VAIN = 0.8
"""An equation that misses more of the change does about as well as persistence."""


class _Found(NamedTuple):
    best: Candidate
    source: Shortlist
    """What it was developed from."""
    imitates: bool = False
    """Whether it may stand for a plainer equation, by harmonics or by a time derivative of that."""


class Search:
    def __init__(
        self,
        data: NormalisedFrames,
        library: Library,
        schemes: Sequence[Scheme],
        optimizer: Optimizer,
    ) -> None:
        self.data, self.library, self.optimizer = data, library, optimizer
        self.first, self.second, self.own = library.stages()
        self.weak, self.guesses = WeakForm(data, optimizer), estimate_boundaries(data)
        self.shortlister = Shortlister(self.weak, schemes)
        self.developer = Developer(self.shortlister, self.guesses)
        self._margin = 1.01 if data.noisy else 2
        self._bases: list[Shortlist] = []
        """The first stage's terms, in equations of each order in time that has promised."""
        self._stepped: dict[Candidate, _Found] = {}
        self.source: Shortlist
        """After a run, what the best equation was developed from."""
        self.first_order: Candidate
        """After a run, the best one in the first stage's terms and with no hidden velocity."""

    def run(self) -> list[Candidate]:
        """The best equation, and then any runners-up."""
        if self.is_vain:
            disc = self.shortlister.discretisations(self.guesses["likeliest"], hidden=False)[0]
            self.first_order = NoChange(disc, self.data, self.budget())
            return [self.first_order]
        found = self._on_last_frames()
        if self.data.earlier is None:
            return found
        sources = [self.plain] if self.source is self.plain else [self.plain, self.source]
        longer = with_earlier_frames(found[0], sources, self.shortlister, self.budget())
        return [longer] if longer else found

    @cached_property
    def is_vain(self) -> bool:
        """Whether a search on a thumbnail of large, smooth frames finds nothing worth having."""
        if not (small := thumbnail(self.data)):
            return False
        search = Search(small, self.library, self.shortlister.schemes, self.optimizer)
        return search.plain.hopeless and search.run()[0].beyond_noise > VAIN

    def _on_last_frames(self) -> list[Candidate]:
        self._bases = [self.plain]
        found = _Found(self.developer.develop(self.plain, budget := self.budget()), self.plain)
        found = self._from_fast_waves(found, self.plain)
        self.first_order = found.best
        found = self._with_solver_errors(self._from_cut_factors(found), with_dealiasing)
        found = self._by_a_short_cut(found) or self._with_further_terms(found, budget)
        best, source, _ = found
        self.source = source
        if profiled := self._with_profiles(found):
            return [profiled]
        if best.adequate:
            return [best]

        # An imperfect equation may owe its one-step accuracy to terms that spoil a longer run.
        rivals = [*self._shorter(best, source.terms), *self._front_capturing(best)]
        if not rivals:
            return [best]
        return sorted([best, *rivals], key=lambda each: each.drift * (1.1 if each is best else 1))

    def _by_a_short_cut(self, found: _Found) -> _Found | None:
        """What is usually tried last goes first where it promises, and stands if it is good."""
        best, kinds = found.best, [kind for kind in self.own.kinds() if kind.expected]
        if best.adequate or self.data.noisy:
            return None
        stored = (self.shortlister.extended(self.plain, k, best.discretisation) for k in kinds)
        if any(each.residual < self.plain.residual / 100 for each in stored):
            found = reduce(self._with_kind, kinds, found)
        elif self.data.is_large and best.unexplained < 0.05:
            found = self._with_steps(found)
            found = reduce(self._with_kind, kinds, found) if found.best.good else found
        return found if found.best.good else None

    def _with_further_terms(self, found: _Found, budget: Budget) -> _Found:
        found = self._second_stage(found, budget)
        return self._with_steps(reduce(self._with_kind, self.own.kinds(), found))

    def _with_steps(self, found: _Found) -> _Found:
        if found.best not in self._stepped:
            new = self._with_solver_errors(found, with_stepping)
            if new.best.equation.stepping:  # The error of the steps may have hidden a cut.
                new = self._with_solver_errors(new, with_dealiasing)
            self._stepped = {found.best: new}
        return self._stepped[found.best]

    def _profiled(self, base: Shortlist) -> Candidate | None:
        if base is self.plain:
            return self._plain_profiled
        return with_profiles(base, self.developer, self.budget())

    @cached_property
    def _plain_profiled(self) -> Candidate | None:
        return with_profiles(self.plain, self.developer, self.budget())

    @cached_property
    def between_fronts(self) -> WeakFit | None:
        return fit_between_fronts(self.data, self.first, self.optimizer)

    @property
    def promise(self) -> float:
        """The share of the change that the first stage's terms miss in weak form."""
        return self.plain.residual

    def lawless(self) -> list[str]:
        """The fields whose change the first stage's terms miss, while they give another's."""
        residuals = self.weak.fit(self.plain.discretisation, self.plain.terms)[0].residuals
        missed = self.data.moving[residuals > max(0.05, 3 * residuals.min())]
        return [self.data.names[field] for field in missed]

    @cached_property
    def plain(self) -> Shortlist:
        return self.shortlister.of(self.first, self.guesses["likeliest"], hidden=False)

    def budget(self) -> Budget:
        settings = self.data.settings
        return Budget(settings.budget + settings.budget_per_value * self.data.values[0].size)

    def _from_fast_waves(self, found: _Found, base: Shortlist) -> _Found:
        """Start again from the dispersion relation, if waves turn too far for the weak form."""
        if found.best.good:
            return found
        disc = self.shortlister.discretisations(base.discretisation.boundaries, base.hidden)[0]
        if linear := from_dispersion(self.data, disc, base.terms, self.optimizer):
            start = Shortlist(base.terms, [linear], 1.0, disc)
            candidate = self.developer.develop(start, self.budget())
            if candidate.beats(found.best, self._margin):
                return _Found(candidate, start, imitates=base.hidden)
        return found

    def _from_cut_factors(self, found: _Found) -> _Found:
        """Start again with the factors of products cut to a band, if the weak form shows that."""
        if found.best.adequate or self.data.noisy or self.plain.hopeless:
            return found
        if start := with_cut_factors(found.best, self.plain, self.shortlister):
            candidate = self.developer.develop(start, self.budget())
            if candidate.beats(found.best, self._margin):
                return _Found(candidate, start)
        return found

    def _with_solver_errors(
        self, found: _Found, seek: Callable[[Candidate, list[Expression], Developer], Candidate]
    ) -> _Found:
        """Only a roughly right equation in clean frames shows the errors of their solver."""
        best = found.best
        if best.good or best.hidden or self.data.noisy or not best.unexplained < 0.5:
            return found
        return found._replace(
            best=seek(best.with_budget(self.budget()), found.source.terms, self.developer)
        )

    def _second_stage(self, found: _Found, budget: Budget) -> _Found:
        """Second derivatives in time, and the second stage's terms, where they promise."""
        data, disc, waves = self.data, found.best.discretisation, None
        if found.best.adequate or not budget.secure(1 / 3):
            return found
        if len(data.values) >= FRAMES_FOR_HIDDEN_STATE and len(data.moving) <= 2:
            waves = self.shortlister.of(self.first, disc.boundaries, hidden=True)
            if waves.residual < (0.9 if data.noisy else min(self.plain.residual, 0.7)):
                self._bases.append(waves)
        richer = self._bases[1:]
        for base in self._bases:
            more = self.shortlister.extended(base, self.second, disc)
            richer += [more] if self.shortlister.helps(more, base) else []
        # A close first-order fit goes first: its time derivative holds too, but is not wanted.
        for more in sorted(richer, key=lambda s: (s.hidden or s.residual > 0.1, s.residual)):
            if found.best.adequate or not budget.secure(1 / 3):
                break
            is_rough = more.residual > ROUGH and not data.noisy
            if is_rough and (profiled := self._plain_profiled) and profiled.good:
                return found  # These terms could only imitate that equation.
            if (candidate := self.developer.develop(more, budget)).beats(found.best, self._margin):
                found = _Found(candidate, more, imitates=True)
        return self._from_fast_waves(found, waves) if waves else found

    def _with_kind(self, found: _Found, kind: Library) -> _Found:
        """After a search with a further kind of term, on a budget of its own."""
        best = found.best
        is_settled = (best.exact and not self.data.noisy) if kind.expected else best.good
        if is_settled and not found.imitates:
            return found
        bases = {id(each): each for each in (*self._bases, found.source)}.values()
        old = {term for base in bases for term in base.terms}
        for base in (each for each in bases if each.residual < kind.most_left):
            more = self.shortlister.extended(base, kind, best.discretisation)
            # What an adequate equation misses may lie below the error of the weak form.
            faint = kind.expected and best.adequate and base is found.source and more is not base
            if faint or self.shortlister.helps(more, base):
                developer = Developer(self.shortlister, self.guesses, thorough=faint)
                candidate = developer.develop(more, self.budget())
                if self._replaces(candidate, found.best) and self._needs_more_than(old, candidate):
                    found = _Found(candidate, more)
                    if candidate.good:
                        break
        return found

    def _with_profiles(self, found: _Found) -> Candidate | None:
        """A better equation with an unstored source or coefficient, of first order if possible."""
        best, source, imitates = found
        # With noise, enough wrong terms make a good equation too.
        is_doubtful = self.data.noisy and (imitates or best.length > 5 * len(self.data.moving))
        for base in self._bases:
            if best.good and best.hidden <= base.hidden and not is_doubtful:
                break
            base = source if source.hidden == base.hidden and not imitates else base
            new = self._profiled(base)
            if new and self._replaces(new, best):
                return new
        return None

    def _replaces(self, new: Candidate, old: Candidate) -> bool:
        """Whether it predicts clearly better, or as well and is plainer."""
        is_plainer = (new.hidden, new.length) <= (old.hidden, old.length)
        is_close = new.good or not old.beats(new, self._margin if new.adequate else 1.01)
        return new.beats(old, self._margin) or (is_plainer and is_close)

    def _needs_more_than(self, terms: set[Expression], candidate: Candidate) -> bool:
        """If not, it owes any gain to the longer search alone."""
        equation = candidate.equation
        kept = equation.with_coefficients(
            equation.coefficients * [term in terms for _, term in equation.entries]
        )
        without = Candidate(kept, self.data, candidate.budget, candidate.substeps)
        return candidate.beats(without, self._margin)

    def _shorter(self, best: Candidate, terms: list[Expression]) -> Iterator[Candidate]:
        if not isinstance(best, NoChange) and best.budget.secure(1 / 5):
            short = reselect(best, self.weak, terms, short=True)
            if short.equation.entries not in ((), best.equation.entries):
                yield self.developer.better_scheme(gauss_newton(short, self.optimizer), terms)

    def _front_capturing(self, best: Candidate) -> Iterator[Candidate]:
        if not best.hidden and (smooth := self.between_fronts):
            discs = self.shortlister.discretisations(best.discretisation.boundaries, hidden=False)
            ladders = (with_viscosity(smooth.equation, Variables(self.data, d)) for d in discs)
            tops = (self._least_drifting(each, best.budget) for each in ladders)
            yield min(tops, key=lambda each: each.drift)

    def _least_drifting(self, ladder: Iterator[FittedEquation], budget: Budget) -> Candidate:
        """Once more viscosity does harm to a stable run, still more will too."""
        best = Candidate(next(ladder), self.data, budget)
        for equation in ladder:
            if (new := Candidate(equation, self.data, budget)).drift < best.drift:
                best = new
            elif best.unexplained < min(new.unexplained, 1):
                break
        return best
