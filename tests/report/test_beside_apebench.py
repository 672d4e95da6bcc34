import json
from pathlib import Path

import pandas as pd

from pdecast.evaluation import intervals, tables
from pdecast.report.page import write_report
from pdecast.report.results import Results
from pdecast.runner.provenance import provenance
from planning import Planned

STUDY = """
extends: benchmark
datasets: {ape_1d_ks: {seed: 1}}
experiments:
  paper_resolution: null
  apebench: {models: [auto], datasets: [ape_1d_kdv, ape_1d_ks], show: [published]}
"""


def test_each_scenario_stands_beside_its_best_emulator(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("config.yaml").write_text("{}")
    Path("mine.yaml").write_text(STUDY)
    description = Planned({"study": "mine.yaml"}).description() | provenance()
    Path("study.json").write_text(json.dumps(description))
    scores = pd.DataFrame(
        {"dataset": ["ape_1d_kdv", "ape_1d_ks"], "nrmse_gmean": [0.01, 0.2], "diverged": [0, 0.1]}
    ).melt("dataset", var_name="metric")
    entries = pd.DataFrame(description["entries"]).query("model == 'auto'")
    rows = entries.merge(scores).assign(horizon=100, n=30).reindex(columns=intervals.COLUMNS)
    rows.to_csv("metrics.csv", index=False)
    pd.DataFrame(columns=tables.COLUMNS).to_csv("comparisons.csv", index=False)

    page = write_report(Results(tmp_path)).read_text("utf-8")
    table = pd.read_csv("tables/apebench/apebench-all.csv", index_col=0).fillna("")
    assert table.to_dict("index") == {
        "ape_1d_kdv": {"best published": 0.076, "auto": 0.01, "auto, note": ""},
        "ape_1d_ks": {"best published": 0.155, "auto": 0.2, "auto, note": "10% diverged"},
    }
    assert all(f"<b>{lowest}</b>" in page for lowest in ("0.0100", "0.155"))
    assert "Ours are the first 30 of ape_1d_kdv, ape_1d_ks." in page
    assert "not from its test seed: ape_1d_ks." in page
