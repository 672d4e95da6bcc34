import json

import pytest
import xarray as xr
import zarr
from hypothesis import given, settings
from hypothesis import strategies as st

from builders import noise, unit_grid, write_store
from pdecast.errors import PdecastError
from pdecast.trajectories import store, streams
from pdecast.trajectories.store import open_store


@settings(max_examples=8)
@given(
    shape=st.lists(st.integers(2, 5), min_size=1, max_size=3),
    frames=st.integers(2, 9),
    fields=st.permutations(["rho", "a", "Z"]),
)
def test_a_round_trip_changes_nothing(tmp_path_factory, shape, frames, fields):
    data = noise(3, frames, unit_grid(shape, fields, periodic=False))
    path = tmp_path_factory.mktemp("store") / "set.zarr"
    write_store(path, [data.isel(trajectory=[0]), data.isel(trajectory=[1, 2])])
    xr.testing.assert_identical(open_store(path).load(), data)
    assert list(open_store(path).data_vars) == fields


def test_zeros_stay_zeros(tmp_path):
    data = noise(2, 8, unit_grid((4,), ["u", "v"]))
    data["u"][:] = 0
    data["v"][0, 4:] = 0
    write_store(tmp_path / "s.zarr", [data])
    xr.testing.assert_identical(open_store(tmp_path / "s.zarr").load(), data)


def test_many_trajectories_make_few_files_of_small_chunks(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "MAX_FRAMES_PER_CHUNK", 4)
    monkeypatch.setattr(store, "MAX_TRAJECTORIES_PER_FILE", 8)
    data = noise(20, 41, unit_grid((4, 6)))
    write_store(tmp_path / "s.zarr", [data])
    assert sum(path.is_file() for path in (tmp_path / "s.zarr/u/c").rglob("*")) == 3
    assert zarr.open_array(tmp_path / "s.zarr/u").chunks == (1, 4, 4, 6)
    xr.testing.assert_identical(open_store(tmp_path / "s.zarr").load(), data)


def test_a_trajectory_larger_than_a_block_is_written_in_stretches(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "MAX_BLOCK_BYTES", 9 * 32)
    monkeypatch.setattr(store, "MAX_CHUNK_BYTES", 4 * 32)
    monkeypatch.setattr(streams, "STRETCH_BYTES", 3 * 32)
    data = noise(2, 21, unit_grid((4,), ["u", "v"]))
    write_store(tmp_path / "s.zarr", [data])
    assert zarr.open_array(tmp_path / "s.zarr/u").shards == (1, 8, 4)
    xr.testing.assert_identical(open_store(tmp_path / "s.zarr").load(), data)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda data: data.isel(time=slice(3)), "has 3 frames"),
        (lambda data: data.rename(u="v"), "their fields"),
        (lambda data: data.assign_coords(x=2 * data["x"] - 1), "the points of x"),
        (lambda data: data.assign_coords(time=2 * data["time"]), "their times"),
    ],
)
def test_parts_that_do_not_match_are_not_joined(tmp_path, spoil, message):
    data = noise(1, 4, unit_grid((4,)))
    with pytest.raises(PdecastError, match=message):
        write_store(tmp_path / "s.zarr", [data, spoil(data)])


def test_a_failure_halfway_leaves_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "MAX_TRAJECTORIES_PER_FILE", 1)

    def parts():
        yield noise(2, 4, unit_grid((4,)))
        raise RuntimeError("solver failed")

    with pytest.raises(RuntimeError, match="solver failed"):
        write_store(tmp_path / "s.zarr", parts())
    assert not list(tmp_path.iterdir())


def test_a_store_is_never_overwritten(tmp_path):
    write_store(tmp_path / "s.zarr", [noise(1, 4, unit_grid((4,)))])
    with pytest.raises(PdecastError, match="never overwritten"):
        write_store(tmp_path / "s.zarr", [noise(1, 4, unit_grid((4,)), seed=1)])


def test_a_newer_format_is_refused(tmp_path):
    write_store(tmp_path / "s.zarr", [noise(1, 4, unit_grid((4,)))])
    header = json.loads((tmp_path / "s.zarr/zarr.json").read_text())
    header["attributes"]["pdecast_format"] += 1
    (tmp_path / "s.zarr/zarr.json").write_text(json.dumps(header))
    with pytest.raises(PdecastError, match="upgrade"):
        open_store(tmp_path / "s.zarr")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda data: data.transpose("time", ...), "field u is over"),
        (lambda data: data.drop_vars("time"), "time has no coordinates"),
        (lambda data: data.assign_coords(x=data["x"].values), "x needs a boundary"),
    ],
)
def test_what_breaks_the_contract_is_not_stored(tmp_path, spoil, message):
    with pytest.raises(PdecastError, match=message):
        write_store(tmp_path / "s.zarr", [spoil(noise(2, 4, unit_grid((4,))))])
