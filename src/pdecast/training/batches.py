"""Which windows each batch holds, and reading them ahead of the step that needs them."""

from collections import deque
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import count, islice

import numpy as np

from pdecast.forecasters.trainable import Batch
from pdecast.training.windows import Numbers, Windows

BATCHES_AHEAD = 4


@dataclass
class Sampler:
    """Batches take the data sets in turn, and go through each in a new order every epoch.

    A batch depends on its number alone, so a run resumes in mid-epoch with no state to restore.
    Each rank takes its share of the same batch, which is therefore the same for any number of them.
    """

    sets: Sequence[Windows]
    batch_size: int
    seed: int
    rank: int = 0
    ranks: int = 1
    _orders: dict[int, tuple[int, Numbers]] = field(default_factory=dict)

    def share(self, batch: int) -> tuple[Windows, Numbers]:
        turn, dataset = divmod(batch, len(self.sets))
        windows = self.sets[dataset]
        epoch, place = divmod(turn, max(1, len(windows) // self.batch_size))
        if dataset not in self._orders or self._orders[dataset][0] != epoch:
            rng = np.random.default_rng([self.seed, dataset, epoch])
            self._orders[dataset] = epoch, rng.permutation(len(windows))
        numbers = self._orders[dataset][1][place * self.batch_size :][: self.batch_size]
        # A set that is smaller than a batch has to repeat itself.
        return windows, np.resize(numbers, self.batch_size)[self.rank :: self.ranks]

    def batches(self, first: int) -> Generator[Batch]:
        shares = map(self.share, count(first))
        if all(windows.in_memory for windows in self.sets):
            yield from (windows.batch(windows.read(numbers)) for windows, numbers in shares)
        with ThreadPoolExecutor(BATCHES_AHEAD) as readers:
            reads = ((each, readers.submit(each.read, numbers)) for each, numbers in shares)
            ahead = deque(islice(reads, BATCHES_AHEAD))
            for read in reads:
                ahead.append(read)
                windows, frames = ahead.popleft()
                yield windows.batch(frames.result())
