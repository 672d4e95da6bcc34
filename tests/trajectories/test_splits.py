import pytest
from hypothesis import given
from hypothesis import strategies as st

from builders import noise, unit_grid
from pdecast.errors import PdecastError
from pdecast.trajectories.splits import select_split


def splits(starts):
    data = noise(len(starts), 2, unit_grid((2,))).assign_coords(start=("trajectory", starts))
    return [select_split(data, name) for name in ("train", "validation", "test")]


def test_the_shares_are_80_10_10():
    assert [part.sizes["trajectory"] for part in splits(list(range(50)))] == [40, 5, 5]


@given(st.lists(st.integers(0, 30), max_size=60).filter(lambda starts: len(set(starts)) >= 3))
def test_every_trajectory_is_in_one_split_and_no_start_in_two(starts):
    parts = splits(starts)
    assert all(part.sizes["trajectory"] for part in parts)
    assert sorted(n for part in parts for n in part["trajectory"].values) == list(
        range(len(starts))
    )
    assert sum(len(set(part["start"].values)) for part in parts) == len(set(starts))


def test_too_few_starts_are_refused():
    with pytest.raises(PdecastError, match="2 distinct starts"):
        splits([0, 1, 0, 1])
