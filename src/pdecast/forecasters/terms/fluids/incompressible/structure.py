"""Which fields make vectors without divergence, and which merely follow from those."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import permutations, product
from typing import Any, Literal, NamedTuple

import numpy as np
from jaxtyping import Float

from pdecast.forecasters.terms.discretisation.band import Band
from pdecast.forecasters.terms.discretisation.stencils import bounded_axes
from pdecast.forecasters.terms.fluids.frames import (
    Components,
    physical_fields,
    rescaled,
    with_hidden,
)
from pdecast.forecasters.terms.fluids.incompressible.space import Box, Cells
from pdecast.forecasters.terms.fluids.incompressible.walls import (
    Conditions,
    Walls,
    find_conditions,
    find_walls,
    walls_of,
)
from pdecast.forecasters.terms.fluids.weak import Waves, misfit
from pdecast.forecasters.terms.frames import NormalisedFrames, Series, resample
from pdecast.trajectories.grid import Grid

type Kind = Literal["curl", "stream", "pressure"]
type Guess = tuple[Components, Kind]
"""Stored fields, and what they might be of a vector that is not stored."""

KINDS: tuple[Kind, ...] = ("curl", "stream")
MOST_DIVERGENCE = 0.2
"""As a share of its parts. Unrelated fields have about one."""
CURL = {2: [(0, 1)], 3: [(1, 2), (2, 0), (0, 1)]}
"""For each component of a curl, the (a, b) of ∂u_b/∂a − ∂u_a/∂b."""


@dataclass(frozen=True, eq=False)
class Diagnostic:
    """A stored field with no equation of its own: `factor` times a function of a vector."""

    kind: Kind
    vector: Components
    factor: float
    component: int = 0
    """Of a curl in three dimensions."""
    energies: tuple[float, ...] = ()
    """A pressure may hold these multiples of each vector's square, as a total pressure does."""
    offset: Float[np.ndarray, "*space"] | float = 0.0
    anchor: int | None = None
    """The flat index of the cell whose pressure is held. By default the mean is."""

    def regridded(self, old: Grid, new: Grid) -> "Diagnostic":
        offset, anchor = self.offset, self.anchor
        if isinstance(offset, np.ndarray):
            offset = resample(offset, old.axes, new.axes)
        if anchor is not None:
            cells = zip(np.unravel_index(anchor, old.shape), old.axes, new.axes, strict=True)
            nearest = [
                np.abs(after.points - before.points[i]).argmin() for i, before, after in cells
            ]
            anchor = int(np.ravel_multi_index(nearest, new.shape))
        return replace(self, offset=offset, anchor=anchor)


@dataclass(frozen=True, eq=False)
class Structure:
    vectors: tuple[Components, ...] = ()
    diagnostics: dict[int, Diagnostic] = field(default_factory=dict)
    walls: Walls = field(default_factory=dict)
    conditions: dict[int, Conditions] = field(default_factory=dict)
    """For each field that has an equation."""
    band: Band | None = None
    """The modes to which the frames' solver kept. The frames follow that truncation."""

    def modes(self, grid: Grid, refinement: float = 1) -> list[int]:
        """Along each axis."""
        if self.band:
            return [2 * int(self.band.edge * cells / 2) + 1 for cells in grid.shape]
        return [round(refinement * cells) for cells in grid.shape]

    @property
    def scalars(self) -> list[int]:
        return [f for f in self.conditions if not any(f in vector for vector in self.vectors)]

    @property
    def groups(self) -> list[Components]:
        """The fields of each vector and of each scalar."""
        return [*self.vectors, *((scalar,) for scalar in self.scalars)]

    def sources_of(self, vector: Components) -> list[int]:
        """The stored fields that a hidden vector is made from."""
        own = [f for f, each in self.diagnostics.items() if each.vector == vector]
        return own[: len(CURL[len(vector)])]


class Reading(NamedTuple):
    """One way to take the frames as a flow."""

    data: NormalisedFrames
    structure: Structure


def with_stored_vectors(data: NormalisedFrames) -> Reading | None:
    """None if no fields make a vector without divergence."""
    slopes, vectors, diagnostics = _Slopes(data), list[Components](), dict[int, Diagnostic]()
    for vector in sorted(slopes.solenoidal, key=slopes.divergence):
        if not any(f in other for f, other in product(vector, vectors)):
            vectors.append(vector)
    if not vectors:
        return None
    data = rescaled(data, vectors)
    slopes = _Slopes(data)
    # Of a vector and its curl, the vector is the smoother.
    for vector in sorted(vectors, key=slopes.roughness):
        if vector in vectors:
            diagnostics |= slopes.following(vector, taken={*vector, *diagnostics})
            vectors = [each for each in vectors if diagnostics.keys().isdisjoint(each)]
    walls = find_walls(data, vectors[0])
    return _completed(data, Structure(tuple(vectors), diagnostics, walls))


def further_guesses(reading: Reading) -> list[Guess]:
    """Each way to take stored fields as the curl, or the stream function, of one more vector."""
    data, old = reading
    if len(data.grid.axes) == 2:
        return [((f,), kind) for f in old.scalars for kind in KINDS]
    return [(each, "curl") for each in old.vectors if each[0] in data.moving and not old.walls]


