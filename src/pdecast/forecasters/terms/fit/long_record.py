"""Fit again on all the frames of a long, noisy record.

A search on all of them would take as many times longer. So the last frames settle the kind of
equation, and all of them its terms, coefficients, boundary conditions and final state.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pdecast.forecasters.terms.discretisation.boundaries import estimate_boundaries
from pdecast.forecasters.terms.equation import FittedEquation
from pdecast.forecasters.terms.fit.candidate import Budget, Candidate, best_of
from pdecast.forecasters.terms.fit.develop import Developer
from pdecast.forecasters.terms.fit.refine import gauss_newton
from pdecast.forecasters.terms.fit.shortlist import Shortlist, Shortlister
from pdecast.forecasters.terms.fit.weak_form import WeakForm

HOPELESS = 3
"""An equation that errs by so many times the noise is not held back by noise."""
PENALTY = 10
"""Times the usual multiplier. Over many frames a false term gains by cancelling another's noise."""


def with_earlier_frames(
    old: Candidate, sources: list[Shortlist], shortlister: Shortlister, budget: Budget
) -> Candidate | None:
    """In the terms of any of the `sources`. None if `old` predicts the last frames better."""
    if not np.any(old.errors < HOPELESS * old.data.noise[old.data.moving]):
        return None
    data, optimizer = old.data.whole, shortlister.weak.optimizer
    multiplier = PENALTY * data.settings.penalty_multiplier
    strict = replace(data, settings=replace(data.settings, penalty_multiplier=multiplier))
    shortlister = Shortlister(WeakForm(strict, optimizer), shortlister.schemes)
    developer = Developer(shortlister, guesses := estimate_boundaries(data))

    def starts() -> Iterator[FittedEquation]:
        """Shortest first, and once for each set of terms."""
        for source in sources:
            discs = shortlister.discretisations(guesses["likeliest"], source.hidden)
            fits = shortlister.fit(discs, source.terms).equations
            distinct = {each.entries: each for each in reversed(fits) if each.entries}
            yield from sorted(distinct.values(), key=lambda each: len(each.entries))[:2]

    best = best_of(
        Candidate(each, data, budget, old.substeps) for each in (old.equation, *starts())
    )
    # Each pass through the frames costs more, but fewer are needed from so good a start.
    best = best.with_budget(Budget(budget.whole))
    best.budget.left *= np.sqrt(len(data.values) / len(old.data.values))
    best = gauss_newton(developer.better_boundaries(best), optimizer)
    if best.beyond_noise < 1:
        best = best_of([best, *developer.in_other_schemes(best)])

    last = data.size(best.residuals[0, -old.residuals.shape[1] :])[data.moving]
    return best if np.mean(last / old.errors) < 1.05 else None
