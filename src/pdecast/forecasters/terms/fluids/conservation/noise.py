"""Tell a gas's noise from its eddies, which look alike where they are finer than the cells."""

from dataclasses import fields
from functools import cached_property
from math import comb, prod

import numpy as np
from jaxtyping import Float

from pdecast.forecasters.terms.frames import ROUNDING, NormalisedFrames

ORDER = 2
MARGIN = 4
"""A dozen totals show their jitter only roughly."""


class GasFrames(NormalisedFrames):
    @classmethod
    def of(cls, data: NormalisedFrames) -> "GasFrames":
        return cls(**{each.name: getattr(data, each.name) for each in fields(data)})

    @cached_property
    def noise(self) -> Float[np.ndarray, " field"]:
        """No more than shows in the totals. White noise makes them jitter, and eddies do not."""
        if len(self.values) < 4 * ORDER:
            return super().noise
        means = self.values.mean(axis=tuple(range(2, self.values.ndim)), dtype=np.float64)
        jitter = np.mean(np.diff(means, ORDER, axis=0) ** 2, axis=0) / comb(2 * ORDER, ORDER)
        most = MARGIN * np.sqrt(jitter * prod(self.grid.shape))
        return np.minimum(super().noise, np.maximum(most, ROUNDING))
