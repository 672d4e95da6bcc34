"""From a start as a user has it to a context in the box of an equation."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import xarray as xr
from jaxtyping import Float

from pdecast.api.opening import Data, checked_slice, opened, paths_in
from pdecast.api.preprocess.clock import as_dates
from pdecast.api.preprocess.context import Context, Known
from pdecast.api.preprocess.inputs import prepare_with_inputs
from pdecast.api.preprocess.layout import Alignment, Layout, RealField, Stored, in_ascending_order
from pdecast.errors import PdecastError
from pdecast.forecasters.terms.discretisation.stencils import is_even
from pdecast.sources.readers.choices import Choices, check_size
from pdecast.sources.readers.formats import as_stored, known_format
from pdecast.sources.readers.snapshots import Snapshots
from pdecast.sources.readers.unlabelled import Bare
from pdecast.trajectories.contract import space_dims, time_unit_of
from pdecast.trajectories.grid import Axis, Boundary, Grid

type Points = Float[np.ndarray, " cell"]

NO_TIMES = "time has no coordinates"


@dataclass(frozen=True)
class AxisLabel:
    name: str
    points: tuple[float, ...]
    """As they were stored: they may descend, or repeat a periodic end."""
    boundary: Boundary
    period: float | None = None
    guessed: bool = False
    """Whether the frames could not show that it is periodic."""

    def like(self, count: int, on_faces: bool) -> Points:
        """So many points in the same box. `on_faces` says that walls lie half a cell out."""
        stored = np.array(self.points)
        if count == len(stored):
            return stored
        if not is_even(Axis(self.name, np.sort(stored), "wall")):
            raise PdecastError(
                f"the start has {count} points along {self.name} and no coordinates, while the "
                f"equation has {len(stored)} uneven ones; give it coordinates"
            )
        step, cells = (stored[-1] - stored[0]) / (len(stored) - 1), np.arange(count)
        if self.period and np.ptp(stored) < self.period - abs(step) / 2:
            on_faces = abs(abs(stored[0] / step) % 1 - 0.5) < 1e-3
        elif not on_faces:
            return np.linspace(stored[0], stored[-1], count)
        return stored[0] + step * ((cells + on_faces / 2) * len(stored) / count - on_faces / 2)

    def aligned(self, coordinate: xr.DataArray) -> Alignment:
        """The box is the equation's, so it says whether the last point repeats the first."""
        own = in_ascending_order(coordinate)
        points, spacing = own.axis.points, own.axis.spacing
        repeats = bool(self.period and abs(np.ptp(points) - self.period) < spacing / 4)
        cells, stored = len(points) - repeats, np.sort(self.points)
        slack = max(spacing, np.ptp(stored) / (len(stored) - 1))
        fits = np.abs(points[[0, -1]] - stored[[0, -1]]).max() < 1.01 * slack
        if self.period:
            fits = own.even and abs(cells * spacing - self.period) < spacing / 20
        if not fits:
            period = f", evenly and with the period {self.period:g}" if self.period else ""
            raise PdecastError(
                f"the start runs from {points[0]:g} to {points[-1]:g} along {own.axis.name}, but "
                f"the equation's box from {stored[0]:g} to {stored[-1]:g}{period}"
            )
        axis = Axis(own.axis.name, points[:cells], self.boundary)
        return Alignment(axis, own.take[:cells], own.give % cells, "as in the equation")


@dataclass(frozen=True)
class Labels:
    """How the frames of a fit were labelled."""

    axes: tuple[AxisLabel, ...]
    last_time: float = 0.0
    time_units: str = ""

    @classmethod
    def of(cls, context: Context) -> Self:
        axes = []
        for axis, each in zip(
            cls.assumed(context.grid).axes, context.layout.alignments, strict=True
        ):
            stored = context.trajectory[axis.name].values.astype(float).tolist()
            axes.append(replace(axis, points=tuple(stored), guessed=each.guessed))
        units = context.trajectory["time"].attrs.get("units", "")
        return cls(tuple(axes), float(context.clock.at(np.zeros(1, int))[0]), units)

    @classmethod
    def assumed(cls, grid: Grid) -> Self:
        periods = (len(a.points) * a.spacing if a.periodic else None for a in grid.axes)
        pairs = zip(grid.axes, periods, strict=True)
        return cls(tuple(AxisLabel(a.name, (*a.points.tolist(),), a.boundary, p) for a, p in pairs))


