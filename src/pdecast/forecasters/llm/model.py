"""The `llm` forecaster. It is a probe of what pretraining teaches: `terms` is far more accurate."""

from dataclasses import replace
from functools import partial
from typing import get_args

import numpy as np
from jaxtyping import Float

from pdecast.errors import PdecastError
from pdecast.forecasters.base import Forecast
from pdecast.forecasters.llm.codes import Scale, ValueSeries, serialise
from pdecast.forecasters.llm.decoding import continue_prompts
from pdecast.forecasters.llm.loading import LanguageModel
from pdecast.forecasters.llm.settings import DEFAULT_MODEL, Decoder, Decoding, ModelSettings
from pdecast.progress import counted
from pdecast.scores import Frames
from pdecast.trajectories.grid import Grid

# Texts that advance together. Each holds its own cache.
BATCH = 16


class Llm:
    """Each field is a text of its own, written row by row without its masked cells.

    With `intervals`, each value gets a 90% interval, which takes those written before it as true.
    """

    def __init__(
        self, model: str = DEFAULT_MODEL, decoder: Decoder = "median", intervals: bool = False
    ) -> None:
        if decoder not in (known := get_args(Decoder)):
            raise PdecastError(f"unknown decoder {decoder!r}; choose from {', '.join(known)}")
        self.model, self.intervals = LanguageModel(ModelSettings(model=model)), intervals
        self.decoding = Decoding(decoder=decoder, distributions=intervals)

    def forecast(self, context: Frames, steps: int, grid: Grid) -> Forecast:
        cells = context.reshape(*context.shape[:3], -1).astype(np.float64)
        results = np.full((3, len(cells), steps, *cells.shape[2:]), np.nan)
        for field in range(len(grid.fields)):
            present = ~np.isnan(cells[0, 0, field])
            for first in range(0, len(cells) if present.any() else 0, BATCH):
                members = slice(first, first + BATCH)
                found = self._continue(cells[members, :, field][..., present], steps)
                results[: len(found), members, :, field][..., present] = found
        values, low, high = results.reshape(3, len(cells), steps, *context.shape[2:])
        named = [self.model.settings.model] * len(context)
        forecast = Forecast(values.astype(context.dtype), language_model=named)
        return replace(forecast, low=low, high=high) if self.intervals else forecast

    def _continue(
        self, series: ValueSeries, steps: int
    ) -> list[Float[np.ndarray, "series step value"]]:
        """The forecast and, if they were worked out, the two ends of its intervals."""
        scale = Scale.around(series)
        prompts = [serialise(codes) for codes in scale.quantise(series)]
        written = continue_prompts(
            self.model,
            prompts,
            steps,
            series.shape[-1],
            self.decoding,
            partial(counted, noun="number"),
        )
        bounds = written.beliefs.interval if written.beliefs else ()
        return [scale.reconstruct(codes[:, 0]) for codes in (written.codes, *bounds)]
