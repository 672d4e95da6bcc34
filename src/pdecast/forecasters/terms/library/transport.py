"""Nonlinear transport: (uv)_x, u v_x, ∇²(uv), u∇²v, ∇u·∇v, and advection by a vorticity."""

from collections.abc import Iterator
from itertools import product

from pdecast.forecasters.terms.expression import Expression, InverseLaplacian
from pdecast.forecasters.terms.library.base import Library, Variables, total


class Transport(Library):
    stage = "first"

    def terms(self, of: Variables) -> Iterator[Expression]:
        for flux in of.monomials({1: 4, 2: 3}.get(len(of.fields), 2)):
            yield from (flux.d(axis) for axis in of.axes)
            if of.few and of.axes:
                yield of.laplacian(flux)
        for u, v in product(of.multiplied, repeat=2):
            yield from (u * v.d(axis) for axis in of.axes)
            if of.few and of.axes:
                yield total(u * v.d(axis, axis) for axis in of.axes)
                if u.index <= v.index:
                    yield total(u.d(axis) * v.d(axis) for axis in of.axes)
        if of.data.grid.periodic == (True, True) and len(of.axes) == 2 and of.few:
            for vorticity, u in product(of.fields, repeat=2):
                stream = InverseLaplacian(vorticity)
                yield stream.d(0) * u.d(1) - stream.d(1) * u.d(0)
            # On a β-plane the flow carries the planet's vorticity too.
            yield from (InverseLaplacian(w).d(axis) for w in of.fields for axis in of.axes)