def with_hidden_vector(reading: Reading, guesses: Sequence[Guess]) -> Iterator[Reading]:
    """For each guess, and each place where the walls might be."""
    data, old = reading
    for (sources, kind), walls in product(guesses, _possible_walls(reading)):
        box = Box(data.grid, walls, data.grid.shape)
        values = uncurled(box, physical_fields(data, sources), kind)
        completed, vector = with_hidden(
            data, "B" if old.vectors and kind == "stream" else "V", values
        )
        diagnostics = old.diagnostics | {
            f: Diagnostic(kind, vector, completed.scale[-1] / data.scale[f], index)
            for index, f in enumerate(sources)
        }
        vectors = (*(each for each in old.vectors if each != sources), vector)
        taken = {*diagnostics, *(f for each in vectors for f in each)}
        diagnostics |= _Slopes(completed).following(vector, taken)
        yield _completed(completed, Structure(vectors, diagnostics, walls))


def uncurled(box: Box, stored: Series, kind: Kind) -> Series:
    """The vector whose curl or stream function is `stored`."""
    if box.rank == 3:
        return -np.stack(curl(box, box.inverse_laplacian(stored).swapaxes(0, 1)), axis=1)
    stream = stored[:, 0] if kind == "stream" else box.inverse_laplacian(stored[:, 0])
    vector = np.stack([-box.derivative(stream, 1), box.derivative(stream, 0)], axis=1)
    if kind == "curl" and len(box.walls) == 1:
        # A curl says nothing of the flux through a channel, but walls without slip do.
        (axis,) = box.walls
        along = np.moveaxis(vector[:, 1 - axis], 1 + axis, 1)
        if np.std(along[:, [0, -1]], axis=-1).mean() < 0.3 * np.std(along, axis=-1).mean():
            along -= along[:, [0, -1]].mean(axis=(1, 2), keepdims=True)
    return vector


def curl(box: Box, vector: Any) -> list[Cells]:
    return [box.derivative(vector[b], a) - box.derivative(vector[a], b) for a, b in CURL[box.rank]]


def _possible_walls(reading: Reading) -> list[Walls]:
    """Without a velocity, the frames hardly show whether the walls are on the end points."""
    data, structure = reading
    if structure.vectors or not bounded_axes(data.grid):
        return [structure.walls]
    beyond, on_ends = (walls_of(data.grid, each) for each in (False, True))
    return [beyond] if beyond == on_ends else [beyond, on_ends]


def _completed(data: NormalisedFrames, structure: Structure) -> Reading:
    taken = {*structure.diagnostics, *(f for vector in structure.vectors for f in vector)}
    groups = [*structure.vectors, *((f,) for f in data.moving.tolist() if f not in taken)]
    conditions = {
        f: condition
        for group in groups
        for f, condition in zip(group, find_conditions(data, structure.walls, group), strict=True)
    }
    band = Band.find(replace(data, moving=np.array(list(conditions))))
    return Reading(data, replace(structure, conditions=conditions, band=band))


class _Slopes:
    """Derivatives in weak form of how the fields changed, which no steady offset disturbs."""

    def __init__(self, data: NormalisedFrames) -> None:
        self.data, self.axes, waves = data, range(len(data.grid.axes)), Waves(data)
        change = data.values[[-2, 0]]
        change -= data.values[-1]
        change = change.swapaxes(0, 1)
        self.value, self.first = waves(change), [waves(change, (axis,)) for axis in self.axes]
        self.laplacian = np.sum([waves(change, (axis, axis)) for axis in self.axes], axis=0)

    @property
    def solenoidal(self) -> list[Components]:
        vectors = permutations(self.data.moving.tolist(), len(self.axes))
        return [vector for vector in vectors if self.divergence(vector) < MOST_DIVERGENCE]

    def divergence(self, vector: Components) -> float:
        parts = np.array([self.data.scale[f] * self.first[a][f] for a, f in enumerate(vector)])
        # Fields that do not vary along their own axes would pass for any vector.
        floor = 1e-6 * np.linalg.norm(
            [self.data.scale[f] * d[f] for d in self.first for f in vector]
        )
        return float((np.linalg.norm(parts.sum(axis=0)) + floor) / (np.linalg.norm(parts) + 1e-300))

    def roughness(self, vector: Components) -> float:
        own = list(vector)
        return float(np.linalg.norm(self.laplacian[own]) / np.linalg.norm(self.value[own]))

    def following(self, vector: Components, taken: set[int]) -> dict[int, Diagnostic]:
        """The fields that are the vector's curl or stream function."""
        # One that comes merely close does better with an equation of its own.
        tolerance = np.clip(10 * self.divergence(vector), 1e-2, MOST_DIVERGENCE)
        pairs, found = CURL[len(vector)], {}
        curls = [self.first[a][vector[b]] - self.first[b][vector[a]] for a, b in pairs]
        kinds: Sequence[tuple[Kind, Any]] = [("curl", self.value), ("stream", self.laplacian)]
        for f in sorted(set(self.data.moving.tolist()) - taken):
            for (kind, tested), (index, each) in product(
                kinds[: 4 - len(vector)], enumerate(curls)
            ):
                left, (factor,) = misfit(each[None], tested[f])
                if left < tolerance and f not in found:
                    found[f] = Diagnostic(kind, vector, float(factor), index)
        return found
