from pathlib import Path
from pkgutil import resolve_name

from pdecast.runner.job import running
from pdecast.training.device import describe, pick_device
from pdecast.training.preflight import PreflightCheck, run_case
from pdecast.training.ranks import Ranks
from pdecast.training.settings import TrainingSettings
from pdecast.trajectories.store import open_entry
from pdecast.trajectories.summary import Extent


def check(folder: Path) -> dict:
    params, ranks, measured = snakemake.params, Ranks.join(pick_device(job.machine.device)), {}
    own = {s.attrs["name"]: Extent.of(s) for s in map(open_entry, snakemake.input.own_stores)}
    for key, case in params.cases.items():
        extent, name = own.get(case.dataset, case.extent), f"{case.run} on {case.dataset}"
        print("checking", name, flush=True)
        trial = PreflightCheck(
            name=name,
            forecaster=resolve_name(case.method.forecaster),
            model=case.method.validate(case.model),
            training=TrainingSettings(**case.training),
            grid=extent.grid(case.dataset),
            context=params.context,
            rollouts=params.rollouts,
        )
        measured[key] = {"name": name, "cells": extent.cells} | run_case(trial, ranks)
    return {"cases": measured, "device": describe(ranks.device), "ranks": ranks.count}


with running(snakemake) as job:
    job.cached_on_ranks(snakemake.params.cache, snakemake.output.manifest, check)
