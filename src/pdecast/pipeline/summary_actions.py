"""What the jobs that belong to a whole study do. As in `run_actions`, imports are late."""

import json
import os
from pathlib import Path
from typing import Any

from pdecast.pipeline.data_actions import open_stores
from pdecast.pipeline.provenance import provenance
from pdecast.pipeline.running import Workplace
from pdecast.pipeline.validation import validate
from pdecast.storage.atomic import write_json
from pdecast.storage.kept import MANIFEST
from pdecast.trajectories.splits import SplitRule


def tabulate(work: Workplace, *, entries: list[dict[str, Any]], runs: list[str]) -> None:
    """metrics.csv, and beside it comparisons.csv."""
    from pdecast.experiments.tabulation import tables

    metrics, comparisons = tables(work.output.parent / "runs", entries, runs)
    metrics.to_csv(work.output, index=False, float_format="%.6g")
    comparisons.to_csv(work.output.with_name("comparisons.csv"), index=False, float_format="%.6g")


def measure_speed(work: Workplace, *, speed: dict[str, Any]) -> None:
    """speed.csv, and beside it speed.json, which says what was measured on."""
    # Any language model has been fetched already, and this node may have no network.
    os.environ["HF_HUB_OFFLINE"] = "1"
    import torch

    from pdecast.experiments.speed.settings import SpeedSettings
    from pdecast.experiments.speed.table import measure
    from pdecast.forecasters.icnpde.fused import load_kernel
    from pdecast.training.device import describe, pick_device

    # The job takes every core to have the machine to itself, and not to use them.
    torch.set_num_threads(1)
    device = pick_device(work.machine.device)
    table = measure(validate(SpeedSettings, speed), device)
    table.to_csv(work.output, index=False, float_format="%.4g")
    kernel = speed["compile"] and device.type == "cpu" and bool(load_kernel(torch.float32, False))
    origin = {"settings": speed, "device": describe(device), "cpu_kernel": kernel, **provenance()}
    write_json(work.output.with_suffix(".json"), origin)


def describe(work: Workplace, *, study: dict[str, Any]) -> None:
    write_json(work.output, study | provenance())


def take_census(
    work: Workplace,
    *,
    context: int,
    splits: list[SplitRule],
    sources: list[str],
    first_parts: list[str | None],
) -> None:
    """What each data set turned out to hold, and what made it."""
    from pdecast.experiments.census import census

    data = {}
    for dataset, rule, *folders in zip(
        open_stores(sources), splits, sources, first_parts, strict=True
    ):
        made = [json.loads(Path(each, MANIFEST).read_text()) for each in folders if each]
        code = [{"modules": each["modules"], "code": each["code"]} for each in made]
        data[dataset.attrs["name"]] = census(dataset, rule, context) | {"made_by": code}
    write_json(work.output, data)


def report(work: Workplace) -> None:
    from pdecast.report.page import write_report
    from pdecast.report.results import Results

    write_report(Results(work.output.parent))
