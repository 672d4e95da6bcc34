"""Several files as one data set: stretches of one run, or runs over the same times.

A file is opened only when its frames are read, or its times cannot be told from its neighbours'.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from itertools import pairwise
from pathlib import Path
from typing import Literal

import numpy as np
import xarray as xr
from jaxtyping import Float

from pdecast.errors import PdecastError
from pdecast.sources.readers.lazy import Index, deferred
from pdecast.sources.readers.numbering import family, times_in_names
from pdecast.sources.readers.static import static_names
from pdecast.trajectories.contract import field_names, space_dims

type Join = Literal["time", "trajectories"]
type Times = Float[np.ndarray, " time"]

# A later file carries on from an earlier one if it starts within so many frames of its end.
NEAR = 1.5
# So many of the last files are always opened. They hold the default context.
LAST = 17
CACHED_VALUES = 2**23


def follow_each_other(times: Sequence[xr.DataArray]) -> bool:
    """Whether some file, going by its time coordinate, seems to carry on from another."""
    if len(times) > 1 and any(time.size == 1 for time in times):
        return True
    if len({time.attrs.get("units") for time in times}) > 1:
        return True
    spans = sorted((time.values.astype(float) for time in times), key=lambda span: span[0])
    for earlier, later in pairwise(spans):
        interval = np.median(np.diff(earlier))
        if earlier[0] + NEAR * interval < later[0] <= earlier[-1] + NEAR * interval:
            return True
    return False


def check_alike(dataset: xr.Dataset, model: xr.Dataset, model_path: object) -> None:
    if sorted(field_names(dataset)) != sorted(field_names(model)):
        raise PdecastError(f"its fields are not those of {model_path}; choose some with --fields")
    shape, wanted = ([each.sizes[dim] for dim in space_dims(each)] for each in (dataset, model))
    if shape != wanted:
        sizes = ["×".join(map(str, each)) for each in (shape, wanted)]
        raise PdecastError(f"its grid is not that of {model_path}: {' against '.join(sizes)}")
    if space_dims(dataset) != space_dims(model) or not all(
        np.allclose(dataset[dim], model[dim], rtol=0, atol=1e-4 * np.ptp(model[dim].values))
        for dim in space_dims(model)
    ):
        raise PdecastError(f"its grid is not that of {model_path}: the coordinates differ")


class Segments:
    """Files in natural order, each of which `open_one` gives as trajectories."""

    def __init__(self, paths: Sequence[Path], open_one: Callable[[Path], xr.Dataset]) -> None:
        self.paths, self.open_one = paths, open_one
        self.model = open_one(paths[0])
        self.named = times_in_names(paths)
        self.known: dict[int, Times] = {}
        self.expected: Sequence[Times] = ()
        # Fields are read one after the other, and each would open the same files again.
        size = sum(field.size for field in self.model.data_vars.values())
        self.is_small = size <= CACHED_VALUES // LAST
        large = LAST + 2 if self.model.sizes["time"] == 1 else 2
        self.open = lru_cache(CACHED_VALUES // size + 2 if self.is_small else large)(self._open)

    def joined(self, join: Join | None, times: Times | None = None) -> xr.Dataset:
        """`times` are those of a list of the files, which count for more than their own."""
        if times is not None:
            return self._in_time(list(times[:, None]), {})
        first, last = self._times(0), self._times(len(self.paths) - 1)
        slack = NEAR * np.median(np.diff(first)) if min(len(first), len(last)) > 1 else 0
        if len(first) == len(last) == 1 and first == last and join != "trajectories":
            return self._by_names()
        self.expected = spans = self._spans()
        together = all(abs(span[0] - first[0]) <= abs(slack) for span in spans)
        if join == "trajectories" or (together and join is None):
            return self._side_by_side(spans)
        if together:
            starts = np.cumsum([0, *map(len, spans)]) * slack / NEAR
            spans = [span + start for span, start in zip(spans, starts, strict=False)]
        return self._in_time(spans, self.model["time"].attrs)

    def _open(self, number: int) -> xr.Dataset:
        path = self.paths[number]
        segment = self.open_one(path) if number else self.model
        try:
            check_alike(segment, self.model, self.paths[0])
            if segment.sizes["trajectory"] != self.model.sizes["trajectory"]:
                raise PdecastError(f"its number of trajectories is not that of {self.paths[0]}")
            self.known[number] = times = _in_units(segment["time"], self.model["time"])
        except PdecastError as error:
            raise PdecastError(f"{path}: {error}") from error
        if self.expected and not self._agree(times, self.expected[number]):
            raise PdecastError(
                f"{path} has other times than its place among the files calls for: "
                f"{len(times)} from {times[0]:g}; leave it out, or name fewer files"
            )
        # Once it is in memory, it keeps no file open.
        return segment.compute() if self.is_small else segment

    def _times(self, number: int) -> Times:
        if number not in self.known:
            self.open(number)
        return self.known[number]

    def _agree(self, times: Times, others: Times) -> bool:
        first, second = (self._times(number).astype(float) for number in (0, 1))
        step = first[1] - first[0] if len(first) > 1 else second[0] - first[0]
        rounding = 2 * np.spacing(np.abs(times).max())
        tolerance = min(1e-3 * abs(step) + rounding, abs(step) / 4)
        return len(times) == len(others) and np.allclose(times, others, rtol=0, atol=tolerance)

    def _spans(self) -> list[Times]:
        """Each file's times. Where the first and the last files keep in step, all are taken to."""
        count = len(self.paths)
        opened = {n: self._times(n) for n in (0, 1, *range(max(2, count - LAST), count))}
        numbers = np.arange(count) if self.named is None else self.named.values
        first, last = opened[0], opened[count - 1]
        shares = (numbers - numbers[0]) / (numbers[-1] - numbers[0])
        guesses = first + shares[:, None] * (float(last[0]) - float(first[0]))
        # The last stretch of a run is often shorter.
        if all(self._agree(times, guesses[n]) for n, times in opened.items() if n < count - 1):
            guesses = guesses.astype(first.dtype if first.dtype.kind == "f" else float)
            return [opened.get(number, guess) for number, guess in enumerate(guesses)]
        return [self._times(number) for number in range(count)]

    def _by_names(self) -> xr.Dataset:
        if (named := self.named) is None:
            if len(set(map(family, self.paths))) == 1:
                raise PdecastError(
                    f"the files state no times, and no one number counts them from {self.paths[0]} "
                    f"to {self.paths[-1]}; name those of one run"
                )
            named = xr.Variable("time", np.arange(len(self.paths), dtype=float))
            note = f"the files state no times, and are taken in order from {self.paths[0].name}"
        else:
            note = "the files state no times, so those in their names are used"
        joined = self._in_time(list(named.values[:, None]), named.attrs)
        notes = [each for each in joined.attrs["assumed"] if "--dt" not in each]
        return joined.assign_attrs(assumed=[*notes, f"{note}; --dt sets the time between frames"])

    def _in_time(self, spans: Sequence[Times], attrs: dict) -> xr.Dataset:
        order = sorted(range(len(spans)), key=lambda number: spans[number][0])
        twins = [pair for pair in pairwise(order) if spans[pair[0]][0] == spans[pair[1]][0]]
        # A restart writes the odd frame again. More than that is another run.
        if twins and (len(spans[twins[0][0]]) > 1 or 4 * len(twins) >= len(spans)):
            names = " and ".join(str(self.paths[number]) for number in twins[0])
            raise PdecastError(f"{names} begin at the same time, unlike others; name one run")
        places = [(number, frame) for number in order for frame in range(len(spans[number]))]
        times = np.concatenate([spans[number] for number in order])
        timeless = self.model.drop_dims("time").assign_coords(time=("time", times, attrs))
        return timeless.assign(self._gathered(field_names(self.model), "time", places))

    def _side_by_side(self, spans: Sequence[Times]) -> xr.Dataset:
        for path, span in zip(self.paths, spans, strict=True):
            if not self._agree(span, spans[0]):
                raise PdecastError(
                    f"{path} has {len(span)} frames up to t = {span[-1]:g}, and {self.paths[0]} "
                    f"{len(spans[0])} up to {spans[0][-1]:g}; name runs with the same times"
                )
        runs = range(self.model.sizes["trajectory"])
        places = [(number, run) for number in range(len(spans)) for run in runs]
        note = (
            "the files cover the same times, and are taken as trajectories; --join says otherwise"
        )
        stems = [path.stem for path in self.paths]
        if all(map(str.isalpha, stems)) and len(set(stems)) == len(stems):
            note += f", and so does --fields {','.join(stems)} if each is a field"
        return xr.Dataset(
            self._gathered(field_names(self.model), "trajectory", places),
            {dim: self.model.variables[dim] for dim in ("time", *space_dims(self.model))}
            | self._gathered(static_names(self.model), "trajectory", places),
            self.model.attrs | {"assumed": [*self.model.attrs["assumed"], note]},
        )

    def _gathered(
        self, names: Sequence[str], dim: str, places: Sequence[tuple[int, int]]
    ) -> dict[str, xr.Variable]:
        """Lazy variables with their entries along `dim` at `places`: a file, and an index in it."""

        def read(name: str, sizes: dict[str, int], dtype: np.dtype, key: Index) -> np.ndarray:
            wanted = dict(zip(sizes, key, strict=True))
            values = np.empty(np.broadcast_to(0, tuple(sizes.values()))[key].shape, dtype)
            before = [each for each in key[: list(sizes).index(dim)] if isinstance(each, slice)]
            for place, entry in np.ndenumerate(np.arange(len(places))[wanted[dim]]):
                number, index = places[int(entry)]
                if name not in (variables := self.open(number).variables):
                    raise PdecastError(f"{self.paths[number]} lacks {name}; use --fields")
                part = variables[name].isel(wanted | {dim: index}, missing_dims="ignore")
                values[*[slice(None)] * len(before), *place] = part.values
            return values

        last, gathered = self.open(len(self.paths) - 1), {}
        for name in names:
            array = self.model.variables[name]
            sizes = {
                "trajectory": 1,
                **{str(d): n for d, n in array.sizes.items()},
                dim: len(places),
            }
            # A first frame of whole numbers must not round the others.
            dtype = np.result_type(array.dtype, last.variables.get(name, array).dtype, np.float32)
            gathered[name] = deferred(sizes, dtype, partial(read, name, sizes, dtype), array.attrs)
        return gathered


def _in_units(time: xr.DataArray, model: xr.DataArray) -> Times:
    """Files often count their times from their own first date."""
    units, wanted = (each.attrs.get("units", "") for each in (time, model))
    if units == wanted:
        return time.values
    import cftime

    calendar = model.attrs.get("calendar", "standard")
    try:
        dates = cftime.num2date(time.values, units, calendar)
        return np.asarray(cftime.date2num(dates, wanted, calendar), float)
    except ValueError:
        raise PdecastError(f"its unit of time is {units!r}, and the first's {wanted!r}") from None
