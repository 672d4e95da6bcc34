"""What the report shows of one experiment: whatever its `show` lists, as far as it has finished."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from pdecast.forecasters.methods import BASELINES
from pdecast.report import curves, glossary, pictures
from pdecast.report.beside_apebench import beside_apebench
from pdecast.report.beside_paper import beside_paper
from pdecast.report.captions import METRICS, PUBLISHED_ROWS
from pdecast.report.estimate import Source
from pdecast.report.gallery import Exhibit, Gallery
from pdecast.report.player import Player, runs_of
from pdecast.report.results import Results
from pdecast.report.rollout import Rollout
from pdecast.report.table import Table
from pdecast.report.tables import (
    ERRORS,
    PAPER,
    error_table,
    ratio_table,
    readout_table,
    swap_table,
    with_labels,
)

SIDE_BY_SIDE_LEAD, SIDE_BY_SIDE_CELLS = 16, 128


@dataclass(frozen=True)
class ExperimentSection:
    results: Results
    gallery: Gallery
    name: str
    cited: Collection[Source]
    """What the claims rest on."""
    players: Mapping[str, Player | None]
    """Those that the page has already, by data set."""

    def content(self) -> dict[str, Any]:
        entries, metrics = (
            with_labels(self._own(rows)) for rows in (self.results.entries, self.results.metrics)
        )
        compared, settings = self._shows("published"), self.results.study["experiments"][self.name]
        by_dataset = sorted(
            metrics.groupby("dataset", sort=False),
            key=lambda pair: pair[0] not in self.results.own_datasets,
        )
        return {
            "line": glossary.experiment_line(
                self.name, settings, trains=bool(entries["seed"].notna().any())
            ),
            "models": list(entries["model"].unique()),
            "settings": glossary.setting_lines(entries["variant"].unique()),
            "paper": compared and beside_paper(self.results, self.gallery, metrics),
            "apebench": compared and beside_apebench(self.results, self.gallery, metrics),
            "overview": list(self._overview(entries, metrics)),
            "datasets": {
                dataset: self._dataset(entries[entries["dataset"] == dataset], rows)
                for dataset, rows in by_dataset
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
                figure, notes = curves.sweep(errors, palette), curves.bands(errors, "Bars")
                yield self.gallery.figure(figure, self.name, "sweep", notes=notes)
            else:
                figure = curves.error_growth(errors, curves.styles_of(errors, palette))
                yield self.gallery.figure(figure, self.name, "growth", notes=curves.bands(errors))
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
        horizons = sorted(map(int, metrics.loc[metrics["metric"] == "nrmse", "horizon"].unique()))
        shown = self._shows("errors")
        return {
            "trajectories": metrics["n"].iloc[0],
            "split": metrics["split"].iloc[0],
            "tables": self._tables(metrics, firsts["model"].iloc[0]) if shown else [],
            "further": self._further(metrics) if shown else [],
            "pictures": [*self._samples(firsts, horizons), *self._embeddings(entries, metrics)],
        } | self._rollout(dataset, firsts, horizons)

    def _tables(self, metrics: pd.DataFrame, reference: str) -> list[Exhibit | None]:
        dataset, pairs = metrics["dataset"].iloc[0], self._own(self.results.comparisons)
        cited = {s.pair for s in self.cited if s[:3] == (self.name, "ratios", (dataset,))}
        ratios = ratio_table(pairs[pairs["dataset"] == dataset], reference, cited)
        errors = error_table(metrics, "nrmse")
        notes = [PUBLISHED_ROWS] if any(row.startswith(PAPER) for row in errors.rows) else []
        return [
            self.gallery.table(errors, self.name, "errors", dataset, notes=notes),
            self.gallery.table(ratios, self.name, "ratios", dataset),
        ]

    def _further(self, metrics: pd.DataFrame) -> list[Exhibit]:
        tables = (
            self.gallery.table(
                error_table(metrics, each),
                *(self.name, "further", metrics["dataset"].iloc[0], each),
                notes=[METRICS.get(each, "This metric is your own.")],
            )
            for each in (*self.results.study.get("own_metrics", ()), *ERRORS)
            if each != "nrmse"
        )
        return list(filter(None, tables))

    def _rollout(self, dataset: str, entries: pd.DataFrame, horizons: list[int]) -> dict[str, Any]:
        """A player of its own or, to keep the page small, one that has these runs already."""
        if not (self._shows("rollouts") and horizons):
            return {"player": None, "played_in": None}
        if (other := self.players.get(dataset)) and runs_of(entries).items() <= other.runs.items():
            return {"player": None, "played_in": other}
        player = Player.of(self.results, self.gallery, self.name, entries, horizons)
        return {"player": player, "played_in": None}

    def _samples(self, entries: pd.DataFrame, horizons: list[int]) -> Iterator[Exhibit]:
        wanted = self._shows("rollouts") or self._shows("stencils")
        samples = self.results.samples(entries) if wanted else {}
        dataset, show = entries["dataset"].iloc[0], self.gallery.figure
        if samples and self._shows("rollouts"):
            truth = next(iter(samples.values()))["truth"]
            lead, count = min(SIDE_BY_SIDE_LEAD, horizons[-1]), truth.sizes["field"]
            if count > 1 and truth.ndim > 3:
                wholes = (Rollout.of(samples, field) for field in range(count))
                fields = [each.at([lead], SIDE_BY_SIDE_CELLS) for each in wholes]
                marks = (mark for each in fields for mark in each.marks(errors=False))
                figure = pictures.side_by_side(fields)
                yield show(figure, self.name, "fields", dataset, f"t+{lead}", notes=marks)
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
                yield self.gallery.table(readouts, self.name, "readout", entry.dataset, entry.run)
