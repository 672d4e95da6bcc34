"""Measure one of the benchmark's tables."""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Annotated, Literal

import cyclopts
import pandas as pd

from pdecast.experiments.equations import benchmark, development, fluids, held_out
from pdecast.storage.atomic import atomic

SETS: dict[str, benchmark.Problems] = {
    "held-out": held_out.EQUATIONS,
    "fluids": fluids.FLUIDS,
    "development": development.EQUATIONS,
}


def main(
    table: Literal["accuracy", "pysindy", "cost"] = "accuracy",
    *,
    equations: Literal["held-out", "fluids", "development"] = "held-out",
    noise: Annotated[tuple[float, ...], cyclopts.Parameter(consume_multiple=True)] = (0.0,),
    out: Path | None = None,
) -> None:
    """Measure `terms` and `auto`.

    Parameters
    ----------
    table
        What to measure. The comparison with PySINDy needs that package.
    equations
        Which set to forecast.
    noise
        The deviations of added white noise, each as a share of a field's.
    out
        A CSV file for the table.
    """
    measure = benchmark.accuracy if table == "accuracy" else benchmark.against_pysindy
    by_noise = (measure(SETS[equations], share) for share in noise)
    rows = pd.DataFrame(_printed(benchmark.cost() if table == "cost" else chain(*by_noise)))
    if out:
        with atomic(out) as draft:
            rows.to_csv(draft, index=False, float_format="%.4g")


def _printed(rows: Iterable[benchmark.Measurement]) -> Iterator[benchmark.Measurement]:
    """As Markdown, each as soon as it is measured."""
    for index, row in enumerate(rows):
        if not index:
            print("|", " | ".join(row), "|\n" + "|---" * len(row) + "|")
        cells = (cell if isinstance(cell, str) else f"{cell:.2g}" for cell in row.values())
        print("|", " | ".join(cells), "|", flush=True)
        yield row


if __name__ == "__main__":
    cyclopts.run(main)
