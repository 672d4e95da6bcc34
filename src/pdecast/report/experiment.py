"""What the report shows of one experiment: whatever its `show` lists, as far as it has finished."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from pdecast.forecasters.methods import BASELINES
from pdecast.report import curves, pictures
from pdecast.report.beside_apebench import beside_apebench
from pdecast.report.beside_paper import beside_paper
from pdecast.report.gallery import Exhibit, Gallery
from pdecast.report.results import Results
from pdecast.report.table import Table
from pdecast.report.tables import (
    ERRORS,
    error_table,
    ratio_table,
    readout_table,
    swap_table,
    with_labels,
)

SIDE_BY_SIDE_LEAD = 16


@dataclass(frozen=True)
class ExperimentSection:
    results: Results
    gallery: Gallery
    name: str

    def content(self) -> dict[str, Any]:
        entries, metrics = (
            with_labels(self._own(rows)) for rows in (self.results.entries, self.results.metrics)
        )
        compared = self._shows("published")
        return {
            "paper": compared and beside_paper(self.results, self.gallery, metrics),
            "apebench": compared and beside_apebench(self.results, self.gallery, metrics),
            "overview": list(self._overview(entries, metrics)),
            "datasets": {
                dataset: self._dataset(entries[entries["dataset"] == dataset], rows)
                for dataset, rows in metrics.groupby("dataset", sort=False)
            },
        }

    def _shows(self, exhibit: str) -> bool:
        return exhibit in self.results.study["experiments"][self.name]["show"]

    def _own(self, rows: pd.DataFrame) -> pd.DataFrame:
        return self.results.shown(rows[rows["experiment"] == self.name])

    def _overview(self, entries: pd.DataFrame, metrics: pd.DataFrame) -> Iterator[Exhibit | None]:
        errors, palette = metrics[metrics["metric"] == "nrmse"], self.results.palette
        if self._shows("errors") and len(errors):
            variants = errors.groupby("model")["variant"].nunique().max()
            is_sweep = variants > 2 and not errors["variant"].str.contains(";").any()
            if is_sweep or (variants > 1 and errors["horizon"].nunique() == 1):
                yield self.gallery.figure(curves.sweep(errors, palette), self.name, "sweep")
            else:
                yield self.gallery.figure(curves.error_growth(errors, palette), self.name, "growth")
            yield self.gallery.table(self._controls(errors), self.name, "swapped")
        if self._shows("curves"):
            yield from self._learning(entries[entries["run"].isin(self.results.runs)])

    def _controls(self, errors: pd.DataFrame) -> Table:
        """A row for each run, since variants that share one read their context alike."""
        swaps, fixed = with_labels(self._own(self.results.swaps)), self.results.fixed_theta
        swaps = swaps[~swaps["model"].isin(fixed)].drop_duplicates(["dataset", "run"])
        return swap_table(swaps, errors[errors["model"].isin(fixed)])

    def _learning(self, entries: pd.DataFrame) -> Iterator[Exhibit]:
        """A run that is only tested on a data set has no curve for it."""
        by_run = {run: self.results.curve(run) for run in entries["run"].unique()}
        seen = [row.dataset in set(by_run[row.run]["dataset"]) for row in entries.itertuples()]
        if any(seen):
            figure = curves.learning_curves(entries[seen], by_run, self.results.palette)
            yield self.gallery.figure(figure, self.name, "learning")

    def _dataset(self, entries: pd.DataFrame, metrics: pd.DataFrame) -> dict[str, Any]:
        dataset, firsts = metrics["dataset"].iloc[0], entries.drop_duplicates("model")
        # Pictures of the trivial methods teach nothing, unless there is no other.
        if not (serious := firsts[~firsts["model"].isin(BASELINES)]).empty:
            firsts = serious
        tables, further = [], []
        if self._shows("errors"):
            pairs = self._own(self.results.comparisons)
            ratios = ratio_table(pairs[pairs["dataset"] == dataset], firsts["model"].iloc[0])
            tables = [
                self.gallery.table(error_table(metrics, "nrmse"), self.name, "errors", dataset),
                self.gallery.table(ratios, self.name, "ratios", dataset),
            ]
            further = [
                self.gallery.table(error_table(metrics, each), self.name, "further", dataset, each)
                for each in (*ERRORS, *self.results.study.get("own_metrics", ()))
                if each != "nrmse"
            ]
        return {
            "trajectories": metrics["n"].iloc[0],
            "split": metrics["split"].iloc[0],
            "tables": tables,
            "further": further,
            "pictures": [*self._rollouts(firsts, metrics), *self._embeddings(entries, metrics)],
        }

    def _rollouts(self, entries: pd.DataFrame, metrics: pd.DataFrame) -> Iterator[Exhibit]:
        wanted = self._shows("rollouts") or self._shows("stencils")
        samples = self.results.samples(entries) if wanted else {}
        dataset, show = metrics["dataset"].iloc[0], self.gallery.figure
        if samples and self._shows("rollouts"):
            leads = sorted(metrics.loc[metrics["metric"] == "nrmse", "horizon"].unique())
            figure = pictures.along_the_rollout(samples, leads, self.results.palette)
            yield show(figure, self.name, "rollout", dataset)
            truth, lead = next(iter(samples.values()))["truth"], min(SIDE_BY_SIDE_LEAD, leads[-1])
            if truth.sizes["field"] > 1 and truth.ndim > 3:
                figure = pictures.side_by_side(samples, lead)
                yield show(figure, self.name, "fields", dataset, f"t+{lead}")
        for model, sample in samples.items():
            if self._shows("stencils") and "stencils" in sample:
                yield show(pictures.stencils(sample), self.name, "stencils", dataset, model)

    def _embeddings(self, entries: pd.DataFrame, metrics: pd.DataFrame) -> Iterator[Exhibit | None]:
        parameter = self.results.study["embedding"]["parameter"]
        for entry in entries.drop_duplicates("run").itertuples():
            contexts = self.results.of_run(entry.run, f"embedding-{entry.dataset}.csv")
            if self._shows("embedding") and contexts is not None:
                about = entry.dataset, entry.label
                maps = pictures.embedding_maps(contexts, parameter)
                yield self.gallery.figure(maps, self.name, "embedding", *about)
                readouts = readout_table(metrics[metrics["run"] == entry.run])
                yield self.gallery.table(readouts, self.name, "readout", *about)
