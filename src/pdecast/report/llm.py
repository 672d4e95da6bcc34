"""The report's section on the language-model study."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from itertools import groupby
from operator import itemgetter
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from pdecast.experiments.llm.published import published_for
from pdecast.experiments.llm.summary import FIT_FROM
from pdecast.experiments.llm.sweeps import Design
from pdecast.report import llm_pictures as draw
from pdecast.report.curves import bands
from pdecast.report.gallery import Exhibit, Gallery
from pdecast.report.llm_curves import (
    ENTROPIES,
    MAIN_MODELS,
    SHARES,
    STAGED,
    belief_curves,
    error_curves,
    styles_of,
)
from pdecast.report.llm_tables import TABLES, metric_table, section_of, stage_table, with_labels
from pdecast.report.results import Json, Results, is_from_older_code
from pdecast.report.scale import BEYOND_THE_SCALE
from pdecast.report.style import Styles

# So far off that they would flatten a figure. They are drawn where the authors have them.
NAIVE = ("last_value", "AR1")
CURVES = {
    "rmse": ("llm_errors", "RMSE, in the field's units"),
    "percent": ("llm_drift", "change in the total (%)"),
}
THEIRS = "authors' "
THEIR_CURVES = "Dashed curves are the authors' published results, under their protocol."
THEIR_ROWS = "Rows marked authors' are their published results, under their protocol."
STAGES = "The three stages appear if the entropy peaks in a shaded band."


def llm_section(results: Results, gallery: Gallery) -> dict[str, Any]:
    notes = results.llm_notes
    by_sweep = results.shown(results.llm).groupby(["experiment", "protocol"], sort=False)
    return {
        "gaps": {note["model"]: note["gap"] for note in notes if "gap" in note},
        "hardware": {note["model"]: note["hardware"] for note in notes if "hardware" in note},
        "parts": [
            _Part(results, gallery, name, protocol).content(with_labels(rows))
            for (name, protocol), rows in by_sweep
        ],
    }


@dataclass(frozen=True)
class _Part:
    """One sweep, under one protocol."""

    results: Results
    gallery: Gallery
    name: str
    protocol: str

    @property
    def section(self) -> str:
        return section_of(self.name, self.protocol)

    @property
    def notes(self) -> list[Json]:
        own = self.name, self.protocol
        notes = (
            each for each in self.results.llm_notes if (each["sweep"], each["protocol"]) == own
        )
        return [each for each in notes if each["model"] not in self.results.hidden]

    def content(self, ours: pd.DataFrame) -> dict[str, Any]:
        sweep, notes = self.results.study["llm"]["sweeps"][self.name], self.notes
        design = Design(**{each.name: sweep[each.name] for each in fields(Design)})
        published = pd.concat(published_for(design, each) for each in ours["equation"].unique())
        theirs = _their_models(published, ours)
        drawn = ours[~ours["model"].isin(set(NAIVE) - set(published["model"]))]
        styles, both = styles_of(drawn, theirs, self.results.palette), pd.concat([drawn, theirs])
        return {
            "name": self.name,
            "protocol": self.protocol,
            "sweep": sweep,
            "has_slopes": "slope" in ours["metric"].values,
            "fit_from": FIT_FROM[design.vary],
            "missing": list(dict.fromkeys(note["model"] for note in notes if "gap" in note)),
            "refused": [(n["equation"], line) for n in notes for line in n.get("refused", [])],
            "older_code": any(is_from_older_code(note) for note in notes if "code" in note),
            "overview": [
                self._curves(both[both["metric"] == metric], styles, kind, label)
                for metric, (kind, label) in CURVES.items()
                if metric in ours["metric"].values
            ],
            "equations": {
                equation: list(self._equation(its, theirs[theirs["equation"] == equation], styles))
                for equation, its in ours.groupby("equation", sort=False)
            },
        }

    def _curves(self, rows: pd.DataFrame, styles: Styles, kind: str, y_label: str) -> Exhibit:
        figure = error_curves(rows, styles, y_label)
        return self.gallery.figure(figure, self.section, kind, notes=_curve_notes(rows))

    def _equation(
        self, ours: pd.DataFrame, theirs: pd.DataFrame, styles: Styles
    ) -> Iterator[Exhibit | None]:
        equation, vary = ours["equation"].iloc[0], ours["x_name"].iloc[0]
        for metric, (kind, _, _) in TABLES.items():
            table = metric_table(ours, theirs, metric)
            notes = [THEIR_ROWS] if any(row.startswith(THEIRS) for row in table.rows) else []
            yield self.gallery.table(table, self.section, kind, equation, notes=notes)
        yield self.gallery.table(stage_table(ours), self.section, "stages", equation)
        if "coverage" in ours["metric"].values:
            both = pd.concat([ours, theirs])
            rows = both[both["metric"].isin([*ENTROPIES, *SHARES])]
            notes = _curve_notes(rows) + [STAGES] * (vary in STAGED)
            figure = belief_curves(rows, styles)
            yield self.gallery.figure(figure, self.section, "beliefs", equation, notes=notes)

        stored = [p for n in self.notes if n["equation"] == equation for p in n.get("pictures", [])]
        stored.sort(key=itemgetter("model", "decoder", "x"))
        for number, (reading, group) in enumerate(groupby(stored, itemgetter("model", "decoder"))):
            by_length = [draw.Picture.of(each) for each in group]
            about = equation, *reading, f"start {by_length[0].start}"
            for kind, figure in _pictures(vary, by_length, first=number == 0):
                is_marked = kind == "space_time" and by_length[-1].scale.is_exceeded
                notes = [BEYOND_THE_SCALE] * is_marked
                yield self.gallery.figure(figure, self.section, kind, *about, notes=notes)


def _curve_notes(rows: pd.DataFrame) -> list[str]:
    has_theirs = bool(rows["label"].str.startswith(THEIRS).any())
    written = rows[rows["decoder"].fillna("") != ""]
    return bands(written, "Upright lines") + [THEIR_CURVES] * has_theirs


def _their_models(published: pd.DataFrame, ours: pd.DataFrame) -> pd.DataFrame:
    run_here = {name.lower().removesuffix("-base") for name in ours.query("decoder != ''")["model"]}
    also_here = published["model"].str.lower().str.removesuffix("-base").isin(run_here)
    theirs = published[published["model"].isin(MAIN_MODELS) | also_here]
    rank = {name: place for place, name in enumerate(MAIN_MODELS)}
    theirs = theirs.sort_values("model", kind="stable", key=lambda names: names.map(rank))
    return theirs.assign(label=THEIRS + theirs["model"])


def _pictures(vary: str, pictures: list[draw.Picture], first: bool) -> Iterator[tuple[str, Figure]]:
    longest = pictures[-1]
    if vary == "step":
        yield "space_time", draw.space_time(longest)
        if len(longest.forecast) > 1 and longest.is_line:
            yield "bias", draw.bias(longest)
    elif vary == "N_X":
        if first:  # It is the same for every model.
            yield "changes", draw.code_changes(longest)
    elif longest.likeliest is not None:
        yield "tokens", draw.token_distributions(pictures)
