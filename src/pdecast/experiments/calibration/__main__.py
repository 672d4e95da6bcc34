"""Run the calibration benchmark, and print its figures."""

import sys
from pathlib import Path
from typing import Annotated

import cyclopts
import pandas as pd

from pdecast.experiments.calibration import scoring
from pdecast.experiments.calibration.windows import WindowSet, windows
from pdecast.storage.atomic import atomic


def main(
    *,
    which: Annotated[WindowSet, cyclopts.Parameter("--windows")] = "held-out",
    out: Path | None = None,
) -> None:
    """Measure how well `auto` knows its error, and `explain` its equation.

    Parameters
    ----------
    which
        Which set to forecast. The real records need the extra `records`.
    out
        A CSV table with a row for each window. Those that it has already are not run again.
    """
    chosen = windows(which)
    rows = pd.read_csv(out).to_dict("records") if out and out.exists() else []
    done = {row["window"] for row in rows}
    for number, (name, window) in enumerate(chosen.items(), start=1):
        if name in done:
            continue
        print(f"{number}/{len(chosen)} {name}", file=sys.stderr)
        rows.append(scoring.measure(window))
        if out:
            with atomic(out) as draft:
                pd.DataFrame(rows).to_csv(draft, index=False)
    figures = scoring.figures(pd.DataFrame(row for row in rows if row["window"] in chosen))
    shares = {column: "{:.1%}".format for column in figures if column not in scoring.COUNTS}
    print(figures.to_string(formatters=shares))


if __name__ == "__main__":
    cyclopts.run(main)
