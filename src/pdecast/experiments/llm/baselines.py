"""What a language model is set against, on the very frames that it is shown."""

from collections.abc import Iterator

import numpy as np
from jaxtyping import Float

from pdecast.experiments.llm.schemes import run_scheme
from pdecast.experiments.llm.scoring import MethodResult, drift, floor, score
from pdecast.experiments.llm.tasks import Posed
from pdecast.forecasters.base import Forecaster
from pdecast.forecasters.trivial import Linear, Persistence

type Predicted = Float[np.ndarray, "start step value"]


def classical(posed: Posed) -> Iterator[MethodResult]:
    """The floor, and all the methods that cost next to nothing."""
    task, context = posed.task, posed.context
    forecasts = {
        "persistence": _forecast(Persistence(), posed),
        "linear": _forecast(Linear(), posed),
        "last_value": np.broadcast_to(context[:, -1:, -1:], posed.truth.shape),
        "AR1": _autoregression(posed),
    }
    if task.spacing == "even":
        forecasts |= {name: run_scheme(name, task, context) for name in task.problem.schemes}
    yield MethodResult("floor", floor(posed))
    for name, forecast in forecasts.items():
        scores = score(posed, forecast[:, None])
        yield MethodResult(name, scores)
    if "percent" in scores:
        exact = posed.solution[:, None, task.hidden]
        yield MethodResult("reference", {"percent": drift(posed, exact)[:, 0]})


def of_forecaster(name: str, forecaster: Forecaster, posed: Posed) -> Iterator[MethodResult]:
    yield MethodResult(name, score(posed, _forecast(forecaster, posed)[:, None]))


def of_trained(
    name: str, network: Forecaster, context: int, posed: Posed
) -> Iterator[MethodResult]:
    """A network sits out the tasks unlike those it learned from: in 2D, or with fewer frames."""
    if posed.task.problem.dims == 1 and len(posed.task.shown) >= context:
        yield from of_forecaster(name, network, posed)


def _forecast(forecaster: Forecaster, posed: Posed) -> Predicted:
    grid, context = posed.task.grid, posed.context
    frames = context.reshape(*context.shape[:2], 1, *grid.shape)
    return forecaster.forecast(frames, posed.task.steps, grid).values.reshape(posed.truth.shape)


def _autoregression(posed: Posed) -> Predicted:
    """One slope and intercept for all points, fitted to the codes and rounded at each step."""
    forecasts = np.empty(posed.truth.shape)
    for forecast, codes in zip(forecasts, posed.codes, strict=True):
        before = np.stack([codes[:-1].ravel(), np.ones(codes[:-1].size)], axis=1)
        slope, intercept = np.linalg.lstsq(before, codes[1:].ravel())[0]
        frame = codes[-1]
        for step in range(posed.task.steps):
            forecast[step] = frame = np.rint(slope * frame + intercept)
    return posed.scale.reconstruct(forecasts)
