"""Find whether the solver that made the frames cut the factors of its products to a band.

Unlike cutting the products, that leaves no edge in the frames' spectrum, so it has to be tried.
"""

from dataclasses import replace

import numpy as np

from pdecast.forecasters.terms.discretisation.band import Band
from pdecast.forecasters.terms.discretisation.base import Discretisation
from pdecast.forecasters.terms.expression import Expression
from pdecast.forecasters.terms.fit.candidate import Candidate, best_of
from pdecast.forecasters.terms.fit.develop import Developer
from pdecast.forecasters.terms.fit.refine import gauss_newton
from pdecast.forecasters.terms.fit.shortlist import Shortlist, Shortlister

USUAL = (Band(1 / 2, before=True), Band(2 / 3, before=True))
"""Those that free cubic and quadratic terms from aliasing."""


def with_cut_factors(
    best: Candidate, base: Shortlist, shortlister: Shortlister
) -> Shortlist | None:
    """The weak form's equations with a cut, if they are much closer than those of `base`.

    Where much is cut, no equation without the cut comes close enough to start from.
    """
    if base.discretisation.band or not _might_matter(best):
        return None
    spectral = _uncut(base.discretisation, shortlister)
    discs = (replace(spectral, band=each) for each in USUAL)
    cut = min((shortlister.fit([disc], base.terms) for disc in discs), key=lambda s: s.residual)
    return cut if cut.residual < 0.7 * base.residual else None


def with_dealiasing(best: Candidate, terms: list[Expression], developer: Developer) -> Candidate:
    """The equation with the cut that suits it best, if that is better."""
    band, tuned = best.discretisation.band, best
    if (band and not band.before) or not _might_matter(best):
        return best
    spectral = _uncut(best.discretisation, developer.shortlister)

    def cut(old: Candidate, bands: list[Band]) -> Candidate:
        return best_of(old.moved(replace(spectral, band=each)) for each in bands)

    def others(band: Band) -> list[Band]:
        """Solvers differ by a mode in how they round the edge, and in what they call linear."""
        mode = 2 / max(spectral.grid.shape)
        rounded = [replace(band, edge=band.edge + shift) for shift in (-mode, mode)]
        return [*rounded, replace(band, spares_linear=not band.spares_linear)]

    if not band:
        starts = (cut(best, [each, *others(each)]) for each in USUAL)
        # The best equation so far is bent to imitate the cut, so it is tuned again.
        rough = best_of(gauss_newton(each, developer.optimizer) for each in starts)
        if not rough.beats(best, margin=1.1):
            return best
        tuned = developer.refine(rough, terms)
    # Some of those differences show only once the rest is tuned.
    while band := tuned.discretisation.band:
        if not (new := cut(tuned, others(band))).beats(tuned, margin=1.1):
            break
        tuned = developer.refine(new, terms)
    return best_of([best, tuned])


def _might_matter(best: Candidate) -> bool:
    """Whether the frames have enough beyond a band to account for the equation's errors."""
    disc, data = best.discretisation, best.data
    if disc.bounded or data.masked:
        return False
    beyond = disc.to_modes(data.values[-1:]) * (1 - USUAL[0].weights(disc.grid.shape))
    errors = np.minimum(best.errors, data.change[data.moving])
    return bool(np.any(data.size(disc.to_cells(beyond))[data.moving] > 0.1 * errors))


def _uncut(disc: Discretisation, shortlister: Shortlister) -> Discretisation:
    return shortlister.discretisations(disc.boundaries, disc.hidden)[0]
