"""First equations from a list of terms: the weak form's, in each scheme that suits the grid."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from pdecast.forecasters.terms.discretisation.band import Band
from pdecast.forecasters.terms.discretisation.base import Discretisation, Scheme
from pdecast.forecasters.terms.discretisation.boundaries import Boundaries
from pdecast.forecasters.terms.equation import FittedEquation
from pdecast.forecasters.terms.expression import Expression
from pdecast.forecasters.terms.fit.weak_form import WeakFit, WeakForm
from pdecast.forecasters.terms.library.base import Library, Variables

HOPELESS, MOST_NOISE = 0.9, 0.3
"""Shares of the change: what a hopeless equation leaves, and what may be noise for that to tell."""


class Shortlist(NamedTuple):
    """The weak form's equations from some terms, best first, and the best one's particulars."""

    terms: list[Expression]
    equations: list[FittedEquation]
    residual: float
    discretisation: Discretisation
    hopeless: bool = False
    """Whether the frames are large, and the terms give next to nothing of any field's change."""

    @property
    def hidden(self) -> bool:
        return self.discretisation.hidden


class Shortlister:
    def __init__(self, weak: WeakForm, schemes: Sequence[Scheme]) -> None:
        self.weak, self.data, self.schemes = weak, weak.data, schemes
        self._band = Band.find(self.data)
        self._made: dict[tuple[int, bool], list[Discretisation]] = {}
        self._fits = cache(lambda disc, terms: weak.fit(disc, list(terms)))

    def of(self, library: Library, boundaries: Boundaries, hidden: bool) -> Shortlist:
        discs = self.discretisations(boundaries, hidden)
        return self.fit(discs, list(library.terms(Variables(self.data, discs[0]))))

    def extended(self, base: Shortlist, library: Library, disc: Discretisation) -> Shortlist:
        """With the library's terms as well, and the boundaries of `disc`."""
        hidden = base.hidden
        added = library.terms(Variables(self.data, replace(disc, hidden=hidden)))
        if len(terms := list(dict.fromkeys([*base.terms, *added]))) == len(base.terms):
            return base
        discs = [base.discretisation] if hidden else self.discretisations(disc.boundaries, hidden)
        return self.fit(discs, terms)

    def helps(self, more: Shortlist, base: Shortlist) -> bool:
        """Whether the terms that `more` adds to those of `base` are worth developing."""
        new, old, noisy = more.equations[0].entries, base.equations[0].entries, self.data.noisy
        if all(term in base.terms for _, term in new):
            return False
        # Enough terms reach the noise or the quadrature's error anyway, so fewer are a gain too.
        if len(new) < len(old) and (noisy or more.residual < 0.1):
            return more.residual < 1.15 * base.residual
        return more.residual < base.residual * (0.9 if noisy else 0.5)

    def discretisations(self, boundaries: Boundaries, hidden: bool) -> list[Discretisation]:
        """The schemes that suit the grid, or all if none does."""
        if (key := (id(boundaries), hidden)) not in self._made:
            ranks = {scheme: scheme.priority(self.data.grid, hidden) for scheme in self.schemes}
            suited = {scheme: rank for scheme, rank in ranks.items() if rank is not None}
            schemes = sorted(suited, key=suited.__getitem__) or self.schemes
            self._made[key] = [
                scheme(self.data.scaling, boundaries, hidden, self._band) for scheme in schemes
            ]
        return self._made[key]

    def fit(self, discs: list[Discretisation], terms: list[Expression]) -> Shortlist:
        """Fit each scheme, and keep those that come close to the best."""
        by_scheme = []
        for disc in discs:
            by_scheme.append(self._fits(disc, tuple(terms)))
            # No other scheme can improve a fit this close, or rescue one this far off.
            hopeless = all(self._is_hopeless(fits[0]) for fits in by_scheme) and not disc.hidden
            limit = np.inf if disc.bounded else 0.2
            if hopeless or not 1e-6 < by_scheme[-1][0].residual < limit:
                break

        def merit(fit: WeakFit) -> float:
            return fit.residual * 1.1 ** len(fit.equation.entries)

        lowest = min(merit(fit) for fits in by_scheme for fit in fits)
        close = [fits for fits in by_scheme if min(map(merit, fits)) <= 3 * lowest]
        fits = sorted((fit for fits in close for fit in fits), key=merit)
        equations = [fit.equation for fit in fits]
        return Shortlist(terms, equations, fits[0].residual, equations[0].discretisation, hopeless)

    def _is_hopeless(self, fit: WeakFit) -> bool:
        is_telling = self.data.is_large and self.data.noise_share < MOST_NOISE
        return is_telling and bool(fit.residuals.min() > HOPELESS)
