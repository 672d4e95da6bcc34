"""Print one of the benchmark's tables as Markdown."""

from collections.abc import Iterable
from typing import Literal

import cyclopts

from pdecast.experiments.equations import benchmark, development, fluids, held_out

SETS: dict[str, benchmark.Problems] = {
    "held-out": held_out.EQUATIONS,
    "fluids": fluids.FLUIDS,
    "development": development.EQUATIONS,
}


def main(
    table: Literal["accuracy", "pysindy", "cost"] = "accuracy",
    *,
    equations: Literal["held-out", "fluids", "development"] = "held-out",
    noise: float = 0.0,
) -> None:
    """Measure `terms` and `auto`.

    Parameters
    ----------
    table
        What to measure. The comparison with PySINDy needs that package.
    equations
        Which set to forecast.
    noise
        The deviation of added white noise, as a share of each field's.
    """
    measure = benchmark.accuracy if table == "accuracy" else benchmark.against_pysindy
    _print(benchmark.cost() if table == "cost" else measure(SETS[equations], noise))


def _print(rows: Iterable[benchmark.Measurement]) -> None:
    for index, row in enumerate(rows):
        if not index:
            print("|", " | ".join(row), "|\n" + "|---" * len(row) + "|")
        cells = (cell if isinstance(cell, str) else f"{cell:.1e}" for cell in row.values())
        print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    cyclopts.run(main)
