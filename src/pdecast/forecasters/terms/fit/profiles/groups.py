"""The groups of carriers that are tried: {1}, {1, a signal}, {u}, {∇u}, {∇²u, ∇u} and so on."""

from collections.abc import Iterator
from typing import NamedTuple

from pdecast.forecasters.terms.expression import ONE, Expression, Field
from pdecast.forecasters.terms.library.base import Variables

MOST_FIELDS = 3
"""With more, only sources are sought."""


class Group(NamedTuple):
    """Carriers are in physical units, so that their profiles are too."""

    carriers: tuple[Expression, ...] = ()
    pulsing: bool = False
    """Whether one more carrier is an unknown signal in time."""

    @property
    def is_source(self) -> bool:
        nodes = (node for carrier in self.carriers for node in (carrier, *carrier.nodes))
        return not any(isinstance(node, Field) for node in nodes)

    @property
    def size(self) -> int:
        return len(self.carriers) + self.pulsing

    def within(self, other: "Group") -> bool:
        return set(self.carriers) <= set(other.carriers) and self.pulsing <= other.pulsing


def groups(of: Variables) -> Iterator[Group]:
    """∇·(v u) is in the span of {u, ∇u}, and ∇·(D∇u) in that of {∇²u, ∇u}."""
    yield from (Group((ONE,)), Group((ONE,), pulsing=True))
    if of.data.noisy or not of.axes or len(of.fields) > MOST_FIELDS:
        return  # In a single cell, noise drowns the derivatives.
    for field in of.fields:
        scale, u = float(of.data.scale[field.index]), of.physical(field)
        slopes = tuple(scale * field.d(axis) for axis in of.axes)
        curvature = scale * of.laplacian(field)
        yield from map(Group, [(u,), slopes, (curvature,), (u, *slopes), (curvature, *slopes)])
        if of.few:
            yield from map(Group, [(u, u**2), (ONE, u), (ONE, *slopes), (ONE, curvature, *slopes)])
    for index in of.discretisation.targets if of.discretisation.hidden else ():
        scale = of.data.scale[of.discretisation.origins[index]] / of.data.grid.interval
        yield Group((float(scale) * Field(index),))
