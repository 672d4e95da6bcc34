"""Cutting trajectories into batches of a context and the frame that follows it."""

import hashlib

import numpy as np
import torch
import xarray as xr
from jaxtyping import Float, Int

from pdecast.forecasters.trainable import Batch, Window
from pdecast.trajectories.contract import grid_of, stack_fields

type Numbers = Int[np.ndarray, " window"]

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
        digest, squares = hashlib.sha256(f"{self.grid.dataset} {len(self)}".encode()), []
        for number in self.sample(SIZE_SAMPLE):
            target = self._read(number)[-1]
            digest.update(target.tobytes())
            squares.append(np.nanmean(target.reshape(len(target), -1).astype(float) ** 2, axis=1))
        self.typical_size = torch.as_tensor(np.sqrt(np.mean(squares, axis=0)), device=device)
        self.digest = digest.hexdigest()

    def __len__(self) -> int:
        return self.dataset.sizes["trajectory"] * self.per_trajectory

    @property
    def in_memory(self) -> bool:
        return self._loaded is not None

    def sample(self, count: int) -> Numbers:
        """The same `count` windows every time, so that validations can be compared."""
        return np.random.default_rng(0).choice(len(self), min(count, len(self)), replace=False)

    def read(self, numbers: Numbers) -> Window:
        """Still on the host, so that another thread can read ahead."""
        frames = torch.from_numpy(np.stack([self._read(number) for number in numbers]))
        return frames.pin_memory() if self.device.type == "cuda" else frames

    def batch(self, frames: Window) -> Batch:
        frames = frames.to(self.device, non_blocking=True).double()
        return Batch(frames[:, :-1], frames[:, -1], self.typical_size, self.grid)

    def _read(self, number: int) -> Float[np.ndarray, "time field *space"]:
        trajectory, first = divmod(number, self.per_trajectory)
        frames = slice(first, first + self.context + 1)
        if self._loaded is not None:
            return self._loaded[trajectory, frames]
        return stack_fields(self.dataset.isel(trajectory=trajectory, time=frames))
