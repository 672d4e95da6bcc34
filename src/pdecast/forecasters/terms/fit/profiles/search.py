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
    """An equation in the terms and of the order of `base`, if one leaves next to nothing."""
    data, weak, disc = developer.data, developer.weak, base.discretisation
    separation = Separation(weak, disc, base.terms)
    if not (parts := _screened(separation)):
        return None
    for other in developer.shortlister.discretisations(disc.boundaries, disc.hidden):
        if type(other) is not type(disc) and _merit(parts) > 1e-5:
            rival = Separation(weak, other, base.terms)
            if _merit(refitted := rival.refit(parts)) < _merit(parts):
                separation, parts = rival, refitted

    best = developer.better_boundaries(Candidate(assemble(separation, parts), data, budget))
    disc = replace(best.discretisation, scaling=data.scaling)
    for iteration in range(MOST_ITERATIONS):
        states = best.estimates[best.spin_up // 2 :] if best.filtered else data.values[-16:]
        if best.exact or budget.left < 0 or not (windows := filled_in(best, states)):
            break
        budget.left -= selection_cost(windows, data) * len(base.terms)
        separation = Separation(weak, disc, base.terms, windows)
        # A profile may have served only to absorb the error of the quadrature between frames.
        before, parts = parts, separation.refit(parts, or_simpler=iteration < 2)
        is_simpler = [part.group for part in parts] != [part.group for part in before]
        old, new = best, Candidate(assemble(separation, parts), data, budget, best.substeps)
        best = new if is_simpler or new.beats(old) else old
        if not (is_simpler or new.beats(old, margin=1.2)):
            break

    if best.finite and (equation := in_harmonics(best.equation, data.grid)):
        plainer = gauss_newton(Candidate(equation, data, budget, best.substeps), weak.optimizer)
        if np.all(plainer.errors < best.errors * (1.01 if data.noisy else 3)) or plainer.exact:
            best = plainer
    return best if best.adequate or (data.noisy and best.beyond_noise < 0.1) else None


def _screened(separation: Separation) -> list[Separated] | None:
    """Each field's best group, unless no field needs one or some field is beyond help."""
    data, parts = separation.data, []
    for field in data.moving:
        if (groups := separation.promising(field)) is None:
            return None
        fits = [separation.fit(field, group) for group in (Group(), *groups)]
        parts.append(min(fits, key=lambda fit: fit.merit))
        if parts[-1].residual > MOST_LEFT and not data.noisy:
            return None
    return parts if any(part.carriers for part in parts) else None


def _merit(parts: list[Separated]) -> float:
    return sum(part.merit for part in parts)
