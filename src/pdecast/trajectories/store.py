"""Trajectories on disk, as sharded Zarr."""

from collections.abc import Iterable, Sequence
from itertools import batched, chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
import zarr
from zarr.codecs import Crc32cCodec, ZstdCodec

from pdecast.errors import PdecastError
from pdecast.storage.atomic import atomic
from pdecast.storage.layout import entry_at
from pdecast.trajectories.contract import check_contract, field_names, space_dims, stack_fields
from pdecast.trajectories.damage import check_files, described_arrays, guarded, root_attributes
from pdecast.trajectories.identity import Identities
from pdecast.trajectories.streams import Stream

FORMAT_VERSION = 1
STORE = "trajectories.zarr"
"""Its name inside a cache entry."""

# A training window then lies in one or two chunks, so a disk reads it in as many pieces.
MAX_FRAMES_PER_CHUNK, MAX_CHUNK_BYTES = 32, 16 * 2**20
# A block, which becomes one file per field, is built in memory.
MAX_BLOCK_BYTES = 384 * 2**20
# A file's index is read with every window, so it has to stay short.
MAX_TRAJECTORIES_PER_FILE = 256


def write_streams(path: Path, streams: Iterable[Stream]) -> None:
    """Write a new store in bounded memory, and add the coordinates `start_id` and `content_id`."""
    if path.exists():
        raise PdecastError(f"{path} exists, and a store is never overwritten")
    streams = iter(streams)
    first = next(streams)
    with atomic(path) as draft:
        writer = _Writer(draft, first)
        for block in batched(chain([first], streams), writer.trajectories_per_file):
            writer.append(block)
        writer.finish()


def fill_entry(folder: Path, streams: Iterable[Stream]) -> None:
    """A store is whole if it exists: the last attempt was then stopped just before its manifest."""
    if not (folder / STORE).exists():
        write_streams(folder / STORE, streams)


def open_entry(link: str | Path) -> xr.Dataset:
    """The store of the cache entry that a rule's output leads to."""
    return open_store(entry_at(link) / STORE)


def open_store(path: Path) -> xr.Dataset:
    """Open a store lazily: values are read when they are indexed and used.

    A file that is lost or damaged, now or by the time that it is read, is an error that names it.
    """
    version = root_attributes(path).get("pdecast_format")
    if version is None:
        raise PdecastError(f"{path} is not a pdecast store")
    if version > FORMAT_VERSION:
        raise PdecastError(f"{path} has format {version}; upgrade pdecast to read it")
    arrays = described_arrays(path)
    check_files(arrays)
    dataset = xr.open_zarr(path, consolidated=False, chunks=None)
    del dataset.attrs["pdecast_format"]
    dataset = dataset[dataset.attrs.pop("fields")]
    for coordinate in dataset.coords.values():
        coordinate.variable.load()
    return dataset.assign(
        {n: guarded(dataset[n].variable, arrays[n]) for n in field_names(dataset)}
    )


