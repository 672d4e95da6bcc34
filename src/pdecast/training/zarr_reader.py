"""Reading frames straight from a store's shard files.

Zarr spends many times longer on a window than copying it takes, and holds Python's lock meanwhile,
which would stall the thread that feeds a GPU. Anything unusual, such as compression, is left to it.
"""

import json
import os
from pathlib import Path
from typing import Self

import numpy as np
import xarray as xr
from jaxtyping import Float, Int

from pdecast.trajectories.contract import field_names
from pdecast.trajectories.damage import ABSENT, matches_checksum, shard_index

PLAIN, CHECKSUM = {"name": "bytes", "configuration": {"endian": "little"}}, {"name": "crc32c"}


class Shards:
    """The files behind a lazy selection of a store's trajectories and consecutive frames."""

    def __init__(
        self, fields: list["_Field"], trajectories: Int[np.ndarray, " trajectory"], first_frame: int
    ) -> None:
        self.fields, self.trajectories, self.first_frame = fields, trajectories, first_frame

    @classmethod
    def behind(cls, dataset: xr.Dataset) -> Self | None:
        """None if `dataset` is anything else."""
        store = Path(dataset.encoding.get("source", ""))
        if "content_id" not in dataset.coords or not (store / "content_id" / "zarr.json").is_file():
            return None
        # Whatever changes a field's values also loads them.
        if any(field.variable._in_memory for field in dataset.data_vars.values()):
            return None
        from pdecast.trajectories.store import open_store

        whole = open_store(store)
        places, times = dataset["trajectory"].values, dataset["time"].values
        first = int(np.searchsorted(whole["time"].values, times[0]))
        names = field_names(dataset)
        unchanged = (
            set(names) <= set(field_names(whole))
            and np.isin(places, np.arange(whole.sizes["trajectory"])).all()
            and np.array_equal(whole["content_id"].values[places], dataset["content_id"])
            and np.array_equal(whole["time"].values[first:][: len(times)], times)
            and all(dataset[name].dims == whole[name].dims for name in names)
            and all(np.array_equal(dataset[dim], whole[dim]) for dim in whole[names[0]].dims[2:])
        )
        if not unchanged:
            return None
        fields = [_Field(store / name) for name in names]
        return cls(fields, places, first) if all(field.understood for field in fields) else None

    def read_into(
        self, window: Float[np.ndarray, "time field *space"], trajectory: int, first: int
    ) -> bool:
        """False if a file or chunk is missing or damaged. Reading through Zarr then names it."""
        place = int(self.trajectories[trajectory])
        return all(
            field.read_into(window[:, number], place, self.first_frame + first)
            for number, field in enumerate(self.fields)
        )


class _Field:
    def __init__(self, folder: Path) -> None:
        self.folder, described = str(folder), json.loads((folder / "zarr.json").read_text())
        sharding = described["codecs"][0].get("configuration", {})
        self.shard = described["chunk_grid"]["configuration"]["chunk_shape"]
        self.chunk = sharding.get("chunk_shape", ())
        self.has_checksums = sharding.get("codecs") == [PLAIN, CHECKSUM]
        self.understood = (
            (self.has_checksums or sharding.get("codecs") == [PLAIN])
            and self.chunk[0] == 1
            and self.chunk[2:] == self.shard[2:] == described["shape"][2:]
        )
        if self.understood:
            trajectories, frames = described["shape"][:2]
            chunks = trajectories, -(-frames // self.chunk[1])
            self.unchecked = np.full(chunks, self.has_checksums)

    def read_into(
        self, frames: Float[np.ndarray, "time *space"], trajectory: int, first: int
    ) -> bool:
        """Each frame goes from the file to its place in the batch, with no copy in between."""
        (per_file, length), per_chunk = self.shard[:2], self.chunk[1]
        wanted, space = list(frames), "/0" * (frames.ndim - 1)
        while wanted:
            number, at = divmod(first + len(frames) - len(wanted), length)
            try:
                file = os.open(
                    f"{self.folder}/c/{trajectory // per_file}/{number}{space}", os.O_RDONLY
                )
            except OSError:
                return False
            try:
                chunks = length // per_chunk
                index = shard_index(file, per_file * chunks).reshape(per_file, chunks, 2)
                extents = index[trajectory % per_file].tolist()
                while wanted and at < length:
                    chunk, skipped = divmod(at, per_chunk)
                    some, wanted = wanted[: per_chunk - skipped], wanted[per_chunk - skipped :]
                    (offset, stored), size = extents[chunk], some[0].nbytes
                    place = trajectory, number * chunks + chunk
                    if offset == ABSENT or not self._is_sound(place, file, offset, stored):
                        return False
                    if os.preadv(file, some, offset + skipped * size) < len(some) * size:
                        return False
                    at += len(some)
            except (OSError, ValueError):
                return False
            finally:
                os.close(file)
        return True

    def _is_sound(self, chunk: tuple[int, int], file: int, offset: int, length: int) -> bool:
        """Checked once, since that reads all of the chunk and dozens of windows lie in it."""
        if self.unchecked[chunk] and matches_checksum(os.pread(file, length, offset)):
            self.unchecked[chunk] = False
        return not self.unchecked[chunk]
