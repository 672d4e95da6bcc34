"""The language-model study's curves: errors and beliefs, with the authors' beside ours."""

from itertools import cycle
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pdecast.experiments.llm.summary import CONSOLIDATED, SYNTAX_ONLY
from pdecast.forecasters.methods import METHODS
from pdecast.report.style import WIDTH, colour_of

X_LABELS = {
    "N_T": "frames shown, $N_T$ (the step is $T/N_T$)",
    "context": "frames shown, at a fixed step",
    "N_X": "points per frame, $N_X$",
    "step": "frames ahead",
}
ENTROPIES = {
    "nats_vocabulary": "over the vocabulary",
    "nats_codes": "over the codes",
    "nats_truncated": "after truncation",
}
SHARES = {
    "p_separator": "P(right separator)",
    "p_code": "P(valid code)",
    "coverage": "truth in the 90% interval",
}
MODEL_COLOURS = (
    "#d55e00",
    "#a50f60",
    "#e69f00",
    "#7b3294",
    "#8c510a",
    "#f781bf",
    "#b2182b",
    "#000",
)
AUTHORS_COLOURS = ("#3f007d", "#807dba", "#bcbddc", "#d55e00")
# Explicit schemes are dark green, and implicit ones light.
OTHER_COLOURS = (
    dict.fromkeys(["FTCS", "leapfrog"], "#00785a")
    | dict.fromkeys(["IMEX", "BTCS", "Crank-Nicolson"], "#7fcdbb")
    | {"last_value": "#d9c58b", "AR1": "#a6761d"}
)


class Styles:
    """How each line is drawn, the same in all of a sweep's figures."""

    def __init__(self, ours: pd.DataFrame, theirs: pd.DataFrame) -> None:
        self.by_label: dict[str, dict] = {}
        colours = cycle(MODEL_COLOURS)
        for line in ours.drop_duplicates("label").itertuples():
            if line.decoder:
                style = {"color": next(colours), "marker": "o", "ms": 4, "lw": 2, "zorder": 3}
            elif line.model in METHODS:
                style = {"color": colour_of(line.model), "marker": ".", "ms": 4, "lw": 1.2}
            elif line.model in OTHER_COLOURS:
                style = {"color": OTHER_COLOURS[line.model], "lw": 1}
            else:
                style = {"color": "k", "ls": ":", "lw": 1}
            self.by_label[line.label] = style
        for n, label in enumerate(theirs["label"].unique()):
            colour = AUTHORS_COLOURS[n % len(AUTHORS_COLOURS)]
            self.by_label[label] = {"color": colour, "ls": "--", "lw": 1.2}


def error_curves(rows: pd.DataFrame, styles: Styles, y_label: str) -> Figure:
    """A log-log panel per equation, from one metric's labelled rows."""
    by_equation = rows.groupby("equation", sort=False)
    lines, columns = -(-len(by_equation) // 3), min(len(by_equation), 3)
    figure = Figure(figsize=(min(WIDTH, 3 + 4 * columns), 0.6 + 3 * lines))
    for n, (equation, panel) in enumerate(by_equation):
        axes = figure.add_subplot(lines, columns, n + 1, title=equation, yscale="log")
        _draw(axes, panel, styles)
        _label_x(axes, panel)
        axes.set_ylabel(y_label if n % columns == 0 else "")
    _legend(figure, loc="outside right upper")
    return figure


def belief_curves(rows: pd.DataFrame, styles: Styles) -> Figure:
    """For one equation: the three entropies above, and below them syntax and coverage."""
    figure = Figure(figsize=(WIDTH, 5.2))
    above, below = figure.subplots(2, 3, sharex=True, sharey="row")
    titles = ENTROPIES | SHARES
    for axes, (metric, title) in zip([*above, *below], titles.items(), strict=True):
        _draw(axes, rows[rows["metric"] == metric], styles)
        axes.set_title(title)
    for axes in below:
        _label_x(axes, rows)
    if rows["x_name"].iloc[0] in ("N_T", "context"):
        for axes in above:
            _mark_stages(axes)
    below[-1].axhline(0.9, color="k", ls=":", lw=1)
    above[0].set(ylabel="entropy (nats)", ylim=(0, 1.2 * rows["value"].max()))
    below[0].set(ylabel="share", ylim=(0, 1.03))
    _legend(figure, loc="outside lower center", ncols=4)
    return figure


def _draw(axes: Axes, rows: pd.DataFrame, styles: Styles) -> None:
    for label, line in rows.groupby("label", sort=False):
        style = styles.by_label[label]
        axes.plot(line["x_value"], line["value"], label=label, **style)
    # A few starts give very wide intervals, which should not set the scale.
    axes.set_ylim(axes.get_ylim())
    for label, line in rows[rows["decoder"].fillna("") != ""].groupby("label"):
        colour = styles.by_label[label]["color"]
        axes.vlines(line["x_value"], line["ci_low"], line["ci_high"], colour, lw=1, alpha=0.5)


def _label_x(axes: Axes, rows: pd.DataFrame) -> None:
    x = rows["x_value"]
    ticks = [tick for tick in (1, 2, 4, 10, 20, 40, 100) if x.min() <= tick <= x.max()]
    axes.set(xscale="log", xlabel=X_LABELS[rows["x_name"].iloc[0]])
    axes.set_xticks(ticks or sorted(set(x)), map(str, ticks or sorted(set(x))))
    axes.set_xticks([], minor=True)


def _mark_stages(axes: Axes) -> None:
    left, right = axes.get_xlim()
    axes.axvspan(SYNTAX_ONLY * 1.1, CONSOLIDATED, color="#000", alpha=0.05, lw=0)
    stages = {
        "syntax": SYNTAX_ONLY * 0.92,
        "exploratory": 3.6,
        "consolidation": CONSOLIDATED * 1.05,
    }
    for stage, x in stages.items():
        if left * 0.9 < x < right * 0.9:
            axes.text(x, 0.94, stage, transform=axes.get_xaxis_transform(), size=7, color="#555")
    axes.set_xlim(left, right)


def _legend(figure: Figure, **placement: Any) -> None:
    handles = {line.get_label(): line for axes in figure.axes for line in axes.get_lines()}
    named = [line for label, line in handles.items() if not str(label).startswith("_")]
    figure.legend(handles=named, **placement)
