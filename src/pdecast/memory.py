"""Working through a batch in micro-batches that fit the device's memory."""

import gc
import logging
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass

from pdecast.errors import PdecastError

logger = logging.getLogger(__name__)

# Torch's allocators have a class or a wording each, and so have cuBLAS, cuDNN and cuFFT.
OUT_OF_MEMORY = re.compile(
    r"OutOfMemoryError|MemoryError|out of memory|can't allocate memory|ALLOC(ATION)?_FAILED"
)


@dataclass
class MicroBatch:
    """The most samples that have fitted. It halves whenever memory runs out, and never grows."""

    task: str
    """What to call the work in messages."""
    size: int = sys.maxsize

    def map[Result](self, work: Callable[[slice], Result], samples: int) -> list[Result]:
        """`work` on consecutive slices. One that runs out of memory must leave no trace."""
        results: list[Result] = []
        done = 0
        while done < samples:
            count = min(self.size, samples - done)
            try:
                results.append(work(slice(done, done + count)))
                done += count
                continue
            except (RuntimeError, MemoryError) as error:
                if not OUT_OF_MEMORY.search(repr(error)):
                    raise
                if count == 1:
                    raise PdecastError(
                        f"{self.task} runs out of memory with a single sample; use a device with "
                        "more memory, a smaller model or a coarser grid"
                    ) from error
            # Not in the handler, whose traceback still holds the failed attempt's tensors.
            _free_memory()
            self.size = -(-count // 2)
            logger.info("%s ran out of memory; taking %d samples at a time", self.task, self.size)
        return results


def _free_memory() -> None:
    gc.collect()
    if torch := sys.modules.get("torch"):
        torch.cuda.empty_cache()
