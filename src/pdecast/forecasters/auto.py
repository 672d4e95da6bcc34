"""The default method: test every candidate on the last context frames, and use the best."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool

from pdecast.errors import PdecastError
from pdecast.forecasters.base import Forecast, Forecaster
from pdecast.forecasters.expected_error import (
    Errors,
    after_refit,
    continued,
    relative_spread,
    saturated,
)
from pdecast.forecasters.icnpde_fit import shipped
from pdecast.forecasters.terms.model import Terms
from pdecast.forecasters.trivial import Linear, Mean, Persistence
from pdecast.scores import Frames, nrmse
from pdecast.trajectories.grid import Grid

FEWEST_FRAMES = 3
MOST_HELD_BACK = 4
# The shipped model is not tried once a method has this skill, or outside these sizes.
NEAR_EXACT = 0.99
FEWEST_TO_LEARN_FROM, MOST_VALUES_PER_FRAME = 4, 2**17


@dataclass(frozen=True)
class _Audition:
    """How a candidate did on the held-back frames."""

    name: str
    method: Forecaster
    forecast: Forecast
    errors: Errors
    skill: float
    outlook: float
    """The mean error to expect over the whole forecast, where a trend may lose its early lead."""

    def clearly_beats(self, persistence: "_Audition") -> bool:
        """A narrow win may be luck, so it counts only if it holds at every lead."""
        steady = self.skill > 0.1 and all(self.errors < persistence.errors)
        return (steady or self.skill > 0.5) and self.outlook < persistence.outlook


class Auto:
    """The diagnostics hold "method", its "skill", and "expected_error", the NRMSE at each lead.

    Skill is one less the ratio of the method's error on the held-back frames to persistence's.
    """

    def __init__(self, learned: Mapping[str, Forecaster] | None = None) -> None:
        self.candidates: dict[str, Forecaster] = {
            "persistence": Persistence(),
            "mean": Mean(),
            "linear": Linear(),
            **(learned or {}),
            "terms": Terms(),
        }
        # The frames that must be left once some are held back.
        self._read = max(getattr(each, "frames", 1) for each in self.candidates.values())

    def forecast(self, context: Frames, steps: int, grid: Grid) -> Forecast:
        fewest = max(FEWEST_FRAMES, self._read + 1)
        if context.shape[1] < fewest:
            raise PdecastError(
                f"too few frames: auto needs {fewest} to test its methods, "
                f"and got {context.shape[1]}"
            )
        members = (self._one(member[None], steps, grid) for member in context)
        values, chosen, errors = zip(*members, strict=True)
        diagnostics = {
            "method": [audition.name for audition in chosen],
            "skill": np.array([audition.skill for audition in chosen]),
            "expected_error": np.stack(errors),
        }
        return Forecast(np.concatenate(values), diagnostics)

    def _one(self, context: Frames, steps: int, grid: Grid) -> tuple[Frames, _Audition, Errors]:
        for audition in self._ranking(context, steps, grid):
            forecast = audition.method.forecast(context, steps, grid)
            values = np.where(np.isnan(context[:, -1:]), np.nan, forecast.values)
            if _believable(values, context, audition.skill):
                break
        errors = continued(audition.errors, steps)
        if "step_error" in forecast.diagnostics:
            before, now = (f.diagnostics["step_error"][0] for f in (audition.forecast, forecast))
            errors = after_refit(errors, before, now)
        scored = _fields_with_data(context)
        return values, audition, saturated(errors, values[:, :, scored], context[:, :, scored])

    def _ranking(self, context: Frames, steps: int, grid: Grid) -> list[_Audition]:
        """The candidates that should beat persistence, best first, and then persistence."""
        held = min(max(context.shape[1] // 4, 1), MOST_HELD_BACK, context.shape[1] - self._read)
        past, truth = context[:, :-held], context[:, -held:]
        scored = _fields_with_data(context)
        unrelated = 2**0.5 * relative_spread(context[:, :, scored])
        auditions: list[_Audition] = []
        for name, candidate in self._entrants(past, auditions):
            forecast = candidate.forecast(past, held, grid)
            errors = nrmse(forecast.values[:, :, scored], truth[:, :, scored])[0]
            baseline = (auditions[0].errors if auditions else errors).mean()
            skill = 1 - errors.mean() / baseline if baseline else 0.0
            # Only a straight line runs away without bound.
            limit = np.inf if name == "linear" else max(2 * errors[-1], unrelated)
            outlook = np.minimum(continued(errors, steps), limit).mean()
            outlook *= 1.03 ** len(auditions)  # A near tie goes to the simpler method.
            scores = errors, float(skill), float(outlook)
            auditions.append(_Audition(name, candidate, forecast, *scores))

        persistence = auditions[0]
        better = [each for each in auditions if each.clearly_beats(persistence)]
        return [*sorted(better, key=lambda each: each.outlook), persistence]

    def _entrants(
        self, past: Frames, so_far: Sequence[_Audition]
    ) -> Iterator[tuple[str, Forecaster]]:
        yield from self.candidates.items()
        frames, _, *space = past.shape[1:]
        suits = frames >= FEWEST_TO_LEARN_FROM and past[0, 0].size <= MOST_VALUES_PER_FRAME
        is_wanted = so_far[0].errors.any() and max(each.skill for each in so_far) < NEAR_EXACT
        if suits and min(space) > 1 and is_wanted and shipped.NAME not in self.candidates:
            yield shipped.NAME, shipped.shipped_model()


def _fields_with_data(context: Frames) -> Bool[np.ndarray, " field"]:
    return ~np.isnan(context[0, -1]).reshape(context.shape[2], -1).all(axis=1)


def _believable(values: Frames, context: Frames, skill: float) -> bool:
    """Whether each field stays finite and near its range; the more skill, the further it may go."""
    cells = (0, 1, *range(3, context.ndim))
    valid = ~np.isnan(context[:, -1:])
    low = np.min(context, axis=cells, keepdims=True, where=valid, initial=np.inf)
    high = np.max(context, axis=cells, keepdims=True, where=valid, initial=-np.inf)
    span = np.maximum(high - low, 0) + 1e-3 * np.where(high >= low, np.abs(high), 0) + 1e-30
    reach = span * 3 / max(1 - skill, 1e-4)
    return bool(np.all((values >= low - reach) & (values <= high + reach) | ~valid))
