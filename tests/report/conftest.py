"""The `paper` study's folder, as it would be if it had found just what the papers publish."""

import json
from contextlib import chdir
from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from own_study import write_own_study
from pdecast.evaluation.intervals import NAMES, summarise
from pdecast.evaluation.tables import compare
from pdecast.experiments.llm import summary
from pdecast.experiments.llm.published import published
from pdecast.report.page import write_report
from pdecast.report.results import Results
from pdecast.runner.provenance import provenance
from planning import Planned

SWEEPS = {"entropy": "nt_sweep", "rollout_entropy": "rollout"}


@pytest.fixture(scope="session")
def description(tmp_path_factory):
    with chdir(tmp_path_factory.mktemp("project")):
        Path("config.yaml").write_text("{}")
        return Planned({"study": "paper"}).description() | provenance()


@pytest.fixture
def as_published(tmp_path, description):
    def write(trajectories=8, scatter=0.002, change=lambda table: table, seeds=2, swap=1.0):
        (tmp_path / "study.json").write_text(json.dumps(description))
        table = pd.read_csv(files("pdecast.experiments") / "published.csv", converters=NAMES)
        shared = table.query("model == 'icnpde' and experiment in ['joint', 'single']")
        shared = shared[shared.groupby("dataset")["experiment"].transform("nunique") == 2]
        both = shared.assign(
            variant="trained_in=" + shared["experiment"], experiment="joint_vs_single"
        )
        errors = scattered(change(pd.concat([table, both])), "nrmse", trajectories, scatter)
        errors = errors.merge(pd.DataFrame({"seed": range(seeds)}), how="cross")
        errors = errors.assign(run=errors["model"], split="test", start_id=errors["start"])
        errors["diverged"] = 0.0
        emits = (errors["model"] == "icnpde") & (errors["horizon"] == 1)
        errors["swap_penalty"] = (swap * errors["nrmse"]).where(emits)
        errors = errors.rename(columns={"start": "trajectory"})
        summarise(errors).to_csv(tmp_path / "metrics.csv", index=False)
        compare(errors).to_csv(tmp_path / "comparisons.csv", index=False)
        return tmp_path

    return write


@pytest.fixture
def llm_as_published(tmp_path, description):
    (tmp_path / "study.json").write_text(json.dumps(description))
    rows = published().query("not (experiment == 'entropy' and x_name == 'N_X')")
    rows = rows.query("metric != 'maxae' and model.str.contains('Llama|FTCS|^persistence$')")
    rows = rows.replace({"experiment": SWEEPS, "metric": {"nats": "nats_truncated"}})
    rows = rows.assign(protocol="authors", decoder="")
    scores = scattered(rows, "value", 4, 0.002)
    summary.summarise(scores).to_csv(tmp_path / "llm.csv", index=False)
    return tmp_path


def scattered(means, column, count, scatter):
    rows = means.merge(pd.DataFrame({"start": range(count)}), how="cross")
    noise = np.random.default_rng(0).lognormal(0, scatter, len(rows))
    return rows.assign(**{column: rows[column] * noise})


@pytest.fixture(scope="session")
def own_report(tmp_path_factory, description):
    return write_report(Results(write_own_study(tmp_path_factory.mktemp("own"), description)))
