"""Training, validation and test splits, 80/10/10, that do not leak into each other."""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np
import xarray as xr
from jaxtyping import Int

from pdecast.errors import PdecastError

Split = Literal["train", "validation", "test"]
SPLITS: tuple[Split, ...] = ("train", "validation", "test")

SplitRule = Literal["by_start", "by_time", "auto", "published", "all_test"]
"""
- by_start: trajectories from one start stay together, and exact repeats count once.
- by_time: every trajectory is cut into three stretches, so no window crosses a cut.
- auto: by_start, or by_time if there are too few starts.
- published: the papers' split, in stored order and with its repeats. It leaks.
- all_test: every distinct trajectory is for testing, so nothing can be trained.
"""

MIN_STARTS = len(SPLITS)
STARTS_FOR_INTERVALS = 16
LONGEST_ROLLOUT = 32
# Its files hold four trajectories each, so the papers deal out whole files.
SPLIT_BY_FILE = "incompressible_ns"


def split(dataset: xr.Dataset, rule: SplitRule, context: int) -> dict[Split, xr.Dataset]:
    """The three splits, still lazy. Their coordinate `trajectory` is the place in `dataset`."""
    name = dataset.attrs.get("name", "the data set")
    if dataset.sizes["time"] <= context:
        raise PdecastError(
            f"{name} has {dataset.sizes['time']} frames; the context alone is {context}"
        )
    dataset = dataset.assign_coords(trajectory=np.arange(dataset.sizes["trajectory"]))
    rule = settled(rule, dataset)
    if rule != "published":
        dataset = dataset.isel(trajectory=np.unique(dataset["content_id"], return_index=True)[1])
    if rule == "by_time":
        return _by_time(dataset, context, name)
    if rule == "all_test":
        return dict.fromkeys(SPLITS, dataset.isel(trajectory=slice(0))) | {"test": dataset}

    labels = _published(dataset) if rule == "published" else _by_start(dataset["start_id"].values)
    parts = {each: dataset.isel(trajectory=labels == n) for n, each in enumerate(SPLITS)}
    for each, part in parts.items():
        if not part.sizes["trajectory"]:
            raise PdecastError(
                f"the {each} split of {name} is empty: its {len(labels)} trajectories have "
                f"{len(np.unique(dataset['start_id']))} distinct starts; take more of them"
            )
    return parts


def filled_up(test: xr.Dataset, dataset: xr.Dataset) -> xr.Dataset:
    """The test split's trajectories, whole, and others until there are starts for an interval."""
    starts, firsts = np.unique(dataset["start_id"], return_index=True)
    is_tested = np.isin(starts, test["start_id"])
    others = np.random.default_rng(0).permutation(firsts[~is_tested])
    places = np.append(test["trajectory"], others[: max(STARTS_FOR_INTERVALS - is_tested.sum(), 0)])
    return dataset.isel(trajectory=places).assign_coords(trajectory=places)


def settled(rule: SplitRule, dataset: xr.Dataset) -> SplitRule:
    if rule != "auto":
        return rule
    return "by_start" if len(np.unique(dataset["start_id"])) >= MIN_STARTS else "by_time"


def fewest_frames(rule: SplitRule, window: int) -> int:
    return window * (len(SPLITS) if rule == "by_time" else 1)


def held_out(rule: SplitRule, trajectories: int) -> int:
    """About how many the test split has."""
    return trajectories if rule == "all_test" else math.ceil(trajectories / 10)


def fills_all_splits(rule: SplitRule, items: int) -> bool:
    """Whether so many distinct starts or, for the published rule, items in order are enough."""
    if rule == "published":
        return len(set(in_order(items))) == len(SPLITS)
    return rule != "by_start" or items >= MIN_STARTS


def in_order(count: int) -> Int[np.ndarray, " item"]:
    """The papers' rule, as an index into SPLITS for each of so many items."""
    training = math.ceil(8 * count / 10)
    return np.searchsorted([training, training + math.ceil(count / 10)], np.arange(count), "right")


def with_published_split(files: Sequence[xr.Dataset], family: str) -> list[xr.Dataset]:
    """Label each trajectory with its split in the papers. `files` are sorted by name."""
    counts = [file.sizes["trajectory"] for file in files]
    if family == SPLIT_BY_FILE:
        labels = list(map(np.full, counts, in_order(len(files))))
    else:
        labels = list(map(in_order, counts))
    return [
        file.assign_coords(published_split=("trajectory", each))
        for file, each in zip(files, labels, strict=True)
    ]


def _published(dataset: xr.Dataset) -> Int[np.ndarray, " trajectory"]:
    """PDEBench is split file by file, which its store records."""
    if "published_split" in dataset.coords:
        return dataset["published_split"].values
    return in_order(dataset.sizes["trajectory"])


def _by_start(start_ids: Int[np.ndarray, " trajectory"]) -> Int[np.ndarray, " trajectory"]:
    starts, start_of = np.unique(start_ids, return_inverse=True)
    tenth = max(1, round(len(starts) / 10))
    # Shuffled, since sets are stored file by file and the last file has a viscosity of its own.
    place = np.random.default_rng(0).permutation(len(starts))
    return np.searchsorted([len(starts) - 2 * tenth, len(starts) - tenth], place, "right")[start_of]


def _by_time(dataset: xr.Dataset, context: int, name: str) -> dict[Split, xr.Dataset]:
    frames = dataset.sizes["time"]
    if frames < len(SPLITS) * (context + 1):
        raise PdecastError(
            f"{name} can be split neither by its starts nor by time: that takes {MIN_STARTS} "
            f"trajectories or {len(SPLITS) * (context + 1)} frames, and it has {frames}"
        )
    # A tenth of a short run holds no rollout, so the held-out stretches grow up to a quarter.
    held = max(frames // 10, min(context + LONGEST_ROLLOUT, frames // 4), context + 1)
    cuts = (0, frames - 2 * held, frames - held, frames)
    return {each: dataset.isel(time=slice(cuts[n], cuts[n + 1])) for n, each in enumerate(SPLITS)}
