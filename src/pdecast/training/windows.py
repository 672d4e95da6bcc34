"""Cutting trajectories into batches of a context and the frame that follows it."""

from collections.abc import Iterator

import numpy as np
import torch
import xarray as xr
from jaxtyping import Float, Int

from pdecast.forecasters.trainable import Batch
from pdecast.trajectories.contract import grid_of, stack_fields

# A split smaller than this is read once and kept, which small models need to stay busy.
IN_MEMORY_BYTES = 2**29
SIZE_SAMPLE = 64


class Windows:
    """Every run of `context` + 1 consecutive frames in some trajectories, numbered."""

    def __init__(self, dataset: xr.Dataset, context: int, device: torch.device) -> None:
        self.dataset, self.context, self.device = dataset, context, device
        self.grid = grid_of(dataset)
        self.per_trajectory = dataset.sizes["time"] - context
        self._loaded = stack_fields(dataset) if dataset.nbytes < IN_MEMORY_BYTES else None
        targets = (self._read(number)[-1].astype(float) for number in self._sample(SIZE_SAMPLE))
        squares = [np.nanmean(each.reshape(len(each), -1) ** 2, axis=1) for each in targets]
        self.typical_size = torch.as_tensor(np.sqrt(np.mean(squares, axis=0)), device=device)

    def __len__(self) -> int:
        return self.dataset.sizes["trajectory"] * self.per_trajectory

    def random_batch(self, size: int, rng: np.random.Generator) -> Batch:
        return self._batch(rng.integers(len(self), size=size))

    def fixed_batches(self, count: int, size: int) -> Iterator[Batch]:
        """The same `count` windows every time, so that validations can be compared."""
        numbers = self._sample(count)
        return (self._batch(numbers[at : at + size]) for at in range(0, len(numbers), size))

    def _sample(self, count: int) -> Int[np.ndarray, " window"]:
        return np.random.default_rng(0).choice(len(self), min(count, len(self)), replace=False)

    def _batch(self, numbers: Int[np.ndarray, " batch"]) -> Batch:
        frames = torch.as_tensor(
            np.stack([self._read(n) for n in numbers]), device=self.device
        ).double()
        return Batch(frames[:, :-1], frames[:, -1], self.typical_size, self.grid)

    def _read(self, number: int) -> Float[np.ndarray, "time field *space"]:
        trajectory, first = divmod(number, self.per_trajectory)
        frames = slice(first, first + self.context + 1)
        if self._loaded is not None:
            return self._loaded[trajectory, frames]
        return stack_fields(self.dataset.isel(trajectory=trajectory, time=frames))
