"""The command `backtest`."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from pdecast.cli.options import AsJson, File, Input, json_text


@Parameter(name="*", group="Reading the file")
@dataclass(frozen=True, kw_only=True)
class Scored(Input):
    frames: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None
    """The frames that may be predicted, as a Python slice such as 100:. By default all."""


ALL = Scored()


def backtest(
    file: File,
    /,
    *,
    steps: int = 16,
    methods: str | None = None,
    checkpoint: Path | None = None,
    windows: int = 8,
    context: int | None = None,
    out: Path | None = None,
    plot: Path | None = None,
    picking: Scored = ALL,
    as_json: AsJson = False,
) -> None:
    """Score methods over many windows of a file, beside the errors that auto expected.

    Parameters
    ----------
    steps
        How many frames each window predicts.
    methods
        Names such as auto,terms. By default auto, persistence, mean, linear, dmd and seasonal.
    checkpoint
        The folder of a training run. Its model is scored too, and is a candidate of auto.
    windows
        How many forecasts to make, at most. They are spread evenly over the file.
    context
        How many frames each starts from. By default those that forecast would take.
    out
        A .csv to write, with a row for each method, window and lead.
    plot
        A .png to draw the errors in.
    """
    from pdecast.api import backtest_output, backtesting, summary

    backtest_output.check(out, plot, file)
    result = backtesting.backtest(
        file, steps, methods=methods, checkpoint=checkpoint, windows=windows, context=context,
        **picking.keywords,
    )  # fmt: skip
    backtest_output.write(result, out, plot)
    if as_json:
        rows = backtest_output.as_table(result).replace({math.nan: None}).to_dict("records")
        warnings = result.attrs["warnings"].splitlines()
        print(json_text({"rows": rows, "notes": result.assumed, "warnings": warnings}))
        return
    print(summary.of_backtest(result))
    if out or plot:
        print("\nWrote", " and ".join(str(each) for each in (out, plot) if each))
