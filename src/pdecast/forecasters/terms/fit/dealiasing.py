"""Find whether the solver that made the frames cut the factors of its products to a band.

Unlike cutting the products, that leaves no edge in the frames' spectrum, so it has to be tried.
"""

from dataclasses import replace

import numpy as np

from pdecast.forecasters.terms.discretisation.band import Band
from pdecast.forecasters.terms.expression import Expression
from pdecast.forecasters.terms.fit.candidate import Candidate, best_of
from pdecast.forecasters.terms.fit.develop import Developer
from pdecast.forecasters.terms.fit.refine import gauss_newton

EDGES = (1 / 2, 2 / 3)
"""Those that free cubic and quadratic terms from aliasing."""


def with_dealiasing(best: Candidate, terms: list[Expression], developer: Developer) -> Candidate:
    disc, data = best.discretisation, best.data
    if disc.bounded or disc.band or data.masked:
        return best
    beyond = disc.to_modes(data.values[-1:]) * (1 - Band(min(EDGES)).weights(disc.grid.shape))
    if np.all(data.size(disc.to_cells(beyond))[data.moving] < 0.1 * best.errors):
        return best  # Too little would be cut to matter.

    spectral = developer.shortlister.discretisations(disc.boundaries, disc.hidden)[0]

    def cut(old: Candidate, edge: float) -> Candidate:
        return old.moved(replace(spectral, band=Band(edge, before=True)))

    # The best equation so far is bent to imitate the cut, so it is tuned again.
    rough = {edge: gauss_newton(cut(best, edge), developer.optimizer) for edge in EDGES}
    edge = min(rough, key=lambda edge: rough[edge].unexplained)
    if not rough[edge].beats(best, margin=1.1):
        return best
    # Solvers differ by a mode in how they round the edge, which shows once the rest is tuned.
    tuned, mode = developer.refine(rough[edge], terms), 2 / max(disc.grid.shape)
    new = best_of([tuned, cut(tuned, edge - mode), cut(tuned, edge + mode)])
    return best_of([best, new if new is tuned else developer.refine(new, terms)])
