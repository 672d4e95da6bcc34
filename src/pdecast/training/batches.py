"""Which windows each batch holds, and reading them ahead of the step that needs them."""

from collections import deque
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import count, islice
from typing import NamedTuple

import numpy as np

from pdecast.forecasters.trainable import Batch
from pdecast.training.windows import Numbers, Windows

BATCHES_AHEAD = 4


class BatchShare(NamedTuple):
    """Some of the samples of one of a step's batches."""

    batch: int
    samples: range


def parts_of_rank(
    rank: int, ranks: int, batch_size: int, accumulate: int, *, whole: bool = False
) -> list[BatchShare]:
    """Whole batches are dealt out, since a GPU takes as long over a few samples as over many.

    Those left over are cut into equal shares or, with `whole`, dealt out too.
    """
    dealt = accumulate if whole else accumulate - accumulate % ranks
    parts = [BatchShare(batch, range(batch_size)) for batch in range(rank, dealt, ranks)]
    left = (accumulate - dealt) * batch_size
    start, stop = (dealt * batch_size + -(-left * each // ranks) for each in (rank, rank + 1))
    for batch in range(dealt, accumulate):
        first = batch * batch_size
        if samples := range(max(0, start - first), min(batch_size, stop - first)):
            parts.append(BatchShare(batch, samples))
    return parts


@dataclass
class Sampler:
    """Batches take the data sets in turn, and go through each in a new order every epoch.

    A batch depends on its number alone, so a run resumes in mid-epoch with no state to restore.
    """

    sets: Sequence[Windows]
    batch_size: int
    seed: int
    _orders: dict[int, tuple[int, Numbers]] = field(default_factory=dict)

    def windows_of(self, batch: int) -> tuple[Windows, Numbers]:
        turn, dataset = divmod(batch, len(self.sets))
        windows = self.sets[dataset]
        epoch, place = divmod(turn, max(1, len(windows) // self.batch_size))
        if dataset not in self._orders or self._orders[dataset][0] != epoch:
            rng = np.random.default_rng([self.seed, dataset, epoch])
            self._orders[dataset] = epoch, rng.permutation(len(windows))
        numbers = self._orders[dataset][1][place * self.batch_size :][: self.batch_size]
        # A set that is smaller than a batch has to repeat itself.
        return windows, np.resize(numbers, self.batch_size)

    def batches(
        self, first_step: int, accumulate: int = 1, parts: Sequence[BatchShare] | None = None
    ) -> Generator[Batch]:
        """These parts of every step, without end. By default each batch, whole."""
        if parts is None:
            parts = parts_of_rank(0, 1, self.batch_size, accumulate)
        shares = (
            (windows, numbers[part.samples])
            for step in count(first_step)
            for part in parts
            for windows, numbers in [self.windows_of(step * accumulate + part.batch)]
        )
        if all(windows.in_memory for windows in self.sets):
            yield from (windows.batch(windows.read(numbers)) for windows, numbers in shares)
        with ThreadPoolExecutor(BATCHES_AHEAD) as readers:
            reads = ((each, readers.submit(each.read, numbers)) for each, numbers in shares)
            ahead = deque(islice(reads, BATCHES_AHEAD))
            for read in reads:
                ahead.append(read)
                windows, frames = ahead.popleft()
                yield windows.batch(frames.result())
