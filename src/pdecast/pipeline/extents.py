"""How large each data set will be, as far as its recipe or PDEBench's catalogue says."""

import math
from dataclasses import dataclass
from pkgutil import resolve_name

import numpy as np
import xarray as xr

from pdecast.pipeline.data_plan import DataPlan
from pdecast.pipeline.recipes import Downloaded, Simulated
from pdecast.sources.download.catalogue import File
from pdecast.sources.simulate.equations import EQUATIONS
from pdecast.trajectories.contract import grid_of
from pdecast.trajectories.grid import Axis, Grid

# What is assumed of a user's files until they are assembled.
USUAL_SHAPE, USUAL_FRAMES, USUAL_FIELDS = (128, 128), 200, 4


@dataclass(frozen=True)
class Extent:
    trajectories: int
    frames: int
    fields: int
    shape: tuple[int, ...]
    periodic: tuple[bool, ...]

    @classmethod
    def of(cls, dataset: xr.Dataset) -> "Extent":
        grid, sizes = grid_of(dataset), dataset.sizes
        return cls(sizes["trajectory"], sizes["time"], len(grid.fields), grid.shape, grid.periodic)

    def grid(self, dataset: str) -> Grid:
        """One like the data set's, in units of cells and frames."""
        axes = tuple(
            Axis(name, np.arange(cells, dtype=float), "periodic" if wraps else "wall")
            for name, cells, wraps in zip("xyz", self.shape, self.periodic, strict=False)
        )
        return Grid(axes, 1.0, tuple(f"u{n}" for n in range(self.fields)), dataset)

    @property
    def cells(self) -> int:
        return math.prod(self.shape)

    @property
    def held_out(self) -> int:
        """The trajectories of the validation or the test split."""
        return math.ceil(self.trajectories / 10)


def extent_of(name: str, data: DataPlan) -> Extent:
    """From the plan alone, so that it is the same before and after the data set is made."""
    recipe = data.study.datasets[name]
    if not isinstance(recipe, Simulated | Downloaded):
        paths, shape = len(data.stores[name].places["paths"]), recipe.grid or USUAL_SHAPE
        frames = recipe.frames or USUAL_FRAMES
        return Extent(paths, frames, USUAL_FIELDS, shape, (False,) * len(shape))
    if isinstance(recipe, Simulated):
        trajectories, frames = recipe.trajectories, recipe.frames
    else:
        files = [File(**job.places["file"]).layout for job in data.downloads[name].values()]
        trajectories = sum(_at_most(each.trajectories, recipe.trajectories) for each in files)
        frames = _at_most(min(each.frames for each in files), recipe.frames)
    equation = resolve_name(EQUATIONS[name])
    periodic = (equation.boundary == "periodic",) * len(recipe.grid)
    return Extent(trajectories, frames, len(equation.fields), recipe.grid, periodic)


def _at_most(count: int, limit: int | None) -> int:
    return min(count, limit or count)
