"""`speed.csv` as the manual shows it: a line for each of our variants, beside its baseline."""

import pandas as pd

from pdecast.experiments.markdown import markdown_table

HEADER = "Benchmark", "Size", "Variant", "Seconds", "Speed-up", "Peak MB", "NRMSE"


def as_markdown(table: pd.DataFrame) -> str:
    """The baseline's figures are in brackets."""
    lines = []
    for (benchmark, size), rows in table.groupby(["benchmark", "size"], sort=False):
        is_baseline = rows["variant"] == "baseline"
        baseline = rows[is_baseline].iloc[0] if is_baseline.any() else pd.Series()
        place = f"`{benchmark}`", str(size).replace(";", ", ")
        for _, row in rows[~is_baseline].iterrows():
            seconds, peak, error = (
                _beside(row.get(name), baseline.get(name), style)
                for name, style in (("seconds", ".3g"), ("peak_mb", ".0f"), ("nrmse", ".1e"))
            )
            speedup = _beside(row["speedup"], None, ".1f")
            lines.append((*place, f"`{row['variant']}`", seconds, speedup, peak, error))
            place, baseline = ("", ""), pd.Series()
    return markdown_table(HEADER, lines)


def _beside(ours: float | None, theirs: float | None, style: str) -> str:
    if pd.isna(ours):
        return ""
    return f"{ours:{style}}" + ("" if pd.isna(theirs) else f" ({theirs:{style}})")
