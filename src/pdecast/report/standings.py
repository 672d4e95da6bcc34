"""Who has the lowest error on each data set, whichever experiment each method ran in."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any

import pandas as pd

from pdecast.report.estimate import Estimate
from pdecast.report.results import ENTRY, Results
from pdecast.report.tables import label_of

# The lead at which a winner is named, or else the last before it.
FAR = 16
# Errors within this ratio are a tie, as when one method has chosen another's forecast.
TIE = 1.01


@dataclass(frozen=True)
class Margin:
    """Of one entry's error over another's."""

    ratio: Estimate
    is_paired: bool

    @property
    def is_clear(self) -> bool:
        return self.ratio.low > 1


@dataclass(frozen=True, eq=False)
class Standing:
    dataset: str
    errors: pd.DataFrame
    """A row for each entry and horizon. Its `label` names the method, and where it was trained.

    One entry of each method is `chosen`, by the validation error.
    """
    paired: dict[tuple[Any, ...], Estimate]
    """By the horizon, and by the run and variant of each of the two."""

    @cached_property
    def horizons(self) -> list[int]:
        return sorted(map(int, self.errors["horizon"].unique()))

    @property
    def lead(self) -> int:
        return max((each for each in self.horizons if each <= FAR), default=self.horizons[0])

    def ranked(self, horizon: int | None = None) -> pd.DataFrame:
        rows = self.errors[self.errors["horizon"] == (horizon or self.lead)]
        return rows.sort_values("value", kind="stable")

    def best(self, horizon: int | None = None) -> pd.DataFrame:
        """Each method's chosen entry, in order."""
        rows = self.ranked(horizon)
        return rows[rows["chosen"]]

    def podium(self, horizon: int | None = None) -> tuple[list[Any], Any | None]:
        """The entries that tie for the lowest error, and the next method's."""
        rows: list[Any] = list(self.best(horizon).itertuples())
        winners = [row for row in rows if not row.value > TIE * rows[0].value]
        return winners, next(iter(rows[len(winners) :]), None)

    def margin(self, one: Any, other: Any) -> Margin:
        """Two entries are paired if they meet in some experiment."""
        key = one.horizon, one.run, one.variant, other.run, other.variant
        if key in self.paired:
            return Margin(self.paired[key], is_paired=True)
        return Margin(Estimate.of(one) / Estimate.of(other), is_paired=False)


def standings_of(results: Results) -> list[Standing]:
    """The data sets that a user brought come first, then those that their own models ran on."""

    def precedence(standing: Standing) -> tuple[bool, bool]:
        has_own_model = standing.errors["model"].isin(results.own_models).any()
        return standing.dataset not in results.own_datasets, not has_own_model

    return sorted(_standings(results), key=precedence)


def _standings(results: Results) -> Iterator[Standing]:
    entries = results.shown(results.entries).merge(results.means[ENTRY].drop_duplicates())
    entries = entries[~entries["variant"].str.contains(r"shift=(?!0\b)")].drop_duplicates(ENTRY)
    for dataset, its in entries.groupby("dataset", sort=False):
        alike = _scored_alike(results, its)
        firsts = alike.drop_duplicates(ENTRY[:3]).drop_duplicates("run")
        trained_in = firsts["experiment"].where(firsts["seed"].notna(), "")
        labels = [
            f"{model}, {experiment}" if experiment else label_of(model, variant)
            for model, variant, experiment in zip(
                firsts["model"], firsts["variant"], trained_in, strict=True
            )
        ]
        firsts = firsts[[*ENTRY, "run", "split"]].assign(label=labels, trained_in=trained_in)
        firsts["chosen"] = _is_chosen(results, firsts)
        yield Standing(str(dataset), firsts.merge(results.means), _paired(results, alike))


def _is_chosen(results: Results, entries: pd.DataFrame) -> pd.Series:
    """To choose by the test error would favour a method that was trained in many experiments."""
    errors = list(map(results.validation_error, entries["run"], entries["dataset"]))
    in_order = entries.assign(error=errors).sort_values("error", kind="stable")
    return ~in_order.duplicated("model")


def _scored_alike(results: Results, entries: pd.DataFrame) -> pd.DataFrame:
    """Those that were scored in the study's usual way or, if none was, as the first test was.

    If a user's own models ran, it is a way in which they were scored.
    """
    changes = [results.study["experiments"][name]["evaluation"] for name in entries["experiment"]]
    own = list(compress(changes, entries["model"].isin(results.own_models)))
    wanted = min(own or changes, key=lambda each: (bool(each), each.get("split") == "validation"))
    return entries[[each == wanted for each in changes]]


def _paired(results: Results, entries: pd.DataFrame) -> dict[tuple[Any, ...], Estimate]:
    runs = entries[[*ENTRY, "run"]]
    against = runs.rename(columns={key: f"against_{key}" for key in ("model", "variant", "run")})
    return {
        (r.horizon, r.run, r.variant, r.against_run, r.against_variant): Estimate.of(r)
        for r in results.comparisons.rename(columns={"ratio": "value"})
        .merge(runs)
        .merge(against)
        .itertuples()
    }
