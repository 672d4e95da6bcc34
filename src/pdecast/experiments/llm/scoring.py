"""Scores of one method on a posed task, for each start and step, in physical units."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Float

from pdecast.experiments.llm.tasks import Posed

type Scores = dict[str, Float[np.ndarray, "start step"]]
type Repeated = Float[np.ndarray, "start repeat step value"]

# The points at which the authors integrate a start.
QUADRATURE = 1000


@dataclass(frozen=True, eq=False)
class MethodResult:
    model: str
    scores: Scores
    decoder: str = ""
    kept: list[dict[str, Any]] | None = None
    """For each start, whatever else is worth keeping."""


def score(posed: Posed, forecast: Repeated) -> Scores:
    """Means over the repeats. `percent` is the drift of a total that closed walls conserve."""
    scores = _errors(forecast - posed.truth[:, None])
    if posed.task.problem.wall is None and posed.task.steps > 1:
        scores["percent"] = drift(posed, forecast)
    return {name: each.mean(axis=1) for name, each in scores.items()}


def floor(posed: Posed) -> Scores:
    """What quantisation alone costs. For one step, the authors take it over the whole solution."""
    error = posed.quantised - posed.solution
    if posed.protocol == "authors" and posed.task.steps == 1:
        return _errors(error.reshape(len(error), 1, -1))
    return _errors(error[:, posed.task.hidden])


def drift(posed: Posed, forecast: Repeated) -> Float[np.ndarray, "start repeat step"]:
    problem, fine = posed.task.problem, np.linspace(-1, 1, QUADRATURE)
    first = np.trapezoid(problem.start(problem.published_knots(posed.starts), fine), fine)
    later = np.trapezoid(problem.with_walls(forecast), [-1, *posed.task.points, 1])
    return 100 * np.abs(later / first[:, None, None] - 1)


def _errors(error: Float[np.ndarray, "... value"]) -> dict[str, np.ndarray]:
    return {"rmse": np.sqrt((error**2).mean(axis=-1)), "maxae": np.abs(error).max(axis=-1)}
