"""The default method: test every candidate on the last context frames, and use the best."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from pdecast.errors import PdecastError
from pdecast.forecasters.base import Forecast, Forecaster
from pdecast.forecasters.terms.model import Terms
from pdecast.forecasters.trivial import Linear, Persistence
from pdecast.scores import Frames, nrmse
from pdecast.trajectories.grid import Grid

type Errors = Float[np.ndarray, " lead"]

FEWEST_FRAMES = 3
MOST_HELD_BACK = 4


class Mean:
    """Repeat the context's mean, which is hard to beat when frames are mostly weather."""

    def forecast(self, context: Frames, steps: int, grid: Grid) -> Forecast:
        mean = context.mean(axis=1, keepdims=True, dtype=np.float64).astype(context.dtype)
        return Forecast(np.repeat(mean, steps, axis=1))


@dataclass(frozen=True)
class _Score:
    name: str
    skill: float
    expected_error: Errors


class Auto:
    """The diagnostics hold "method", its "skill" against persistence, and "expected_error".

    Skill is one less the ratio of the errors on the held-back frames. The expected error is the
    NRMSE at each lead, continued from the errors there.
    """

    def __init__(self, learned: Mapping[str, Forecaster] | None = None) -> None:
        self.candidates: dict[str, Forecaster] = {
            "persistence": Persistence(),
            "mean": Mean(),
            "linear": Linear(),
            "terms": Terms(),
            **(learned or {}),
        }

    def forecast(self, context: Frames, steps: int, grid: Grid) -> Forecast:
        if context.shape[1] < FEWEST_FRAMES:
            raise PdecastError(
                f"too few frames: auto needs {FEWEST_FRAMES} to test its methods, "
                f"and got {context.shape[1]}"
            )
        results = [self._one(member[None], steps, grid) for member in context]
        diagnostics = {
            "method": [score.name for _, score in results],
            "skill": np.array([score.skill for _, score in results]),
            "expected_error": np.stack([score.expected_error for _, score in results]),
        }
        return Forecast(np.concatenate([values for values, _ in results]), diagnostics)

    def _one(self, context: Frames, steps: int, grid: Grid) -> tuple[Frames, _Score]:
        *better, persistence = self._ranking(context, steps, grid)
        for score in better:
            forecast = self.candidates[score.name].forecast(context, steps, grid)
            values = np.where(np.isnan(context[:, -1:]), np.nan, forecast.values)
            if _plausible(values, context, score):
                return values, score
        return Persistence().forecast(context, steps, grid).values, persistence

    def _ranking(self, context: Frames, steps: int, grid: Grid) -> list[_Score]:
        """The candidates that beat persistence, best first, and then persistence."""
        held = int(np.clip(context.shape[1] // 4, 1, MOST_HELD_BACK))
        past, truth = context[:, :-held], context[:, -held:]
        errors = {
            name: nrmse(candidate.forecast(past, held, grid).values, truth)[0]
            for name, candidate in self.candidates.items()
        }
        baseline = errors["persistence"].mean()
        persistence, *others = (
            _Score(name, 1 - error.mean() / baseline if baseline else 0.0, _continued(error, steps))
            for name, error in errors.items()
        )
        better = [score for score in others if score.skill > 0]
        return [*sorted(better, key=lambda score: score.expected_error.mean()), persistence]


def _continued(errors: Errors, steps: int) -> Errors:
    leads = np.arange(1, steps + 1)
    held = len(errors)
    slope = np.log((errors[-1] + 1e-30) / (errors[held // 2 - 1] + 1e-30)) / np.log(2)
    beyond = errors[-1] * (leads[held:] / held) ** np.clip(slope if held > 1 else 1, 0, 2)
    return np.concatenate([errors[:steps], beyond])


def _plausible(values: Frames, context: Frames, score: _Score) -> bool:
    return bool(np.all(np.isfinite(values) | np.isnan(context[:, -1:])))
