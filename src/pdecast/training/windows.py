"""Cutting trajectories into batches of a context and the frame that follows it."""

import hashlib
import math

import numpy as np
import torch
import xarray as xr
from jaxtyping import Float, Int

from pdecast.forecasters.trainable import DATASET_FLOOR, Batch, Window
from pdecast.scores import epsilon_of, rms
from pdecast.training.zarr_reader import Shards
from pdecast.trajectories.contract import grid_of, stack_fields

type Numbers = Int[np.ndarray, " window"]

# A split smaller than this is read once and kept, which small models need to stay busy.
IN_MEMORY_BYTES = 2**29
SAMPLED_FRAMES, SAMPLED_VALUES = 64, 2**24


class Windows:
    """Every run of consecutive frames that holds a context, a target and `beyond` more."""

    def __init__(
        self,
        dataset: xr.Dataset,
        context: int,
        device: torch.device,
        *,
        beyond: int = 0,
        may_hold: bool = True,
    ) -> None:
        self.dataset, self.context, self.device = dataset, context, device
        self.grid = grid_of(dataset)
        spare = dataset.sizes["time"] - context - 1
        # A short trajectory still has to give several windows.
        self.length = context + 1 + min(beyond, 3 * spare // 4)
        self.per_trajectory = dataset.sizes["time"] - self.length + 1
        holds = may_hold and dataset.nbytes < IN_MEMORY_BYTES
        self._loaded = stack_fields(dataset) if holds else None
        self._shards = None if holds else Shards.behind(dataset)
        self._dtype = np.result_type(*dataset.dtypes.values())
        targets = self._sampled_targets()
        digest = hashlib.sha256(f"{self.grid.dataset} {len(self)}".encode())
        digest.update(targets)
        self.digest = digest.hexdigest()
        """Tells data sets apart, though not every change to one."""
        size = np.sqrt(np.mean(rms(targets[None])[0] ** 2, axis=0))
        floor = epsilon_of(targets[None])[0, 0] / DATASET_FLOOR
        self.typical_size = torch.as_tensor(np.maximum(size, floor), device=device)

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
        frames = self.empty(len(numbers), self.length)
        self._fill(frames.numpy(), numbers)
        return frames

    def empty(self, windows: int, length: int) -> Window:
        """Pinned for a GPU, which can then fetch it while it computes."""
        shape = windows, length, len(self.grid.fields), *self.grid.shape
        if self.device.type == "cuda":
            return torch.empty(shape, dtype=getattr(torch, self._dtype.name), pin_memory=True)
        # NumPy asks Linux for huge pages, which are several times quicker to touch first.
        return torch.from_numpy(np.empty(shape, self._dtype))

    def batch(self, frames: Window) -> Batch:
        frames = frames.to(self.device, non_blocking=True).double()
        context, target, later = frames.tensor_split([self.context, self.context + 1], dim=1)
        return Batch(context, target[:, 0], self.typical_size, self.grid, later)

    def _sampled_targets(self) -> Float[np.ndarray, "sample field *space"]:
        shape = len(self.grid.fields), *self.grid.shape
        numbers = self.sample(int(np.clip(SAMPLED_VALUES // math.prod(shape), 1, SAMPLED_FRAMES)))
        targets = np.empty((len(numbers), 1, *shape), self._dtype)
        self._fill(targets, numbers)
        return targets[:, 0]

    def _fill(
        self,
        windows: Float[np.ndarray, "batch time field *space"],
        numbers: Numbers,
    ) -> None:
        """With as many of each window's last frames as there is room for."""
        length = windows.shape[1]
        skip = self.length - length
        for window, number in zip(windows, numbers, strict=True):
            trajectory, first = divmod(int(number), self.per_trajectory)
            frames = slice(first + skip, first + skip + length)
            if self._loaded is not None:
                window[:] = self._loaded[trajectory, frames]
            elif not (self._shards and self._shards.read_into(window, trajectory, frames.start)):
                window[:] = stack_fields(self.dataset.isel(trajectory=trajectory, time=frames))