class _Writer:
    def __init__(self, path: Path, first: Stream) -> None:
        self.path, self.first, self.model = path, first, first.read(slice(0, 1))
        check_contract(self.model)
        self.frame = stack_fields(self.model)[0, 0]
        most = min(MAX_FRAMES_PER_CHUNK, max(1, MAX_CHUNK_BYTES // self.frame.nbytes))
        chunks = -(-first.frames // most)
        # As even as can be, since the last chunk is padded.
        per_chunk = -(-first.frames // chunks)
        chunks_that_fit = max(1, MAX_BLOCK_BYTES // (per_chunk * self.frame.nbytes))
        self.frames_per_file = per_chunk * min(chunks, chunks_that_fit)
        self.trajectories_per_file = min(
            max(1, chunks_that_fit // chunks), MAX_TRAJECTORIES_PER_FILE
        )

        self.times = np.empty(first.frames)
        self.parameters: list[dict[Any, Any]] = []
        self.identities = Identities()
        space, group = self.frame.shape[1:], zarr.create_group(path)
        self.arrays = [
            group.create_array(
                str(name),
                shape=(0, first.frames, *space),
                dtype=self.frame.dtype,
                chunks=(1, per_chunk, *space),
                shards=(self.trajectories_per_file, self.frames_per_file, *space),
                # A checksum alone: floats shrink by less than a tenth, and decoding slows training.
                compressors=Crc32cCodec(),
                # With Zarr's usual fill value, other programs would read a lost file as zeros.
                fill_value=np.nan,
                # A file that is missing is then known to be lost.
                config={"write_empty_chunks": True},
                dimension_names=[str(dim) for dim in field.dims],
                attributes=field.attrs,
            )
            for name, field in self.model.data_vars.items()
        ]

    def append(self, streams: Sequence[Stream]) -> None:
        done, frames = len(self.parameters), self.first.frames
        for array in self.arrays:
            array.resize((done + len(streams), *array.shape[1:]))
        for start in range(0, frames, self.frames_per_file):
            stop = min(start + self.frames_per_file, frames)
            block = np.empty((len(streams), stop - start, *self.frame.shape), self.frame.dtype)
            for number, (stream, values) in enumerate(zip(streams, block, strict=True), done):
                for span in stream.stretches(start, stop):
                    stretch = self._read(number, stream, span)
                    values[span.start - start : span.stop - start] = stack_fields(stretch)[0]
                self.identities.see(number, values)
            for index, array in enumerate(self.arrays):
                array[done:, start:stop] = block[:, :, index]
            del block, values

    def finish(self) -> None:
        labels = pd.DataFrame(self.parameters, index=range(len(self.parameters))).assign(
            start_id=self.identities.start_ids, content_id=self.identities.content_ids
        )
        coords = {"time": ("time", self.times, self.model["time"].attrs)}
        coords |= {
            dim: (dim, self.model[dim].values, self.model[dim].attrs)
            for dim in space_dims(self.model)
        }
        coords |= {name: ("trajectory", labels[name].to_numpy(), {}) for name in labels}
        # Zarr does not keep the order of variables, and a model's channels depend on it.
        attrs = {"pdecast_format": FORMAT_VERSION, "fields": list(field_names(self.model))}
        description = xr.Dataset(coords=coords, attrs=self.model.attrs | attrs)
        encoding = {name: {"compressors": [ZstdCodec(), Crc32cCodec()]} for name in coords}
        description.to_zarr(
            self.path, mode="a", consolidated=False, encoding=encoding, write_empty_chunks=True
        )

    def _read(self, number: int, stream: Stream, span: slice) -> xr.Dataset:
        if stream.frames != self.first.frames:
            raise PdecastError(
                f"{stream.origin} has {stream.frames} frames and {self.first.origin} has "
                f"{self.first.frames}; leave one out, or use only as many frames as all have"
            )
        stretch = stream.read(span)
        if number == 0:
            self.times[span] = stretch["time"].values
        if what := difference(stretch, self.model, self.times[span]):
            raise PdecastError(f"{stream.origin} and {self.first.origin} differ in {what}")
        if span.start == 0:
            along = {k: v for k, v in stretch.coords.items() if v.dims == ("trajectory",)}
            self.parameters.append({k: v.item() for k, v in along.items() if k != "trajectory"})
        return stretch


def difference(
    ours: xr.Dataset, theirs: xr.Dataset, their_times: np.ndarray | None = None
) -> str | None:
    """What keeps two sets of trajectories out of one store, if anything does."""
    if field_names(ours) != field_names(theirs):
        return "their fields"
    if space_dims(ours) != space_dims(theirs):
        return "their axes"
    for dim in space_dims(theirs):
        if not _same_points(ours[dim].values, theirs[dim].values):
            return f"the points of {dim}"
    times = theirs["time"].values if their_times is None else their_times
    return None if _same_points(ours["time"].values, times) else "their times"


def _same_points(ours: np.ndarray, theirs: np.ndarray) -> bool:
    """Equal, but for the rounding of coordinates that were once float32."""
    slack = 1e-3 * np.ptp(theirs) / len(theirs) + 1e-6 * np.abs(theirs).max()
    return ours.shape == theirs.shape and bool(np.abs(ours - theirs).max() <= slack)
