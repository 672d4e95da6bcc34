"""Seek an equation with free profiles: choose each field's group, then iterate."""

from dataclasses import replace

import numpy as np

from pdecast.forecasters.terms.fit.candidate import Budget, Candidate
from pdecast.forecasters.terms.fit.develop import Developer
from pdecast.forecasters.terms.fit.paths import filled_in, selection_cost
from pdecast.forecasters.terms.fit.profiles.assembly import assemble, in_harmonics
from pdecast.forecasters.terms.fit.profiles.groups import Group
from pdecast.forecasters.terms.fit.profiles.separation import Separated, Separation
from pdecast.forecasters.terms.fit.refine import gauss_newton
from pdecast.forecasters.terms.fit.shortlist import Shortlist

MOST_ITERATIONS = 12
MOST_LEFT = 0.05
"""Of the change in clean frames, before iterating. The weak form's own error may be as much."""


def with_profiles(base: Shortlist, developer: Developer, budget: Budget) -> Candidate | None:
    """An equation in the terms and of the order of `base`, if one is clearly right."""
    data, weak, disc = developer.data, developer.weak, base.discretisation
    separation = Separation(weak, disc, base.terms)
    if not (screened := _screened(separation)):
        return None
    parts = screened
    for other in developer.shortlister.discretisations(disc.boundaries, disc.hidden):
        # A profile may have served only to make up for the wrong scheme.
        if type(other) is not type(disc):
            rival = Separation(weak, other, base.terms)
            if _merit(refitted := rival.refit(screened, or_simpler=True)) < _merit(parts):
                separation, parts = rival, refitted
    if not data.noisy and max(part.residual for part in parts) > MOST_LEFT:
        return None

    best = developer.better_boundaries(Candidate(assemble(separation, parts), data, budget))
    disc = replace(best.discretisation, scaling=data.scaling)
    for iteration in range(MOST_ITERATIONS):
        states = best.estimates[best.spin_up // 2 :] if best.filtered else data.values[-16:]
        if best.exact or budget.left < 0 or not (windows := filled_in(best, states)):
            break
        budget.left -= selection_cost(windows, data) * len(base.terms)
        separation = Separation(weak, disc, base.terms, windows)
        # Or only to make up for the quadrature between frames.
        before, parts = parts, separation.refit(parts, or_simpler=iteration < 2)
        is_simpler = [part.group for part in parts] != [part.group for part in before]
        old, new = best, Candidate(assemble(separation, parts), data, budget, best.substeps)
        best = new if is_simpler or new.beats(old) else old
        if not (is_simpler or new.beats(old, margin=1.2)):
            break
    return _plainest(best, developer) if _is_clear(best, separation, parts) else None


def _screened(separation: Separation) -> list[Separated] | None:
    """Each field's best group, unless no field needs one or some field is beyond help."""
    data, parts = separation.data, []
    for field in data.moving:
        if (groups := separation.promising(field)) is None:
            return None
        fits = [separation.fit(field, group) for group in (Group(), *groups)]
        parts.append(min(fits, key=lambda fit: fit.merit))
        # Its scheme may yet be wrong.
        if parts[-1].residual > separation.most_left(field, 3 * MOST_LEFT):
            return None
    return parts if any(part.carriers for part in parts) else None


def _merit(parts: list[Separated]) -> float:
    return sum(part.merit for part in parts)


def _is_clear(best: Candidate, separation: Separation, parts: list[Separated]) -> bool:
    """Free profiles absorb much of any error that is smooth in time, so a gain says little."""
    data = best.data
    if any(part.group.pulsing and not part.coefficients.any() for part in parts):
        return False  # Any standing wave is a shape times a signal.
    if data.noisy:
        # The noise of the frame predicted and of those before it can make up nearly this much.
        return best.beyond_noise < 0.1 or bool(np.all(best.errors < 1.5 * data.noise[data.moving]))
    # A solver's time steps leave some error, which only a single profile may be granted.
    is_close = best.adequate or (
        best.unexplained < 0.02 and all(len(part.carriers) < 2 for part in parts)
    )
    profiled = [
        (field, part) for field, part in zip(data.moving, parts, strict=True) if part.carriers
    ]
    return best.good or (is_close and all(separation.is_steady(*each) for each in profiled))


def _plainest(best: Candidate, developer: Developer) -> Candidate:
    """With its profiles as a few harmonics, if that does about as well."""
    if not (equation := in_harmonics(best.equation, best.data.grid)):
        return best
    new = gauss_newton(
        Candidate(equation, best.data, best.budget, best.substeps), developer.optimizer
    )
    is_close = np.all(new.errors < best.errors * (1.01 if best.data.noisy else 3))
    return new if new.exact or is_close else best
