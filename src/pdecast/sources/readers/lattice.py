"""Points that are listed one by one, such as a long table's rows, put onto their grid."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from jaxtyping import Int, Shaped

from pdecast.sources.readers.choices import check_size
from pdecast.sources.readers.coordinates import not_a_box

# Masked cells may be left out of the list. Scattered points fill far less of their grid.
LEAST_FILLED = 0.2


@dataclass(frozen=True)
class Lattice:
    axes: dict[str, np.ndarray]
    places: Int[np.ndarray, " point"]
    """Of each point in the flattened grid."""

    @classmethod
    def of(cls, positions: Mapping[str, Shaped[np.ndarray, " point"]]) -> Self:
        found = {name: levels(values) for name, values in positions.items()}
        shape = [len(points) for points, _ in found.values()]
        indices = [index for _, index in found.values()]
        if len(indices[0]) < LEAST_FILLED * math.prod(shape):
            raise not_a_box(f"{' and '.join(found)} list scattered points")
        check_size("the grid", math.prod(shape), "save a coarser copy")
        axes = {name: points for name, (points, _) in found.items()}
        return cls(axes, np.ravel_multi_index(indices, shape))

    def gridded(self, values: Shaped[np.ndarray, "point *more"]) -> np.ndarray:
        """Over (*axes, *more), with NaN where no point is listed."""
        shape, more = tuple(map(len, self.axes.values())), values.shape[1:]
        grid = np.full((math.prod(shape), *more), np.nan, np.result_type(values, np.float32))
        grid[self.places] = values
        return grid.reshape(*shape, *more)


def levels(values: Shaped[np.ndarray, " point"]) -> tuple[np.ndarray, Int[np.ndarray, " point"]]:
    """The distinct values in order, and which one each is. Round-off makes no new one."""
    distinct, index = np.unique(values, return_inverse=True)
    if distinct.dtype.kind != "f" or len(distinct) < 2:
        return distinct, index
    steps = np.diff(distinct)
    rounding = 8 * np.spacing(np.abs(distinct).max())
    is_new = np.append(True, steps > min(max(rounding, 1e-6 * steps.max()), steps.max() / 100))
    return distinct[is_new], (np.cumsum(is_new) - 1)[index]
