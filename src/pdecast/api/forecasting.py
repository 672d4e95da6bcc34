"""`pdecast.forecast`."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import xarray as xr

from pdecast.api.opening import Data, PathLike, Picking, context_of
from pdecast.api.prediction import Prediction, as_dataset, run_method
from pdecast.api.preprocess.context import Context
from pdecast.api.preprocess.earlier import lengthened
from pdecast.errors import PdecastError
from pdecast.forecasters.methods import METHODS
from pdecast.imports import look_up
from pdecast.progress import doing, shown

if TYPE_CHECKING:
    from pdecast.api.equation import Equation


@shown("reading the frames")
def forecast(
    data: Data,
    steps: int = 16,
    *,
    method: str = "auto",
    checkpoint: PathLike | None = None,
    terms: str | Sequence[str] | None = None,
    model: PathLike | None = None,
    decoder: str | None = None,
    intervals: bool = False,
    equation: "Equation | PathLike | None" = None,
    **picking: Unpack[Picking],
) -> xr.Dataset:
    """Predict the `steps` frames that follow `frames`, which are by default the last 16.

    `data` is a path, or comes from `pdecast.open` or from xarray. With `auto`, the result also
    holds `expected_error` and the attribute `skill`. `terms` are more candidates for the equation,
    such as "u_x/x, sin(x)*u". `intervals` adds 90% bounds. `model` and `decoder` go with `llm`.
    `equation` is a result of `pdecast.explain`, or its file. It is solved in place of any method.
    """
    options = {"model": model and os.fspath(model), "decoder": decoder, "intervals": intervals}
    if equation is not None:
        check_alone(method, checkpoint=checkpoint, terms=terms, **options)
        return solved(equation, data, steps, **picking).labelled()
    context = context_of(data, steps, **picking)
    return predict(context, steps, method, checkpoint, terms=terms, **options).labelled()


def check_alone(method: str, **options: Any) -> None:
    """An equation is itself the method."""
    if others := [key for key, value in ({"method": method != "auto"} | options).items() if value]:
        raise PdecastError(f"--equation is solved as it is, so it takes no --{others[0]}")


@shown("solving the equation")
def solved(
    equation: "Equation | PathLike", data: Data, steps: int, **picking: Unpack[Picking]
) -> Prediction:
    from pdecast.api.equation import Equation, load_equation  # SymPy is slow to import.

    found = equation if isinstance(equation, Equation) else load_equation(equation)
    return found.predict(data, steps, **picking)


def predict(
    context: Context, steps: int, method: str, checkpoint: PathLike | None, **options: Any
) -> Prediction:
    if look_up(METHODS, method, "method").long_record:
        context = lengthened(context)
    doing(f"forecasting by {method}")
    made = run_method(context, steps, method, Path(checkpoint) if checkpoint else None, **options)
    return Prediction(context, made, as_dataset(context, made, method))
