"""Paired ratios of NRMSE from comparisons.csv, as estimates."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from pdecast.forecasters.methods import BASELINES
from pdecast.report.estimate import Estimate, Source
from pdecast.report.findings.verdicts import Test
from pdecast.report.results import Results
from pdecast.report.tables import pair_of

# A bootstrap of fewer gives intervals that are far too narrow.
FEWEST_TRAJECTORIES = 5
# What another trajectory's θ must add to the error, on some data set, as a share of it.
LEAST_SWAP_PENALTY = 0.05


@dataclass(frozen=True)
class Pairs:
    results: Results
    experiment: str
    needs_context: bool = False
    """Whether a run of IC-NPDE decides nothing unless its θ depends on its context."""

    @property
    def rows(self) -> pd.DataFrame:
        return self.results.comparisons[self.results.comparisons["experiment"] == self.experiment]

    def covers(self, datasets: int) -> bool:
        return self.rows["dataset"].nunique() >= datasets

    def variants(self, model: str, key: str = "") -> list[str]:
        """In the study's order. With a key, those that set it."""
        found = self.rows.loc[self.rows["model"] == model, "variant"].unique()
        return [each for each in found if each.startswith(key)]

    def between(self, model: str, against: str) -> pd.DataFrame:
        """The two models' first variants."""
        rows = self.rows[(self.rows["model"] == model) & (self.rows["against_model"] == against)]
        return rows.drop_duplicates(["dataset", "horizon"])

    def within(self, model: str, variant: str, against: str) -> pd.DataFrame:
        """Two variants of one model, at t+1."""
        return self.rows.query(
            "model == against_model == @model and variant == @variant "
            "and against_variant == @against and horizon == 1"
        )

    def tests(
        self, rows: pd.DataFrame, horizons: Collection[int], label: str = "", **bounds: Any
    ) -> Iterator[Test]:
        for row in rows[rows["horizon"].isin(horizons)].itertuples():
            where = ", ".join(filter(None, [label, row.dataset, f"t+{row.horizon}"]))
            yield Test(where, self.estimate(row), **bounds)

    def estimate(self, row: Any) -> Estimate:
        """Models that have learned nothing can differ too, but that says nothing of a method."""
        source = Source(self.experiment, "ratios", (row.dataset,), pair_of(row))
        parts = tuple(each.value for each in self.errors(row))
        doubt = few(row.n) or self._blind(row)
        ratio = Estimate(row.ratio, row.ci_low, row.ci_high, doubt, (source,), parts)
        trivial = self.rows.query(
            "dataset == @row.dataset and against_model == 'persistence' and horizon == 1 "
            "and model in [@row.model, @row.against_model]"
        )
        has_learned = trivial.empty or (trivial["ci_high"] < 1).any()
        if ratio.doubt or has_learned or row.against_model in BASELINES:
            return ratio
        return replace(ratio, doubt="neither beats persistence")

    def errors(self, row: Any) -> list[Estimate]:
        """The two that a row is the ratio of."""
        pair, task = pair_of(row), (self.experiment, row.dataset)
        source = Source(self.experiment, "errors", (row.dataset,))
        means = (self.results.mean_of(*task, *each, row.horizon) for each in (pair[:2], pair[2:]))
        return [Estimate.of(each, "", source) for each in means]

    def _blind(self, row: Any) -> str:
        if not self.needs_context:
            return ""
        metrics, names = self.results.metrics, self.results.names_of("icnpde")
        rows = metrics[
            (metrics["experiment"] == self.experiment) & (metrics["dataset"] == row.dataset)
        ]
        runs = {
            run
            for model, variant in [
                (row.model, row.variant),
                (row.against_model, row.against_variant),
            ]
            if model in names
            for run in rows.loc[(rows["model"] == model) & (rows["variant"] == variant), "run"]
        }
        return max((ignored_context(self.results, run) for run in runs), default="")


def ignored_context(results: Results, run: str) -> str:
    """Why a run of IC-NPDE is no test of learning in context, or nothing if it is one."""
    swaps = results.swaps[results.swaps["run"] == run]
    if swaps.empty:
        return "its θ was not swapped"
    if (swaps["penalty_low"] > LEAST_SWAP_PENALTY * swaps["own"]).any():
        return ""
    return "its θ ignores the context"


def few(trajectories: int) -> str:
    return "too few trajectories" if trajectories < FEWEST_TRAJECTORIES else ""
