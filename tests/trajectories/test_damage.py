"""A store's files are lost or damaged, in stores with checksums and in those without."""

import re
import shutil

import numpy as np
import pytest
import torch
import xarray as xr
import zarr

from builders import noise, unit_grid, write_store
from pdecast.errors import PdecastError
from pdecast.sources.readers.choices import Choices
from pdecast.sources.readers.formats import open_trajectories
from pdecast.storage.cache import get_or_make
from pdecast.training.windows import Windows
from pdecast.trajectories import store
from pdecast.trajectories.store import open_store

SHARD = "v/c/1/0/0"


def flip(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 4] ^= 1
    path.write_bytes(content)


LOSSES = {
    "missing": lambda path: path.unlink(),
    "folder missing": lambda path: shutil.rmtree(path.parent),
    "empty": lambda path: path.write_bytes(b""),
    "cut short": lambda path: path.write_bytes(path.read_bytes()[:-9]),
    "start cut off": lambda path: path.write_bytes(path.read_bytes()[8:]),
    "zeroed": lambda path: path.write_bytes(bytes(path.stat().st_size)),
}


@pytest.fixture(params=["checksums", "no checksums"])
def write(request, tmp_path, monkeypatch):
    """Release 0.1.0 wrote no checksums, and no chunk that held only the fill value."""
    monkeypatch.setattr(store, "MAX_TRAJECTORIES_PER_FILE", 2)
    if request.param == "no checksums":
        create, save = zarr.Group.create_array, xr.Dataset.to_zarr
        plain = {"compressors": None, "config": None}
        monkeypatch.setattr(
            zarr.Group,
            "create_array",
            lambda *a, **k: create(*a, **(k | plain if k.get("shards") else k)),
        )
        monkeypatch.setattr(
            xr.Dataset,
            "to_zarr",
            lambda data, path, **_: save(data, path, mode="a", consolidated=False),
        )

    def write(data=None):
        data = data or noise(4, 8, unit_grid((6,), "uv")).assign_coords(
            nu=("trajectory", [1.0] * 4)
        )
        write_store(tmp_path / "s.zarr", [data.drop_vars(["start_id", "content_id"])])
        return tmp_path / "s.zarr"

    return write


def naming(path):
    return pytest.raises(PdecastError, match=f"^{re.escape(str(path))} is .*; restore it")


def all_windows(dataset):
    windows = Windows(dataset, 3, torch.device("cpu"), may_hold=False)
    return lambda: windows.read(np.arange(len(windows)))


@pytest.mark.parametrize("loss", LOSSES)
def test_opening_names_any_file_that_is_lost(write, loss, tmp_path):
    whole, copy = write(), tmp_path / "copy.zarr"
    names = [path.relative_to(whole) for path in whole.rglob("*") if path.is_file()]
    if loss == "folder missing":
        # Without checksums, a parameter that has no chunks looks like one that is all NaN.
        names = [name for name in names if "c" in name.parts and name.parts[0] != "nu"]
    assert len(names) >= 8
    for name in names:
        shutil.rmtree(copy, ignore_errors=True)
        LOSSES[loss](shutil.copytree(whole, copy) / name)
        with naming(copy / name):
            open_store(copy)
        with naming(copy / name):
            open_trajectories(copy, Choices())


@pytest.mark.parametrize("loss", ["missing", "empty", "cut short", "zeroed"])
def test_a_file_that_is_lost_after_opening_is_named_when_it_is_read(write, loss):
    path = write()
    dataset, read_windows = open_store(path), all_windows(open_store(path))
    LOSSES[loss](path / SHARD)
    (path / "content_id/c/0").unlink()
    assert np.isfinite(dataset["v"][:2]).all()
    assert dataset["content_id"].values.tolist() == [0, 1, 2, 3]
    for read in (
        read_windows,
        dataset.compute,
        dataset.isel(trajectory=[3, 0], time=-1).compute,
        lambda: write_store(path.with_name("joined.zarr"), [dataset]),
    ):
        with naming(path / SHARD):
            read()
    assert not path.with_name("joined.zarr").exists()


@pytest.mark.parametrize("write", ["checksums"], indirect=True)
@pytest.mark.parametrize("name", [SHARD, "x/c/0"])
def test_one_wrong_bit_is_found(write, name):
    path = write()
    flip(path / name)
    with naming(path / name):
        open_store(path).load()
    with naming(path / name):
        all_windows(open_store(path))()


@pytest.mark.parametrize("alike", ["one trajectory", "starts", "everything"])
def test_chunks_of_zeros_are_not_taken_for_lost(write, alike):
    data = noise(1 if alike == "one trajectory" else 3, 8, unit_grid((6,)))
    same = slice(1) if alike == "starts" else slice(None)
    data["u"][:, same] = data["u"].values[0, same]
    zeros = np.zeros(data.sizes["trajectory"], int)
    data = data.assign_coords(seed=("trajectory", zeros), unknown=("trajectory", zeros * np.nan))
    opened = open_store(write(data))
    assert opened["start_id"].values.tolist() == opened["seed"].values.tolist() == zeros.tolist()
    np.testing.assert_array_equal(opened["u"], data["u"])


def test_a_new_store_has_every_chunk(tmp_path):
    write_store(tmp_path / "s.zarr", [noise(1, 4, unit_grid((4,)))])
    shutil.rmtree(tmp_path / "s.zarr/start_id/c")
    with naming(tmp_path / "s.zarr/start_id/c/0"):
        open_store(tmp_path / "s.zarr")


def test_the_cure_for_a_studys_store_is_to_delete_its_kept_folder(tmp_path):
    folder, link = tmp_path / "key", tmp_path / "study/set.zarr"
    get_or_make(folder, dict, tmp_path / "study/set.json", {link: "s.zarr"})
    write_store(folder / "s.zarr", [noise(1, 4, unit_grid((4,)))])
    (link / "u/c/0/0/0").unlink()
    with pytest.raises(PdecastError, match=f"delete {folder} and run the study again"):
        open_store(link)
