"""Paired ratios of NRMSE from comparisons.csv, as estimates."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from pdecast.forecasters.methods import BASELINES
from pdecast.report.findings.verdicts import Estimate, Test
from pdecast.report.results import Results

# A bootstrap of fewer gives intervals that are far too narrow.
FEWEST_TRAJECTORIES = 5


@dataclass(frozen=True)
class Pairs:
    results: Results
    experiment: str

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
        self, rows: pd.DataFrame, horizons: Collection[int], label: str = "", **bounds: float
    ) -> Iterator[Test]:
        for row in rows[rows["horizon"].isin(horizons)].itertuples():
            where = ", ".join(filter(None, [label, row.dataset, f"t+{row.horizon}"]))
            yield Test(where, self.estimate(row), **bounds)

    def estimate(self, row: Any) -> Estimate:
        """Models that have learned nothing can differ too, but that says nothing of a method."""
        ratio = Estimate(row.ratio, row.ci_low, row.ci_high, few(row.n))
        trivial = self.rows.query(
            "dataset == @row.dataset and against_model == 'persistence' and horizon == 1 "
            "and model in [@row.model, @row.against_model]"
        )
        has_learned = trivial.empty or (trivial["ci_high"] < 1).any()
        if ratio.doubt or has_learned or row.against_model in BASELINES:
            return ratio
        return replace(ratio, doubt="neither beats persistence")


def few(trajectories: int) -> str:
    return "too few trajectories" * (trajectories < FEWEST_TRAJECTORIES)
