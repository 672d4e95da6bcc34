"""Find whether the solver that made the frames cut the factors of its products to a band.

Unlike cutting the products, that leaves no edge in the frames' spectrum, so it has to be tried.
"""

from dataclasses import replace

from pdecast.forecasters.terms.discretisation.band import Band
from pdecast.forecasters.terms.expression import Expression
from pdecast.forecasters.terms.fit.candidate import Candidate, best_of
from pdecast.forecasters.terms.fit.develop import Developer

EDGES = (1 / 2, 2 / 3)
"""Those that free cubic and quadratic terms from aliasing."""


def with_dealiasing(best: Candidate, terms: list[Expression], developer: Developer) -> Candidate:
    disc = best.discretisation
    if disc.bounded or disc.band or best.data.masked:
        return best

    def cut(old: Candidate, edge: float) -> Candidate:
        return old.moved(replace(old.discretisation, band=Band(edge, before=True)))

    rough = {edge: cut(best, edge) for edge in EDGES}
    edge = min(rough, key=lambda edge: rough[edge].unexplained)
    if not rough[edge].beats(best, margin=1.1):
        return best
    # Solvers differ by a mode in how they round the edge, which shows once the rest is tuned.
    tuned, mode = developer.refine(rough[edge], terms), 2 / max(disc.grid.shape)
    best = best_of([tuned, cut(tuned, edge - mode), cut(tuned, edge + mode)])
    return best if best is tuned else developer.refine(best, terms)
