"""From a field to three-digit codes and text, and back."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from jaxtyping import Float, Int

FIRST_CODE, LAST_CODE = 150, 850
CODES = np.arange(FIRST_CODE, LAST_CODE + 1)
BETWEEN_VALUES, AFTER_FRAME = ",", ";"

# The share of the context's range that is left free on either side, for the field to grow into.
# On starts 1000 to 1199, which are never scored, 99% of the hardest task's futures fit in 0.18.
HEADROOM = 0.2

type ValueSeries = Float[np.ndarray, "series time value"]
type Codes = Int[np.ndarray, "series time value"]


@dataclass(frozen=True, eq=False)
class Scale:
    """For each series, the values that the first and the last code stand for."""

    low: Float[np.ndarray, " series"]
    high: Float[np.ndarray, " series"]

    @classmethod
    def around(cls, frames: ValueSeries, headroom: float = HEADROOM) -> Self:
        low, high = frames.min(axis=(1, 2)), frames.max(axis=(1, 2))
        return cls(low - headroom * (high - low), high + headroom * (high - low))

    def quantise(self, frames: ValueSeries) -> Codes:
        """Values off the scale take its end codes, and a constant series the middle one."""
        low, span = self._against(frames)
        middle = np.full(frames.shape, (LAST_CODE - FIRST_CODE) / 2)
        above = np.divide((LAST_CODE - FIRST_CODE) * (frames - low), span, middle, where=span > 0)
        return np.rint(FIRST_CODE + above).clip(FIRST_CODE, LAST_CODE).astype(int)

    def reconstruct(
        self, codes: Float[np.ndarray, "series ..."]
    ) -> Float[np.ndarray, "series ..."]:
        low, span = self._against(codes)
        return low + (codes - FIRST_CODE) * span / (LAST_CODE - FIRST_CODE)

    def _against(self, array: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        shape = (-1,) + (1,) * (array.ndim - 1)
        return self.low.reshape(shape), (self.high - self.low).reshape(shape)


def serialise(frames: Int[np.ndarray, "time value"]) -> str:
    """Such as "150,503,850;151,505,848;"."""
    return "".join(BETWEEN_VALUES.join(map(str, frame)) + AFTER_FRAME for frame in frames)
