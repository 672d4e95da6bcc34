"""What the jobs of the stage `preflight` do. As in `run_actions`, imports are late."""

import logging
from pkgutil import resolve_name
from typing import Any

import pandas as pd

from pdecast.pipeline.data_actions import open_stores
from pdecast.pipeline.extents import Extent
from pdecast.pipeline.running import Workplace
from pdecast.pipeline.validation import validate

logger = logging.getLogger(__name__)


def check(
    work: Workplace,
    *,
    cases: dict[str, dict[str, Any]],
    context: int,
    hardware: Any,
    sources: list[str],
) -> dict[str, Any]:
    from pdecast.training.device import describe, pick_device
    from pdecast.training.preflight import Case, run_case
    from pdecast.training.ranks import Ranks
    from pdecast.training.settings import TrainingSettings

    ranks = Ranks.join(pick_device(work.machine.device))
    own = {store.attrs["name"]: Extent.of(store) for store in open_stores(sources)}
    measured = {}
    for key, given in cases.items():
        name, extent = given["dataset"], own.get(given["dataset"]) or Extent(**given["extent"])
        logger.info("checking %s on %s", given["run"], name)
        case = Case(
            name=f"{given['run']} on {name}",
            forecaster=resolve_name(given["classes"]["forecaster"]),
            model=validate(resolve_name(given["classes"]["settings"]), given["model"]),
            training=validate(TrainingSettings, given["training"]),
            grid=extent.grid(name),
            context=context,
            rollouts=given["rollouts"],
        )
        measured[key] = {"name": case.name, "cells": extent.cells} | run_case(case, ranks)
    return {"cases": measured, "device": describe(ranks.device), "ranks": ranks.count}


def announce(work: Workplace, *, checked: dict[str, Any], hours: dict[str, float]) -> None:
    """Print what was measured and what the study will take, and keep that as the output."""
    columns = {
        "seconds_per_step": "step, s",
        "micro_batch": "micro-batch",
        "seconds_per_frame": "frame of a rollout, s",
        "peak_gb": "peak, GB",
        "difference": "difference from the CPU",
    }
    table = pd.DataFrame(checked["cases"].values(), columns=["name", *columns]).set_index("name")
    table = table.rename(columns=columns).rename_axis(None)
    unit = "hours on the CPU" if checked["device"] == "cpu" else "GPU-hours"
    shares = ", ".join(f"{stage} {_rounded(each)}" for stage, each in hours.items() if each)
    text = "\n".join(
        [
            f"The set-up works, on {checked['ranks']} × {checked['device']}.",
            table.to_string(float_format="{:.2g}".format, na_rep="not compared"),
            f"The study takes about {_rounded(sum(hours.values()))} {unit}: {shares}.",
        ]
    )
    work.output.write_text(f"{text}\n", "utf-8")
    print(text, file=work.terminal, flush=True)


def _rounded(hours: float) -> str:
    return f"{hours:,.0f}" if hours >= 10 else f"{hours:.2g}"
