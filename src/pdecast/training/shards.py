"""Reading frames straight from a store's shard files.

Zarr spends many times longer on a window than copying it takes, and holds Python's lock meanwhile,
which would stall the thread that feeds a GPU. Anything unusual, such as compression, is left to it.
"""

import json
import math
import os
from pathlib import Path
from typing import Self

import numpy as np
import xarray as xr
from jaxtyping import Float, Int

from pdecast.trajectories.contract import field_names

ABSENT = 2**64 - 1
CHECKSUM_BYTES = 4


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
        """False if a file or chunk is missing or damaged."""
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
        self.understood = (
            sharding.get("codecs") == [{"name": "bytes", "configuration": {"endian": "little"}}]
            and self.chunk[0] == 1
            and self.chunk[2:] == self.shard[2:] == described["shape"][2:]
        )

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
                offsets = self._offsets(file)[trajectory % per_file].tolist()
                while wanted and at < length:
                    chunk, skipped = divmod(at, per_chunk)
                    some, wanted = wanted[: per_chunk - skipped], wanted[per_chunk - skipped :]
                    start, size = offsets[chunk] + skipped * some[0].nbytes, some[0].nbytes
                    if offsets[chunk] == ABSENT or os.preadv(file, some, start) < len(some) * size:
                        return False
                    at += len(some)
            except (OSError, ValueError):
                return False
            finally:
                os.close(file)
        return True

    def _offsets(self, file: int) -> Int[np.ndarray, "trajectory chunk"]:
        """From the index at the end of the file."""
        import google_crc32c

        shape = self.shard[0], self.shard[1] // self.chunk[1], 2
        size = 8 * math.prod(shape)
        tail = os.pread(file, size + CHECKSUM_BYTES, os.fstat(file).st_size - size - CHECKSUM_BYTES)
        if google_crc32c.value(tail[:size]) != int.from_bytes(tail[size:], "little"):
            raise ValueError("the index is damaged")
        return np.frombuffer(tail[:size], "<u8").reshape(shape)[..., 0]
