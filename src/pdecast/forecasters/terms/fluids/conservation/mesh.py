"""Fine cells with ghosts around them, held flat so that a neighbour is one slice away."""

from collections.abc import Collection, Sequence
from math import prod

import numpy as np
from jaxtyping import Float

from pdecast.forecasters.terms.fluids.conservation.continuity import End
from pdecast.forecasters.terms.fluids.conservation.kernels import Flat, weno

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
        self.strides = [prod(self._padded[axis + 1 :]) for axis in range(len(shape))]
        self._inner = (slice(None), *[slice(GHOSTS, -GHOSTS)] * len(shape))
        self._walls, self._momentum, self._periodic = walls, momentum, periodic

    def flat(self, cells: Cells, dtype: type = np.float64, reflected: bool = True) -> Flat:
        padded: np.ndarray = np.zeros((len(cells), *self._padded), dtype)
        padded[self._inner] = cells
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
        return padded.reshape(len(cells), prod(self._padded))

    def cells(self, flat: Flat) -> Cells:
        return flat.reshape(-1, *self._padded)[self._inner]

    def outflow(self, fluxes: Flat, axis: int) -> Cells:
        """From the flux through the face above each cell."""
        below = list(self._inner)
        below[1 + axis] = slice(GHOSTS - 1, -GHOSTS - 1)
        return self.cells(fluxes) - fluxes.reshape(-1, *self._padded)[tuple(below)]

    def refined(self, cells: Cells, factor: int, reflected: bool = True) -> Cells:
        """Split each cell, keeping its mean, along the parabolas through its WENO faces."""
        edges, mesh = np.linspace(0, 1, factor + 1), self
        to_low, to_high = (
            factor * np.diff(each * (1 - edges) * edges) for each in (1 - edges, -edges)
        )
        for axis in range(len(self.shape)):
            low, high = map(
                mesh.cells, weno(mesh.flat(cells, reflected=reflected), mesh.strides[axis])
            )
            parts = [
                cells + a * (low - cells) + b * (high - cells)
                for a, b in zip(to_low, to_high, strict=True)
            ]
            shape = [count * factor ** (index == axis) for index, count in enumerate(mesh.shape)]
            cells = np.stack(parts, axis=2 + axis).reshape(len(cells), *shape)
            mesh = Mesh(shape, self._periodic, self._walls, self._momentum)
        return cells


def blocks(cells: Cells, factor: int) -> Float[np.ndarray, "..."]:
    """Over (field, *within a coarse cell, *coarse space)."""
    rank = cells.ndim - 1
    split = cells.reshape(
        len(cells), *(n for count in cells.shape[1:] for n in (count // factor, factor))
    )
    return split.transpose(0, *range(2, 2 * rank + 1, 2), *range(1, 2 * rank, 2))
