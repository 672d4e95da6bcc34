"""Windows that are read straight from shard files, against those that Zarr reads."""

import numpy as np
import pytest
import torch
import zarr

from builders import noise, unit_grid, write_store
from pdecast.training.windows import Windows
from pdecast.training.zarr_reader import Shards
from pdecast.trajectories import store
from pdecast.trajectories.splits import split

CPU = torch.device("cpu")


def stored(folder, shape=(5, 3), trajectories=7):
    dataset = noise(trajectories, 22, unit_grid(shape, "uv"))
    write_store(folder / "set.zarr", [dataset.drop_vars(["start_id", "content_id"])])
    return store.open_store(folder / "set.zarr")


def assert_same_windows(dataset):
    lazy, held = Windows(dataset, 5, CPU, may_hold=False), Windows(dataset.compute(), 5, CPU)
    every = np.arange(len(held))
    np.testing.assert_array_equal(lazy.read(every), held.read(every))
    assert lazy.digest == held.digest


@pytest.mark.parametrize("rule", ["by_start", "by_time"])
@pytest.mark.parametrize(
    ("shape", "file_bytes"), [((9,), 2**20), ((5, 3), 1000), ((5, 3), 6000), ((2, 3, 4), 2**20)]
)
def test_splits_are_read_directly_however_they_lie_in_files(
    shape, file_bytes, rule, tmp_path, monkeypatch
):
    monkeypatch.setattr(store, "MAX_BLOCK_BYTES", file_bytes)
    monkeypatch.setattr(store, "MAX_FRAMES_PER_CHUNK", 4)
    for part in split(stored(tmp_path, shape), rule, 5).values():
        assert Shards.behind(part).read_into(np.empty((6, 2, *shape), np.float32), 0, 0)
        assert_same_windows(part)


def test_a_compressed_store_gives_the_same_windows_through_zarr(tmp_path, monkeypatch):
    create, zstd = zarr.Group.create_array, {"compressors": zarr.codecs.ZstdCodec()}
    monkeypatch.setattr(zarr.Group, "create_array", lambda *a, **k: create(*a, **k | zstd))
    dataset = stored(tmp_path)
    assert dataset["u"].encoding["compressors"]
    assert Shards.behind(dataset) is None
    assert_same_windows(dataset)


@pytest.mark.parametrize(
    "change",
    [
        lambda dataset: dataset.assign(u=2 * dataset["u"]),
        lambda dataset: dataset.isel(x=slice(None, None, -1)),
        lambda dataset: dataset.isel(time=slice(None, None, 2)),
        lambda dataset: dataset.isel(trajectory=[3, 1]),
        lambda dataset: dataset.rename(u="w"),
    ],
)
def test_anything_but_a_plain_selection_is_left_to_zarr(change, tmp_path):
    changed = change(stored(tmp_path))
    assert Shards.behind(changed) is None
    assert_same_windows(changed)


@pytest.mark.parametrize("damage", ["missing", "cut short", "flipped index"])
def test_a_damaged_file_is_left_to_zarr(damage, tmp_path):
    shards = Shards.behind(stored(tmp_path))
    path = tmp_path / "set.zarr/v/c/0/0/0/0"
    content = path.read_bytes()
    path.unlink()
    if damage != "missing":
        flipped = content[:-9] + bytes([content[-9] ^ 1]) + content[-8:]
        path.write_bytes(content[:100] if damage == "cut short" else flipped)
    assert not shards.read_into(np.empty((6, 2, 5, 3), np.float32), 0, 0)
