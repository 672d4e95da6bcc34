"""Terms that hold a spatial mean: |∇u|² − mean(|∇u|²), u³ − mean(u³), u mean(u²)."""

from collections.abc import Iterator
from itertools import product

from pdecast.forecasters.terms.expression import Expression, Mean
from pdecast.forecasters.terms.library.base import Library, Variables, total


class SpatialMeans(Library):
    most_left = 0.5  # A constant stands in for a mean well enough to come this close.

    def terms(self, of: Variables) -> Iterator[Expression]:
        if not of.few or not of.axes:
            return
        slopes = [total(u.d(axis) ** 2 for axis in of.axes) for u in of.fields]
        # Means are few numbers and much alike. Offered with their terms, they are not confused.
        for term in (*of.fields, *of.monomials(3), *slopes):
            yield from (Mean(term), term - Mean(term))
        for u, v in product(of.fields, repeat=2):
            yield from (u * Mean(v), u * Mean(v**2))
        for u, slope in zip(of.fields, slopes, strict=True):
            yield total(Mean(slope) * u.d(axis, axis) for axis in of.axes)
