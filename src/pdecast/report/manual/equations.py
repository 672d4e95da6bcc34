"""The tables of the held-out equations, and of the calibration benchmark."""

from pathlib import Path

import pandas as pd

from pdecast.experiments.calibration.scoring import COUNTS, figures
from pdecast.report.manual.cells import code, markdown, slashed, two_digits


def held_out(reference: Path) -> str:
    return _accuracy("Equation", reference / "held-out.csv")


def fluids(reference: Path) -> str:
    return _accuracy("System", reference / "fluids.csv")


def pysindy(reference: Path) -> str:
    clean, noisy = _by_noise(reference / "pysindy.csv")
    columns = {}
    for name, rows in {"Clean": clean, "With noise": noisy}.items():
        columns[name] = slashed(rows[["terms t+32", "PySINDy t+32"]])
        columns[f"{name}: time ratio"] = rows["time ratio"].map(two_digits)
    return markdown("Equation", columns)


def calibration(reference: Path) -> str:
    table = figures(pd.read_csv(reference / "calibration.csv"))
    table = table.rename(lambda kind: "**All**" if kind == "all" else code(kind))
    styles = {name: "{:.0f}" if name in COUNTS else "{:.1%}" for name in table.columns}
    columns = {name: table[name].map(style.format) for name, style in styles.items()}
    return markdown("Kind", columns, names=False)


def _accuracy(title: str, path: Path) -> str:
    clean, noisy = _by_noise(path)
    columns = {
        "t+8 / expected": slashed(clean[["t+8", "expected"]]),
        "t+32": clean["t+32"].map(two_digits),
        "With noise: t+8 / expected": slashed(noisy[["t+8", "expected"]]),
        "With noise: t+32": noisy["t+32"].map(two_digits),
        "`persistence` t+32": clean["persistence t+32"].map(two_digits),
    }
    return markdown(title, columns)


def _by_noise(path: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    rows = pd.read_csv(path, index_col="equation")
    return rows[rows["noise"] == 0], rows[rows["noise"] > 0]


TABLES = {each.__name__: each for each in (held_out, fluids, pysindy, calibration)}
