"""What is measured on each window, and the figures that sum the windows up."""

import time

import numpy as np
import pandas as pd

from pdecast.api.verification import error_ratio, share_as_expected, true_errors
from pdecast.experiments.calibration.windows import Window
from pdecast.experiments.equations.solvers import STEPS
from pdecast.forecasters.auto import Auto
from pdecast.forecasters.terms.explain import explain

LEADS = (1, 8, 32)
COUNTS = ("windows", "false and identified")
"""The other figures are shares."""


def measure(window: Window) -> dict[str, object]:
    context, truth, grid = window.load()
    started = time.process_time()
    forecast = Auto(intervals=True).forecast(context[None], STEPS, grid)
    seconds = time.process_time() - started
    made = forecast.diagnostics
    errors = true_errors(forecast.values[0], truth, context)
    inside = (made["low"][0] <= truth) & (truth <= made["high"][0])
    found, law = explain(context, grid), window.source.true_law
    return {
        "window": window.name,
        "kind": window.kind,
        "method": made["method"][0],
        **{f"error_{lead}": errors.forecast[lead - 1] for lead in LEADS},
        **{f"expected_{lead}": made["expected_error"][0, lead - 1] for lead in LEADS},
        "in_bounds": inside.mean(where=~np.isnan(truth)),
        "over_persistence": error_ratio(errors.forecast, errors.persistence).max(),
        "verdict": found.verdict,
        "true_equation": law is not None and law.agrees_with(found.equations, found.time_order),
        "seconds": seconds,
    }


def figures(table: pd.DataFrame) -> pd.DataFrame:
    """From the rows of `measure`: a row for each kind, and one for all."""
    groups = {str(kind): rows for kind, rows in table.groupby("kind", sort=False)} | {"all": table}
    return pd.DataFrame.from_dict({kind: _figures(rows) for kind, rows in groups.items()}, "index")


def _figures(rows: pd.DataFrame) -> dict[str, float]:
    errors, expected = (
        rows[[f"{name}_{lead}" for lead in LEADS]].to_numpy() for name in ("error", "expected")
    )
    identified = rows["verdict"] == "identified"
    return {
        "windows": len(rows),
        "within 3×": share_as_expected(errors, expected),
        "over 10×": 1 - np.mean(error_ratio(errors, expected) <= 10),
        "in 90% bounds": rows["in_bounds"].mean(),
        "within 1.2× persistence": np.mean(rows["over_persistence"] <= 1.2),
        "true and identified": np.mean(identified & rows["true_equation"]),
        "false and identified": np.sum(identified & ~rows["true_equation"]),
    }
