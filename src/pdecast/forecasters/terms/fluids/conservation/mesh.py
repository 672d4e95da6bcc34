"""Fine cells with ghosts around them, held flat so that a neighbour is one stride away."""

from collections.abc import Collection, Sequence
from functools import cache
from math import prod

import numpy as np
from jaxtyping import Float

from pdecast.forecasters.terms.fluids.conservation.continuity import End
from pdecast.forecasters.terms.fluids.conservation.faces import Fields, weno
from pdecast.forecasters.terms.fluids.conservation.jit import Flat, Kernel, Stencil

type Cells = Float[np.ndarray, "field *space"]

GHOSTS = 3


class Mesh:
    def __init__(
        self,
        shape: Sequence[int],
        periodic: Sequence[bool],
        walls: Collection[End],
        momentum: Sequence[int],
    ) -> None:
        """At `walls` the `momentum` across them is reflected. Any other end lets waves out."""
        self.shape, self._padded = tuple(shape), [count + 2 * GHOSTS for count in shape]
        self.strides = tuple(prod(self._padded[axis + 1 :]) for axis in range(len(shape)))
        self._inner = (slice(None), *[slice(GHOSTS, -GHOSTS)] * len(shape))
        self._walls, self._momentum, self._periodic = walls, momentum, periodic

    def split(self, factors: Sequence[int]) -> "Mesh":
        shape = [count * factor for count, factor in zip(self.shape, factors, strict=True)]
        return Mesh(shape, self._periodic, self._walls, self._momentum)

    def flat(self, cells: Cells, reflected: bool = True) -> Flat:
        flat = np.zeros((len(cells), prod(self._padded)), cells.dtype)
        self.cells(flat)[...] = cells
        return self.with_ghosts(flat, reflected)

    def cells(self, flat: Flat) -> Cells:
        return flat.reshape(len(flat), *self._padded)[self._inner]

    def with_ghosts(self, flat: Flat, reflected: bool = True) -> Flat:
        """They are filled in place."""
        padded = flat.reshape(len(flat), *self._padded)
        for axis, periodic in enumerate(self._periodic):
            lines = padded.swapaxes(1, 1 + axis)
            for side, inward in enumerate((lines, lines[:, ::-1])):
                if periodic:
                    inward[:, :GHOSTS] = inward[:, -2 * GHOSTS : -GHOSTS]
                elif (axis, side) in self._walls:
                    inward[:, :GHOSTS] = inward[:, 2 * GHOSTS - 1 : GHOSTS - 1 : -1]
                    if reflected:
                        inward[self._momentum[axis], :GHOSTS] *= -1
                else:
                    inward[:, :GHOSTS] = inward[:, GHOSTS : GHOSTS + 1]
        return flat

    def refined(self, cells: Cells, factor: int, reflected: bool = True) -> Cells:
        """Split each cell, keeping its mean, along the parabolas through its WENO faces."""
        mesh, axes = self, range(len(self.shape))
        for axis in axes if factor > 1 else ():
            flat = mesh.flat(cells, reflected)
            # All fields go as one row, since no cell's neighbours lie beyond its ghosts.
            parts = _parts(factor)((mesh.strides[axis],), (), flat.reshape(1, -1))
            split = np.stack([mesh.cells(each.reshape(flat.shape)) for each in parts], 2 + axis)
            mesh = mesh.split([factor if each == axis else 1 for each in axes])
            cells = split.reshape(len(cells), *mesh.shape)
        return cells


@cache
def _parts(factor: int) -> Kernel:
    edges = np.linspace(0, 1, factor + 1)
    weights = [factor * np.diff(each * (1 - edges) * edges) for each in (1 - edges, -edges)]

    def parts(_: Fields, cells: Stencil) -> Fields:
        line = [cells(move)[0] for move in range(-2, 3)]
        mean, low, high = line[2], weno(*line[::-1]), weno(*line)
        return [mean + a * (low - mean) + b * (high - mean) for a, b in zip(*weights, strict=True)]

    return Kernel(parts)


def blocks(cells: Cells, factor: int) -> Float[np.ndarray, "..."]:
    """Over (field, *within a coarse cell, *coarse space)."""
    rank = cells.ndim - 1
    split = cells.reshape(
        len(cells), *(n for count in cells.shape[1:] for n in (count // factor, factor))
    )
    return split.transpose(0, *range(2, 2 * rank + 1, 2), *range(1, 2 * rank, 2))
