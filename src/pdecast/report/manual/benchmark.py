"""The tables of the study `benchmark`, and of the speed benchmarks."""

from pathlib import Path

import pandas as pd

from pdecast.evaluation.geometric_mean import GMEAN
from pdecast.experiments.speed.summary import as_markdown
from pdecast.report.manual.cells import code, limits, markdown, means, rows_of, two_digits
from pdecast.report.tables import best_published, published_emulators

RIVALS = "persistence", "linear", "dmd", "pysindy", "terms", "icnpde_fit_shipped", "auto"


def paper_resolution(reference: Path) -> str:
    rows = rows_of(reference / "benchmark", "paper_resolution")
    ours = means(rows, "auto").map(two_digits)
    theirs = best_published().pivot_table("nrmse", "dataset", "horizon", aggfunc="first")
    both = ours + (" (" + theirs + ")").reindex_like(ours).fillna("")
    columns = {f"t+{lead}": both[lead] for lead in (4, 8, 16, 32)}
    interval = _limits(rows[rows["horizon"] == 32])
    return markdown(
        "Data set", columns | {"Its 95% interval": interval} | _seconds(reference, rows)
    )


def rivals(reference: Path) -> str:
    """Each at the last horizon that its data set has."""
    rows = rows_of(reference / "benchmark", "paper_resolution")
    last = rows[rows["horizon"] == rows.groupby("dataset")["horizon"].transform("max")]
    return markdown("Data set", {code(name): _values(last, name) for name in RIVALS})


def apebench(reference: Path) -> str:
    rows = rows_of(reference / "benchmark", "apebench", GMEAN)
    theirs = published_emulators().groupby("dataset", sort=False)
    grids = theirs["points"].first().astype(str) + theirs["dims"].first().map(
        {1: "", 2: "²", 3: "³"}
    )
    columns = {"Scenario": theirs["scenario"].first().map(code), "Grid": grids}
    columns |= {"Best published": theirs[GMEAN].min().map("{:.3f}".format)}
    columns |= {code(name): _values(rows, name) for name in ("pysindy", "auto")}
    return markdown(
        "Data set", columns | {"Its 95% interval": _limits(rows)} | _seconds(reference, rows)
    )


def speed(reference: Path) -> str:
    return as_markdown(pd.read_csv(reference / "speed.csv"))


def _values(rows: pd.DataFrame, model: str) -> pd.Series:
    return rows[rows["model"] == model].set_index("dataset")["value"].map(two_digits)


def _limits(rows: pd.DataFrame) -> pd.Series:
    return limits(rows[rows["model"] == "auto"].set_index("dataset"))


def _seconds(reference: Path, rows: pd.DataFrame) -> dict[str, pd.Series]:
    costs = pd.read_csv(reference / "benchmark/runs/auto/costs.csv", index_col="dataset")
    return {"Seconds": costs.loc[rows["dataset"].unique(), "seconds_per_rollout"].map(two_digits)}


TABLES = {each.__name__: each for each in (paper_resolution, rivals, apebench, speed)}
