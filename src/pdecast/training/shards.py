"""Reading frames straight from a store's shard files.

Zarr spends several times longer on a window than decompressing it takes, and holds Python's lock
meanwhile, which would stall the thread that feeds a GPU. Anything unusual is left to Zarr.
"""

import json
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
        self.folder, described = folder, json.loads((folder / "zarr.json").read_text())
        sharding = described["codecs"][0].get("configuration", {})
        codecs = [codec["name"] for codec in sharding.get("codecs", ())]
        self.shard = described["chunk_grid"]["configuration"]["chunk_shape"]
        self.chunk = sharding.get("chunk_shape", ())
        self.compressed = "zstd" in codecs
        self.understood = (
            codecs in (["bytes"], ["bytes", "zstd"])
            and sharding["codecs"][0]["configuration"]["endian"] == "little"
            and self.chunk[0] == 1
            and self.chunk[2:] == self.shard[2:] == described["shape"][2:]
        )

    def read_into(
        self, frames: Float[np.ndarray, "time *space"], trajectory: int, first: int
    ) -> bool:
        from numcodecs import zstd

        (per_file, length), per_chunk = self.shard[:2], self.chunk[1]
        chunk = np.empty(self.chunk[1:], frames.dtype)
        last = first + len(frames) - 1
        try:
            for file_number in range(first // length, last // length + 1):
                name = [trajectory // per_file, file_number, *[0] * (frames.ndim - 1)]
                with self.folder.joinpath("c", *map(str, name)).open("rb", buffering=0) as file:
                    index = self._index(file.fileno())[trajectory % per_file].tolist()
                    for number, (offset, size) in enumerate(index):
                        start = file_number * length + number * per_chunk - first
                        if not -per_chunk < start < len(frames):
                            continue
                        if offset == ABSENT:
                            return False
                        if self.compressed:
                            zstd.decompress(os.pread(file.fileno(), size, offset), chunk)
                        elif os.preadv(file.fileno(), [chunk.data], offset) < chunk.nbytes:
                            return False
                        wanted = chunk[max(-start, 0) : len(frames) - start]
                        frames[max(start, 0) : start + per_chunk] = wanted
        except (OSError, RuntimeError, ValueError):
            return False
        return True

    def _index(self, file: int) -> Int[np.ndarray, "trajectory chunk 2"]:
        """Each chunk's offset and size, from the end of the file."""
        import google_crc32c

        shape = self.shard[0], self.shard[1] // self.chunk[1], 2
        size = 8 * int(np.prod(shape))
        tail = os.pread(file, size + CHECKSUM_BYTES, os.fstat(file).st_size - size - CHECKSUM_BYTES)
        if google_crc32c.value(tail[:size]) != int.from_bytes(tail[size:], "little"):
            raise ValueError("the index is damaged")
        return np.frombuffer(tail[:size], "<u8").reshape(shape)
