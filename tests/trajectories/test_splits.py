import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

from builders import noise, unit_grid, write_store
from pdecast.errors import PdecastError
from pdecast.trajectories.identity import Identities
from pdecast.trajectories.splits import filled_up, in_order, split
from pdecast.trajectories.store import open_store
from pdecast.trajectories.summary import summarise_dataset


def labelled(starts, contents=None, frames=3):
    data = noise(len(starts), frames, unit_grid((2,)))
    contents = np.arange(len(starts)) if contents is None else contents
    return data.assign_coords(start_id=("trajectory", starts), content_id=("trajectory", contents))


def sizes(parts, dim="trajectory"):
    return [part.sizes[dim] for part in parts.values()]


@pytest.mark.parametrize("rule", ["by_start", "auto", "published"])
def test_the_shares_are_80_10_10(rule):
    assert sizes(split(labelled(np.arange(50)), rule, 2)) == [40, 5, 5]


@given(st.lists(st.integers(0, 30), max_size=60).filter(lambda starts: len(set(starts)) >= 3))
def test_every_trajectory_is_in_one_split_and_no_start_in_two(starts):
    parts = split(labelled(starts), "by_start", 2).values()
    numbers = sorted(n for part in parts for n in part["trajectory"].values)
    assert numbers == list(range(len(starts)))
    assert sum(len(set(part["start_id"].values)) for part in parts) == len(set(starts))


def test_the_held_out_splits_are_not_all_from_the_last_file():
    test = split(labelled(np.arange(400)), "by_start", 2)["test"]
    assert set(test["trajectory"].values // 100) == {0, 1, 2, 3}


def test_planted_duplicates_never_cross_splits_and_count_once(tmp_path):
    originals = noise(30, 3, unit_grid((16,), ["u", "v"]))
    continued_otherwise = originals.copy(deep=True)
    continued_otherwise["u"][:, 1:] += 1
    rounded_otherwise = (continued_otherwise * np.float32(1 + 2e-7)).assign_attrs(name="another")
    write_store(tmp_path / "s.zarr", [originals, originals, continued_otherwise, rounded_otherwise])
    data = open_store(tmp_path / "s.zarr")

    parts = split(data, "by_start", 2)
    assert sizes(parts) == [72, 9, 9]
    origins = [set(part["trajectory"].values % 30) for part in parts.values()]
    assert sum(map(len, origins)) == 30
    assert summarise_dataset(data, "by_start", 2)["test_starts_in_training"] == 0
    leaky = summarise_dataset(data.isel(trajectory=slice(60)), "published", 2)
    assert (leaky["split_trajectories"], leaky["test_repeats_in_training"]) == ([48, 6, 6], 6)


@given(st.floats(-12, 12), st.sampled_from([0, 300]), st.integers(0, 99))
def test_starts_that_differ_a_little_are_told_apart_at_any_scale(exponent, mean, seed):
    rng = np.random.default_rng(seed)
    frame = rng.normal(size=(1, 2, 64)) + mean
    nudged = frame.copy()
    nudged[0, 1] += 3e-3 * rng.normal(size=64)
    identities = Identities()
    for number, each in enumerate([frame, nudged, frame.astype(np.float32)]):
        identities.see(number, each * 10**exponent)
    assert (identities.start_ids, identities.content_ids) == ([0, 1, 0], [0, 1, 2])


@pytest.mark.parametrize(("rule", "count"), [("by_start", 2), ("published", 4)])
def test_an_empty_split_is_refused(rule, count):
    with pytest.raises(PdecastError, match=r"split of set is empty"):
        split(labelled(np.arange(count)), rule, 2)


def test_the_published_rule_rounds_up():
    assert np.bincount(in_order(274)).tolist() == [220, 28, 26]


@given(st.integers(51, 600))
def test_too_few_starts_are_split_by_time_into_stretches_that_each_hold_a_window(frames):
    data = labelled([0, 0], frames=frames)
    parts = split(data, "auto", 16)
    assert min(sizes(parts, "time")) >= 17
    xr.testing.assert_equal(
        xr.concat(list(parts.values()), "time")["u"].variable, data["u"].variable
    )


def test_too_few_starts_and_too_few_frames_are_refused():
    with pytest.raises(PdecastError, match="3 trajectories or 51 frames, and it has 50"):
        split(labelled([0], frames=50), "auto", 16)


@pytest.mark.parametrize(("runs", "scored"), [(2, 2), (5, 5), (40, 16), (200, 20)])
def test_a_small_test_split_is_filled_up_with_whole_runs(runs, scored):
    data = labelled(np.arange(runs), frames=12)
    test = split(data, "auto", 2)["test"]
    filled = filled_up(test, data)
    assert (len(set(filled["start_id"].values)), filled.sizes["time"]) == (scored, 12)
    assert filled.sizes["trajectory"] == scored
    assert set(test["start_id"].values) <= set(filled["start_id"].values)
