"""What the report shows of one experiment: whatever its `show` lists."""

from collections.abc import Collection
from typing import Any

import pandas as pd

from pdecast.forecasters.methods import BASELINES
from pdecast.report import curves, pictures
from pdecast.report.results import Results
from pdecast.report.style import as_data_url
from pdecast.report.tables import ERRORS, error_table, ratio_table, readout_table, with_labels

SIDE_BY_SIDE_LEAD = 16


def experiment_section(results: Results, name: str) -> dict[str, Any]:
    show = results.study["experiments"][name]["show"]
    entries = with_labels(results.entries[results.entries["experiment"] == name])
    metrics = with_labels(results.metrics[results.metrics["experiment"] == name])
    errors, trained = metrics[metrics["metric"] == "nrmse"], entries.dropna(subset="seed")
    section: dict[str, Any] = dict.fromkeys(["growth", "sweep", "curves"])
    if "errors" in show:
        variants = errors.groupby("model")["variant"].nunique().max()
        if variants > 2 or (variants > 1 and errors["horizon"].nunique() == 1):
            section["sweep"] = as_data_url(curves.sweep(metrics))
        else:
            section["growth"] = as_data_url(curves.error_growth(metrics))
    if "curves" in show and not trained.empty:
        section["curves"] = as_data_url(curves.learning_curves(trained, results.curve))
    section["datasets"] = {
        dataset: _dataset(results, rows, metrics[metrics["dataset"] == dataset], show)
        for dataset, rows in entries.groupby("dataset", sort=False)
    }
    return section


def _dataset(
    results: Results, entries: pd.DataFrame, metrics: pd.DataFrame, show: Collection[str]
) -> dict[str, Any]:
    experiment, dataset = entries[["experiment", "dataset"]].iloc[0]
    firsts = entries.drop_duplicates("model")
    # Pictures of the trivial methods teach nothing, unless there is no other.
    if not (serious := firsts[~firsts["model"].isin(BASELINES)]).empty:
        firsts = serious
    shown: dict[str, Any] = {}
    if "errors" in show:
        pairs = results.comparisons
        pairs = pairs[(pairs["experiment"] == experiment) & (pairs["dataset"] == dataset)]
        shown |= {
            "trajectories": metrics["n"].iloc[0],
            "split": metrics["split"].iloc[0],
            "errors": error_table(metrics, "nrmse"),
            "ratios": ratio_table(pairs, firsts["model"].iloc[0]),
            "further": [error_table(metrics, metric) for metric in ERRORS if metric != "nrmse"],
        }
    if {"rollouts", "stencils"} & set(show):
        samples = {e.model: results.sample(e.run, experiment, dataset) for e in firsts.itertuples()}
    if "rollouts" in show:
        leads = sorted(metrics.loc[metrics["metric"] == "nrmse", "horizon"].unique())
        shown["rollout"] = as_data_url(pictures.along_the_rollout(samples, leads))
        truth = next(iter(samples.values()))["truth"]
        if truth.sizes["field"] > 1 and truth.ndim > 3:
            shown["lead"] = min(SIDE_BY_SIDE_LEAD, leads[-1])
            shown["fields"] = as_data_url(pictures.side_by_side(samples, shown["lead"]))
    if "stencils" in show:
        emitting = {model: sample for model, sample in samples.items() if "stencils" in sample}
        shown["stencils"] = {m: as_data_url(pictures.stencils(s)) for m, s in emitting.items()}
    if "embedding" in show:
        parameter = results.study["embedding"]["parameter"]
        shown["embeddings"] = {
            entry.label: {
                "picture": as_data_url(
                    pictures.embedding_maps(results.embedding(entry.run, dataset), parameter)
                ),
                "table": readout_table(metrics[metrics["run"] == entry.run]),
            }
            for entry in entries.dropna(subset="seed").drop_duplicates("run").itertuples()
        }
    return shown
