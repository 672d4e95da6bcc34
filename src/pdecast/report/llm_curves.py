"""The language-model study's curves: errors and beliefs, with the authors' beside ours."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pdecast.experiments.llm.summary import CONSOLIDATED, SYNTAX_ONLY
from pdecast.report.style import (
    WIDTH,
    Palette,
    Styles,
    add_legend,
    grid_of_panels,
    label_y,
    told_apart,
)

X_LABELS = {
    "N_T": "frames shown, $N_T$",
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
# The sweeps in which the three stages could appear.
STAGED = ("N_T", "context")
AUTHORS_COLOURS = ("#3f007d", "#807dba", "#bcbddc")
# The authors' main models. Their others are drawn where we ran one of the same name.
MAIN_MODELS = ("Llama-3.1-8B", "Llama-3.2-3B", "Llama-3.2-1B")
MARKERS = {"median": "o", "greedy": "s", "sample": "D"}
# Explicit schemes are dark olive, and implicit ones light.
YARDSTICKS: Styles = {
    "FTCS": {"color": "#666633"},
    "leapfrog": {"color": "#666633", "marker": "x"},
    "IMEX": {"color": "#bbcc33"},
    "BTCS": {"color": "#bbcc33", "marker": "+", "ms": 4},
    "Crank-Nicolson": {"color": "#bbcc33", "marker": "x"},
    "last_value": {"color": "#d9c58b"},
    "AR1": {"color": "#a6761d"},
    "reference": {"color": "k", "ls": "-."},
}


def styles_of(ours: pd.DataFrame, theirs: pd.DataFrame, palette: Palette) -> Styles:
    """How the line with each label is drawn."""
    styles: Styles = {}
    for line in ours.drop_duplicates("label").itertuples():
        if line.decoder:
            name = line.model.removesuffix("+words")
            style = {"color": palette[name], "marker": MARKERS[line.decoder], "ms": 3, "lw": 1.6}
            styles[line.label] = style | {"zorder": 3, "ls": "-" if name == line.model else "-."}
        elif line.model in palette:
            styles[line.label] = {"color": palette[line.model], "marker": ".", "ms": 3}
        else:
            styles[line.label] = YARDSTICKS.get(line.model, {"color": "k", "ls": ":"}) | {"lw": 0.8}
    known = palette | dict(zip(MAIN_MODELS, AUTHORS_COLOURS, strict=True))
    for line in theirs.drop_duplicates("label").itertuples():
        styles[line.label] = {"color": known.get(line.model, "k"), "ls": "--"}
    return told_apart(styles)


def error_curves(rows: pd.DataFrame, styles: Styles, y_label: str) -> Figure:
    """A log-log panel per equation, from one metric's labelled rows."""
    by_equation = rows.groupby("equation", sort=False)
    figure, panels = grid_of_panels(len(by_equation))
    for axes, (equation, panel) in zip(panels, by_equation, strict=True):
        axes.set(title=equation, yscale="log")
        _draw(axes, panel, styles)
        _label_x(axes, panel)
    label_y(panels, y_label)
    add_legend(figure)
    return figure


def belief_curves(rows: pd.DataFrame, styles: Styles) -> Figure:
    """For one equation: the three entropies above, and below them syntax and coverage."""
    figure = Figure(figsize=(WIDTH, 3.4))
    above, below = figure.subplots(2, 3, sharex=True, sharey="row")
    titles = ENTROPIES | SHARES
    for axes, (metric, title) in zip([*above, *below], titles.items(), strict=True):
        _draw(axes, rows[rows["metric"] == metric], styles)
        axes.set_title(title)
    for axes in below:
        _label_x(axes, rows)
    if rows["x_name"].iloc[0] in STAGED:
        for axes in above:
            _mark_stages(axes)
    below[-1].axhline(0.9, color="k", ls=":", lw=1)
    above[0].set(ylabel="entropy (nats)", ylim=(0, 1.2 * rows["value"].max()))
    below[0].set(ylabel="share", ylim=(0, 1.03))
    add_legend(figure)
    return figure


def _draw(axes: Axes, rows: pd.DataFrame, styles: Styles) -> None:
    for label, line in rows.groupby("label", sort=False):
        style = styles[label]
        axes.plot(line["x_value"], line["value"], label=label, **style)
    # A few starts give very wide intervals, which should not set the scale.
    axes.set_ylim(axes.get_ylim())
    for label, line in rows[rows["decoder"].fillna("") != ""].groupby("label"):
        colour = styles[label]["color"]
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
            axes.text(x, 0.94, stage, transform=axes.get_xaxis_transform(), size=5, color="#555")
    axes.set_xlim(left, right)
