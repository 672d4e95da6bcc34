"""A backtest as a table and as a plot."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from pdecast.api.output import BACKTEST_COLUMNS, check_target, writing
from pdecast.api.plots import save
from pdecast.api.verification import NEGLIGIBLE

# A logarithmic axis has no room for an error of zero.
ROUND_OFF = 1e-16
EXPECTED = {"color": "black", "linestyle": "--", "label": "expected by auto"}


def as_table(result: xr.Dataset) -> pd.DataFrame:
    """A row for each method, origin and lead. Only those of `auto` have the last two columns."""
    table = result.to_dataframe(BACKTEST_COLUMNS[:3]).reset_index()
    table = table.reindex(columns=BACKTEST_COLUMNS)
    table.loc[table["model"] != "auto", BACKTEST_COLUMNS[-2:]] = np.nan
    return table


def check(out: Path | None, plot: Path | None, sources: Sequence[Path]) -> None:
    if out:
        check_target(out, "--out", (".csv",), sources, "backtest")
    if plot:
        check_target(plot, "--plot", (".png",), sources, "backtest")


def write(result: xr.Dataset, out: Path | None, plot: Path | None) -> None:
    with writing(out, plot) as draft_of:
        if out:
            as_table(result).to_csv(draft_of(out), index=False, float_format="%.6g")
        if plot:
            save(_figure(result), draft_of(plot))


def _figure(result: xr.Dataset) -> Figure:
    panels = 3 if "expected_error" in result else 2
    figure = Figure((4.2 * panels, 4), layout="constrained")
    by_lead, by_origin, *rest = figure.subplots(1, panels)
    lines = [
        (errors, {"label": errors["model"].item(), "color": f"C{place}"})
        for place, errors in enumerate(result["error"])
    ]
    if rest:
        lines.append((result["expected_error"], EXPECTED))
        _against_expected(rest[0], result)
    for errors, style in lines:
        errors = errors.clip(ROUND_OFF)
        by_lead.semilogy(errors["lead"], errors.mean("origin"), marker=".", **style)
        by_origin.semilogy(errors["origin"], errors.mean("lead"), marker=".", **style)
    by_lead.set(title="Mean over the windows", xlabel="frames ahead", ylabel="NRMSE")
    by_origin.set(title="Mean over the leads", xlabel="last frame of the context")
    by_origin.sharey(by_lead)
    for panel in (by_lead, by_origin):
        panel.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
    entries = by_lead.get_legend_handles_labels()
    figure.legend(*entries, loc="outside lower center", ncols=8, frameon=False)
    return figure


def _against_expected(panel: Axes, result: xr.Dataset) -> None:
    errors, expected = (
        each.clip(ROUND_OFF)
        for each in (result["error"].sel(model="auto"), result["expected_error"])
    )
    both = np.append(errors, expected)
    ends = np.array([np.fmin.reduce(both, initial=1) / 3, np.fmax.reduce(both, initial=0) * 3])
    ends = np.sort(ends.clip(ROUND_OFF))
    panel.fill_between(ends, ends / 3, ends * 3, color="0.9")
    panel.fill_between([0, NEGLIGIBLE], 0, NEGLIGIBLE, color="0.9")
    dots = panel.scatter(expected, errors, s=10, c=errors["lead"].broadcast_like(errors))
    panel.set(xscale="log", yscale="log", xlim=ends, ylim=ends, xlabel="expected", ylabel="true")
    panel.minorticks_off()
    panel.set_title("Errors of auto; grey is as expected")
    panel.figure.colorbar(dots, label="frames ahead", ticks=MaxNLocator("auto", integer=True))
