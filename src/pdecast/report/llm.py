"""The report's section on the language-model study."""

import json
from collections.abc import Iterator
from dataclasses import fields
from itertools import groupby
from operator import itemgetter
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from pdecast.errors import PdecastError
from pdecast.experiments.llm.published import published_for
from pdecast.experiments.llm.summary import FIT_FROM
from pdecast.experiments.llm.sweeps import Design
from pdecast.report import llm_pictures as draw
from pdecast.report.llm_curves import ENTROPIES, SHARES, Styles, belief_curves, error_curves
from pdecast.report.llm_tables import error_table, stage_table
from pdecast.report.results import Results, is_from_older_code
from pdecast.report.style import as_data_url

# The authors' main models. Their others are drawn where we ran one of the same name.
MAIN_MODELS = ("Llama-3.1-8B", "Llama-3.2-3B", "Llama-3.2-1B")
# So far off that they would flatten a figure. They are drawn where the authors have them.
NAIVE = ("last_value", "AR1")

type Note = dict[str, Any]


def llm_section(results: Results) -> dict[str, Any] | None:
    sweeps = results.study.get("llm", {}).get("sweeps")
    if not sweeps:
        return None
    try:
        names = dict.fromkeys(["experiment", "equation", "model", "decoder"], str)
        table = pd.read_csv(results.folder / "llm.csv", converters=names)
        notes: list[Note] = json.loads((results.folder / "llm.json").read_text())
    except FileNotFoundError as error:
        raise PdecastError(f"{error.filename} is missing; run the study again") from None
    return {
        "gaps": {note["model"]: note["gap"] for note in notes if "gap" in note},
        "hardware": {note["model"]: note["hardware"] for note in notes if "hardware" in note},
        "parts": [
            _part(name, sweeps[name], protocol, rows, notes)
            for (name, protocol), rows in table.groupby(["experiment", "protocol"], sort=False)
            if name in sweeps
        ],
    }


def _part(
    name: str, sweep: dict[str, Any], protocol: str, rows: pd.DataFrame, notes: list[Note]
) -> dict[str, Any]:
    notes = [note for note in notes if (note["sweep"], note["protocol"]) == (name, protocol)]
    design = Design(**{each.name: sweep[each.name] for each in fields(Design)})
    decoded = rows["model"] + ", " + rows["decoder"]
    ours = rows.assign(label=decoded.where(rows["decoder"] != "", rows["model"]))
    published = pd.concat(published_for(design, each) for each in ours["equation"].unique())
    theirs = _their_models(published, ours)
    drawn = ours[~ours["model"].isin(set(NAIVE) - set(published["model"]))]
    styles, both = Styles(drawn, theirs), pd.concat([drawn, theirs])

    def curves(metric: str, y_label: str) -> str | None:
        if metric not in ours["metric"].values:
            return None
        return as_data_url(error_curves(both[both["metric"] == metric], styles, y_label))

    return {
        "name": name,
        "protocol": protocol,
        "sweep": sweep,
        "fit_from": FIT_FROM[design.vary],
        "missing": list(dict.fromkeys(note["model"] for note in notes if "gap" in note)),
        "refused": [(note["equation"], line) for note in notes for line in note.get("refused", [])],
        "older_code": any(is_from_older_code(note) for note in notes if "code" in note),
        "errors": curves("rmse", "RMSE"),
        "drift": curves("percent", "change in the total (%)"),
        "equations": {
            equation: _equation(its, theirs[theirs["equation"] == equation], styles, notes)
            for equation, its in ours.groupby("equation", sort=False)
        },
    }


def _their_models(published: pd.DataFrame, ours: pd.DataFrame) -> pd.DataFrame:
    run_here = {name.lower().removesuffix("-base") for name in ours.query("decoder != ''")["model"]}
    also_here = published["model"].str.lower().str.removesuffix("-base").isin(run_here)
    theirs = published[published["model"].isin(MAIN_MODELS) | also_here]
    rank = {name: place for place, name in enumerate(MAIN_MODELS)}
    theirs = theirs.sort_values("model", kind="stable", key=lambda names: names.map(rank))
    return theirs.assign(label="authors' " + theirs["model"])


def _equation(
    ours: pd.DataFrame, theirs: pd.DataFrame, styles: Styles, notes: list[Note]
) -> dict[str, Any]:
    equation, vary = ours["equation"].iloc[0], ours["x_name"].iloc[0]
    beliefs = pd.concat([ours, theirs])
    beliefs = beliefs[beliefs["metric"].isin([*ENTROPIES, *SHARES])]
    believed = "coverage" in ours["metric"].values
    stored = [p for note in notes if note["equation"] == equation for p in note.get("pictures", [])]
    pictures: list[dict[str, Any]] = []
    for (model, decoder), group in groupby(
        sorted(stored, key=itemgetter("model", "decoder", "x")), itemgetter("model", "decoder")
    ):
        by_length = [draw.Picture.of(each) for each in group]
        about = {"model": model, "decoder": decoder, "start": by_length[0].start}
        pictures += [
            about | {"kind": kind, "image": as_data_url(figure)}
            for kind, figure in _pictures(vary, by_length, first=not pictures)
        ]
    return {
        "tables": [error_table(ours, theirs), stage_table(ours)],
        "beliefs": as_data_url(belief_curves(beliefs, styles)) if believed else None,
        "pictures": pictures,
    }


def _pictures(vary: str, pictures: list[draw.Picture], first: bool) -> Iterator[tuple[str, Figure]]:
    longest = pictures[-1]
    if vary == "step":
        yield "rollout", draw.space_time(longest)
        if len(longest.forecast) > 1 and longest.is_line:
            yield "bias", draw.bias(longest)
    elif vary == "N_X":
        if first:  # It is the same for every model.
            yield "changes", draw.code_changes(longest)
    elif longest.likeliest is not None:
        yield "tokens", draw.token_distributions(pictures)