@dataclass(frozen=True)
class Starts:
    """Reads starts for one equation."""

    grid: Grid
    """The equation's, with those static and given fields that it needs."""
    labels: Labels
    on_faces: frozenset[str]
    """The axes whose walls lie half a cell outside the end points."""
    origin: float
    """The time of a start that states none."""

    def context(
        self,
        start: Data,
        steps: int,
        frames: slice | None = None,
        every: int = 1,
        trajectory: int | None = None,
        join: Any = None,
        **reading: Any,
    ) -> Context:
        reading["given"] = list(self.grid.given)
        choices = Choices.parse(**reading)
        dataset = self._in_its_box(self._with_its_fields(self._opened(start, choices, join)))
        dataset, notes = self._in_its_time(dataset), dataset.attrs["assumed"]
        interval, times = choices.dt or self.grid.interval, dataset["time"].values.astype(float)
        if any(NO_TIMES in note for note in notes):
            times = self.origin + interval * np.arange(1 - len(times), 1)
            dataset = dataset.assign_coords(time=times)
        elif (steps_taken := np.diff(times)[np.diff(times) > 0]).size:
            interval = float(np.median(steps_taken))
        dataset.attrs["assumed"] = [note for note in notes if "has no coordinates" not in note]
        known, given = Known(self._layout, every * interval), list(self.grid.given)
        picked = (checked_slice(frames), every, trajectory, given, steps)
        return prepare_with_inputs(dataset, *picked, known=known)

    def _opened(self, start: Data, choices: Choices, join: Any) -> xr.Dataset:
        """As `pdecast.open`, which takes no lone frame."""
        paths, is_told = paths_in(start), choices.axes or choices.shape
        if is_told or choices.time_axis is not None:
            return opened(start, choices, join)
        if paths is not None:
            if len(paths) > 1 or not paths[0].is_file() or paths[0].suffix == ".pvd":
                return opened(start, choices, join)
            stored = as_stored(paths[0], kind := known_format(paths[0]), choices)
            arrays = list(
                (stored.arrays if isinstance(stored, Bare) else stored.variables).values()
            )
            if isinstance(stored, Bare) and len(arrays) == 1 and self._dims(arrays[0].shape):
                check_size("the start", arrays[0].size, "save fewer frames")
                return self._opened(arrays[0].values, choices, join)
            rank = max((sum(n > 1 for n in each.shape) for each in arrays), default=0)
            if rank > len(self.labels.axes) or any("time" in each.dims for each in arrays):
                return opened(start, choices, join)
            return Snapshots(2, frozenset(), choices).as_run(stored, paths[0], kind)
        if isinstance(start, xr.DataArray):
            start = start.to_dataset(name="u" if start.name is None else start.name)
        if not isinstance(start, xr.Dataset):
            start = self._as_dataset(start)
        return opened(self._with_time(start), choices, join)

    def _with_time(self, start: xr.Dataset) -> xr.Dataset:
        """With a time axis, if it has only those of space. A lone time becomes its coordinate."""
        if "time" not in start.dims and start.sizes.get("trajectory") == 1:
            start = start.squeeze("trajectory", drop=True)
        if any(each.ndim > len(self.labels.axes) for each in start.data_vars.values()):
            return start
        name = "t" if "t" in start.coords else "time"
        return start.set_coords(self.grid.static.keys() & start.data_vars.keys()).expand_dims(name)

    def _as_dataset(self, start: Any) -> xr.Dataset:
        names = [axis.name for axis in self.labels.axes]
        if isinstance(start, Mapping):
            arrays = {str(name): np.asarray(each) for name, each in start.items()}
            coords = {k: arrays.pop(k) for k in (*names, "t", "time") if k in arrays}
            dims = ["t" if "t" in coords else "time", *names]
            if odd := [k for k, each in arrays.items() if each.ndim - len(names) not in (0, 1)]:
                raise PdecastError(f"{odd[0]} must be over {', '.join(names)}, and perhaps time")
            return xr.Dataset({k: (dims[-each.ndim :], each) for k, each in arrays.items()}, coords)
        array = np.ma.filled(np.ma.asarray(start) * 1.0, np.nan)
        stems = self._stems(np.iscomplexobj(array))
        if not (leading := self._dims(array.shape, len(stems))):
            raise PdecastError(
                f"the start has the shape {array.shape}, but the equation takes "
                f"({'time, ' + ('field, ' if len(stems) > 1 else '')}{', '.join(names)}), with or "
                f"without time, for {', '.join(stems)}"
            )
        labelled = xr.DataArray(array, dims=leading)
        if "field" not in leading:
            return labelled.to_dataset(name=stems[0])
        return labelled.assign_coords(field=stems).to_dataset("field")

    def _stems(self, is_complex: bool) -> list[str]:
        names = self.grid.fields
        if not is_complex:
            return list(names)
        return list(dict.fromkeys(n.removesuffix("_real").removesuffix("_imag") for n in names))

    def _dims(self, shape: tuple[int, ...], fields: int | None = None) -> list[str] | None:
        """Those of a bare array, if its shape allows any."""
        names = [axis.name for axis in self.labels.axes]
        extra, fields = len(shape) - len(names), fields or len(self.grid.fields)
        if fields == 1 and extra in (0, 1):
            return ["time"][:extra] + names
        if extra in (1, 2) and shape[extra - 1] == fields:
            return ["time", "field"][-extra:] + names
        return None

    def _with_its_fields(self, dataset: xr.Dataset) -> xr.Dataset:
        """Only those of the equation. If it has one and so has the start, any name will do."""
        for name in self.grid.static.keys() & dataset.data_vars.keys():
            dataset = dataset.assign_coords({name: dataset[name].isel(time=-1, drop=True)})
        wanted = [part.field for part in self._parts(dataset, self.grid.fields)]
        for name in self.grid.given.keys() - dataset.data_vars.keys():
            raise PdecastError(f"the equation needs {name} as a given field, at all its times")
        return dataset[list(dict.fromkeys([*wanted, *self.grid.given]))]

    def _parts(self, dataset: xr.Dataset, names: tuple[str, ...]) -> list[RealField]:
        stored = [str(name) for name in dataset.data_vars if name not in self.grid.given]
        stems, parts = self._stems(is_complex=True), []
        for name in names:
            stem = name.removesuffix("_real").removesuffix("_imag")
            stem = stored[0] if len(stored) == len(stems) == 1 and name not in stored else stem
            if name in dataset.data_vars or (len(names) == 1 == len(stored)):
                own = name if name in stored else stem
                parts.append(RealField(own, own))
            elif stem in stored:
                suffix = name[name.rindex("_") :]
                parts.append(RealField(stem + suffix, stem, imaginary=suffix == "_imag"))
            else:
                raise PdecastError(
                    f"the equation needs the field {name}, but the start has {', '.join(stored)}"
                )
        return parts

    def _in_its_box(self, dataset: xr.Dataset) -> xr.Dataset:
        """With axes in the equation's order. One that has no coordinates spans its box."""
        names, dims = [axis.name for axis in self.labels.axes], list(space_dims(dataset))
        if len(dims) != len(names):
            raise PdecastError(
                f"the equation is over {', '.join(names)}, but the start over {', '.join(dims)}"
            )
        if dims != names and set(dims) == set(names):
            dataset, dims = dataset.transpose("trajectory", "time", *names), names
        for dim, axis in zip(dims, self.labels.axes, strict=True):
            if any(
                note.startswith(f"{dim} has no coordinates") for note in dataset.attrs["assumed"]
            ):
                points = axis.like(dataset.sizes[dim], axis.name in self.on_faces)
                dataset = dataset.assign_coords({dim: points})
        return dataset

    def _in_its_time(self, dataset: xr.Dataset) -> xr.Dataset:
        """Dates are counted as the fit's were. Other units must be the same already."""
        time, units = dataset["time"].variable, self.labels.time_units
        dates = as_dates(time.values, time.attrs) if " since " in units else None
        if dates is not None and time.attrs["units"] != units:
            import cftime

            time = time.copy(data=cftime.date2num(dates, units, dates[0].calendar).astype(float))
            time.attrs["units"] = units
            return dataset.assign_coords(time=time)
        if len(both := {time_unit_of(dataset), self.grid.time_unit} - {""}) > 1:
            named = " and ".join(sorted(both))
            raise PdecastError(f"the start and the equation count time differently: in {named}")
        return dataset

    def _layout(self, dataset: xr.Dataset, stored: Stored) -> Layout:
        given = (RealField(name, name) for name in self.grid.given)
        pairs = zip(self.labels.axes, space_dims(dataset), strict=True)
        alignments = tuple(axis.aligned(dataset[dim]) for axis, dim in pairs)
        return Layout((*self._parts(dataset, self.grid.fields), *given), alignments)
