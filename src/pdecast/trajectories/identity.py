"""Telling, from values alone, which trajectories share a start and which are exact repeats."""

import bisect
import functools
import hashlib

import numpy as np
from jaxtyping import Float

type Sketch = Float[np.ndarray, "field part"]

SKETCH_PARTS = 8
# Two programs that compute the same start in float32 agree this well, and different starts do not.
SHARE_OF_SPREAD = 1e-5
SHARE_OF_SIZE = 5e-7


class Identities:
    """Watches trajectories go by, a stretch at a time, and numbers their starts and contents."""

    def __init__(self) -> None:
        self.start_ids: list[int] = []
        self._digests: list[hashlib.blake2b] = []
        self._starts: list[tuple[float, int, Sketch]] = []

    def see(self, trajectory: int, frames: Float[np.ndarray, "time field *space"]) -> None:
        """Trajectories must first be seen in order, and each one's stretches in order."""
        if trajectory == len(self.start_ids):
            self.start_ids.append(self._number_start(frames[0]))
            self._digests.append(hashlib.blake2b())
        self._digests[trajectory].update(np.ascontiguousarray(frames))

    @property
    def content_ids(self) -> list[int]:
        numbers: dict[bytes, int] = {}
        return [numbers.setdefault(each.digest(), len(numbers)) for each in self._digests]

    def _number_start(self, frame: Float[np.ndarray, "field *space"]) -> int:
        """Starts are compared by a few random sums, and looked up by the total of those."""
        values = np.nan_to_num(frame.reshape(len(frame), -1).astype(np.float64))
        parts = np.array_split(values * _weights(values.shape[1]), SKETCH_PARTS, axis=1)
        sketch = np.stack([part.sum(axis=1) for part in parts], axis=1)
        tolerance = SHARE_OF_SPREAD * values.std(axis=1) + SHARE_OF_SIZE * np.abs(values).max(
            axis=1
        )
        total, reach = sketch.sum(), SKETCH_PARTS * tolerance.sum()

        low = bisect.bisect_left(self._starts, total - reach, key=lambda start: start[0])
        high = bisect.bisect_right(self._starts, total + reach, key=lambda start: start[0])
        for _, number, other in self._starts[low:high]:
            if (np.abs(sketch - other) <= tolerance[:, None]).all():
                return number
        number = len(self._starts)
        bisect.insort(self._starts, (total, number, sketch))
        return number


@functools.lru_cache(maxsize=1)
def _weights(cells: int) -> Float[np.ndarray, " cell"]:
    return np.random.default_rng(0).normal(size=cells) / np.sqrt(cells)
