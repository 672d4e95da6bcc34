"""A flow's fields as modes, and its terms tested against those modes."""

from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from operator import add
from typing import Any, NamedTuple

import numpy as np

from pdecast.forecasters.terms.expression import (
    Derivative,
    Expression,
    Field,
    InverseLaplacian,
    Sum,
    Values,
)
from pdecast.forecasters.terms.fluids.equation import Frame, State
from pdecast.forecasters.terms.fluids.incompressible.library import Summand, in_flux_form
from pdecast.forecasters.terms.fluids.incompressible.space import Box, Leray, Modes, Space
from pdecast.forecasters.terms.fluids.incompressible.structure import Structure
from pdecast.trajectories.grid import Grid

type FlowState = dict[int, Modes]
"""The modes of each field that has an equation."""


class Galerkin:
    def __init__(
        self, structure: Structure, grid: Grid, modes: Sequence[int], paddings: Sequence[float] = ()
    ) -> None:
        self.box = box = Box(grid, structure.walls, modes, paddings)
        self.is_masked = bool(box.walls or (structure.band and structure.band.round))
        """Whether any modes are not free."""
        if structure.band and structure.band.round:
            cells = [axis.spacing / np.pi for axis in grid.axes]
            squares = [-box.plain.symbol((a, a)) * cell**2 for a, cell in enumerate(cells)]
            box.plain.free = np.sum(squares, axis=0) < structure.band.edge**2
        across = {f: axis for vector in structure.vectors for axis, f in enumerate(vector)}
        self.spaces = {
            field: Space(box, conditions, across.get(field)) if box.walls else box.plain
            for field, conditions in structure.conditions.items()
        }
        self.projections = {
            vector: Leray(box, [self.spaces[f] for f in vector]) for vector in structure.vectors
        }

    def state(self, frame: Frame, homogeneous: bool = False) -> FlowState:
        spaces = self.spaces.items()
        return self.projected({f: space.from_cells(frame[f], homogeneous) for f, space in spaces})

    def projected(self, state: FlowState) -> FlowState:
        """With no divergence in the vectors that it has."""
        state = dict(state)
        for vector, leray in self.projections.items():
            if vector[0] in state:
                state |= zip(vector, leray([state[f] for f in vector]), strict=True)
        return state

    def by_field(self, state: State) -> FlowState:
        return dict(zip(self.spaces, state, strict=True))

    def stacked(self, state: FlowState) -> State:
        return np.stack([state[field] for field in self.spaces])


class History(NamedTuple):
    """The states of some frames."""

    galerkin: Galerkin
    states: list[FlowState]

    @classmethod
    def of(cls, galerkin: Galerkin, frames: Iterable[Frame]) -> "History":
        return cls(galerkin, [galerkin.state(frame) for frame in frames])


class AtQuadrature(Values):
    """Expressions on the quadrature points, where products are free of aliasing."""

    def __init__(self, galerkin: Galerkin, state: FlowState) -> None:
        self.box, self.spaces, self.state = galerkin.box, galerkin.spaces, state
        self._is_masked = galerkin.is_masked
        super().__init__(_OnDemand(self.spaces, state), self.box.coordinates, self.box.static)
        self._transforms: dict[tuple[Space, Expression], Modes] = {}

    def cells(self, expression: Expression) -> np.ndarray:
        return np.broadcast_to(self(expression), self.box.shape)

    def derivative(self, node: Derivative) -> Any:
        if isinstance(u := node.argument, Field):
            return self.spaces[u.index].to_points(self.state[u.index], node.axes)
        return self.box.plain.to_points(self._transformed(self.box.plain, u), node.axes)

    def inverse_laplacian(self, node: Derivative) -> Any:
        return self.box.plain.to_points(self.tested(node, next(iter(self.spaces))))

    def rates(self, summands: Iterable[Summand], fields: Iterable[int]) -> FlowState:
        """Not yet projected."""
        rates = {field: np.zeros_like(self.state[field]) for field in fields}
        for weight, field, term in summands:
            rates[field] += weight * self.tested(term, field)
        if self._is_masked:
            return {field: rate * self.spaces[field].free for field, rate in rates.items()}
        return rates

    def tested(self, term: Expression, field: int) -> Modes:
        """The term in the modes of that field."""
        space, term = self.spaces[field], in_flux_form(term)
        if isinstance(term, Sum):
            parts = ((weight, self.tested(part, field)) for weight, part in term.parts)
            return reduce(add, (part if weight == 1 else weight * part for weight, part in parts))

        u, axes = (term.argument, term.axes) if isinstance(term, Derivative) else (term, ())
        if isinstance(u, Field) and self.spaces[u.index] is space and space.is_diagonal(axes):
            modes = space.differentiated(self.state[u.index], axes)
        elif self.box.walls.keys() & axes:
            modes = space.tested(self.cells(u), axes)
        else:
            modes = space.along_periodic(self._transformed(space, u), axes)
        return modes * space.inverse_laplacian if isinstance(term, InverseLaplacian) else modes

    def _transformed(self, space: Space, term: Expression) -> Modes:
        if (space, term) not in self._transforms:
            self._transforms[space, term] = space.tested(self.cells(term))
        return self._transforms[space, term]


class _OnDemand(dict[int, np.ndarray]):
    def __init__(self, spaces: Mapping[int, Space], state: FlowState) -> None:
        self._spaces, self._state = spaces, state

    def __missing__(self, field: int) -> np.ndarray:
        return self.setdefault(field, self._spaces[field].to_points(self._state[field]))
