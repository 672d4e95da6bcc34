"""What a forecaster adds to be trained, and the parts that all such forecasters share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor, nn

from pdecast.errors import PdecastError
from pdecast.forecasters.base import Forecast
from pdecast.forecasters.resolution import Resolution
from pdecast.scores import Frames
from pdecast.trajectories.grid import Grid

type Window = Float[Tensor, "batch time field *space"]
type State = Float[Tensor, "batch field *space"]

# The loss stops dividing by a field once it falls below these shares of its size in the context
# and in the data set. Otherwise a field that has died away would be all that training sees.
CONTEXT_FLOOR = 0.1
DATASET_FLOOR = 0.01
ADAPT = "adapt it: pdecast train FILE --from CHECKPOINT --out NEW"
_generators: ContextVar[Sequence[torch.Generator]] = ContextVar("generators", default=())


@dataclass(frozen=True)
class Signature:
    """What a model must know of a data set to build layers for it."""

    dataset: str
    fields: tuple[str, ...]
    periodic: tuple[bool, ...]
    resolution: Resolution | None = field(default=None, compare=False)
    """What it was trained at. Weights of format 1 do not say."""

    @classmethod
    def of(cls, grid: Grid) -> Self:
        return cls(grid.dataset, _stored_names(grid), grid.periodic, Resolution.of(grid))

    @property
    def dims(self) -> int:
        return len(self.periodic)

    def fits(self, grid: Grid) -> bool:
        same_fields = sorted(self.fields) == sorted(_stored_names(grid))
        lone_field = len(self.fields) == len(grid.fields) == 1
        return self.periodic == grid.periodic and (same_fields or lone_field)

    def __str__(self) -> str:
        axes = ", ".join("periodic" if wraps else "bounded" for wraps in self.periodic)
        return f"fields {', '.join(self.fields)} on axes ({axes})"


@dataclass(frozen=True)
class Batch:
    """Windows of one data set, in physical units. Masked cells are NaN.

    They are float64, since physical units can overflow float32 when squared. A model computes in
    its own precision once it has standardised them.
    """

    context: Window
    target: State
    typical_size: Float[Tensor, " field"]
    """Each field's root mean square in the data set, kept well above its ε."""
    grid: Grid
    later: Window | None = None
    """Frames after the target, for a model whose `frames_beyond` asks for them."""

    def __getitem__(self, samples: slice) -> Self:
        later = None if self.later is None else self.later[samples]
        return replace(
            self, context=self.context[samples], target=self.target[samples], later=later
        )


class Trainable(nn.Module, ABC):
    """A forecaster with weights. Subclasses keep this constructor's arguments."""

    frames = 1
    """The fewest frames that it can forecast from."""
    needs_its_resolution = True
    """Whether it refuses frames at another interval or spacing than it was trained at."""
    needs_its_shape = False
    """Whether it also refuses a box of another size."""
    partner: str | None = None
    """The method that its forecast is to be blended with."""

    def __init__(self, settings: Any, signatures: Sequence[Signature], context: int) -> None:
        super().__init__()
        self.settings, self.signatures, self.context = settings, tuple(signatures), context

    @classmethod
    def frames_beyond(cls, settings: Any) -> int:
        """How many frames after the target its loss can use. Short data gives fewer."""
        return 0

    @property
    def dtype(self) -> torch.dtype:
        return next(self.parameters()).dtype

    @property
    def weight_count(self) -> int:
        """A complex weight counts twice."""
        return sum(each.numel() * (1 + each.is_complex()) for each in self.parameters())

    @abstractmethod
    def rollout(
        self, context: Window, steps: int, dataset: int
    ) -> tuple[Window, dict[str, Tensor]]:
        """The next frames, by the layers of `signatures[dataset]`, and any fields of `Forecast`."""

    def loss(self, batch: Batch) -> Float[Tensor, ""]:
        """What training minimises: a mean over the samples, so that a batch can be split."""
        return self.error(batch)

    def error(self, batch: Batch) -> Float[Tensor, ""]:
        """NRMSE of the next frame. Every method is validated by this, whatever its loss."""
        predicted, _ = self.rollout(batch.context, 1, self.dataset_index(batch.grid))
        return floored_nrmse(predicted[:, 0], batch).mean()

    @torch.no_grad()
    def forecast(self, context: Frames, steps: int, grid: Grid) -> Forecast:
        window = self.as_window(context, grid)
        return self.as_forecast(*self.eval().rollout(window, steps, self.dataset_index(grid)), grid)

    def as_window(self, context: Frames, grid: Grid) -> Window:
        """On the model's device and with its order of fields, if it can take such frames."""
        if mismatch := self._mismatch(self.signatures[self.dataset_index(grid)], grid):
            raise PdecastError(f"{mismatch}, or {ADAPT}")
        if context.shape[1] < self.frames:
            raise PdecastError(
                f"too few frames: the checkpoint reads {self.frames}, and gets {context.shape[1]}"
            )
        frames = context[:, -self.context :, self._order(grid)]
        return torch.as_tensor(frames, device=next(self.parameters()).device).double()

    def as_forecast(self, frames: Window, diagnostics: dict[str, Tensor], grid: Grid) -> Forecast:
        known: dict[str, Any] = {
            name: each.cpu().numpy()
            for name, each in diagnostics.items()
            if hasattr(Forecast, name)
        }
        return Forecast(frames.cpu().numpy()[:, :, np.argsort(self._order(grid))], **known)

    def dataset_index(self, grid: Grid) -> int:
        """The data set whose layers serve this grid: of its resolution and name, if one is."""
        fitting = [known for known in self.signatures if known.fits(grid)]
        if not fitting:
            raise PdecastError(
                f"the checkpoint has no layers for {Signature.of(grid)}; it was trained on "
                f"{'; '.join(map(str, self.signatures))}. Match one with --fields and --periodic, "
                f"or {ADAPT}"
            )
        alike = [known for known in fitting if not self._mismatch(known, grid)] or fitting
        return self.signatures.index(max(alike, key=lambda known: known.dataset == grid.dataset))

    def _order(self, grid: Grid) -> list[int]:
        known = self.signatures[self.dataset_index(grid)].fields
        return [_stored_names(grid).index(name) for name in known] if len(known) > 1 else [0]

    def _mismatch(self, known: Signature, grid: Grid) -> str | None:
        if not (self.needs_its_resolution and known.resolution):
            return None
        return known.resolution.mismatch(Resolution.of(grid), same_shape=self.needs_its_shape)


@dataclass(frozen=True)
class Scaling:
    """The mean and spread of each sample's fields, over its context's frames and space."""

    mean: Float[Tensor, "batch 1 field *ones"]
    spread: Float[Tensor, "batch 1 field *ones"]

    @classmethod
    def of(cls, context: Window) -> Self:
        frames_and_space = (1, *range(3, context.ndim))
        mean = context.nanmean(frames_and_space, keepdim=True)
        return cls(mean, (context - mean).square().nanmean(frames_and_space, keepdim=True).sqrt())

    def standardise(self, frames: Window) -> Window:
        """Masked cells and constant fields become zero."""
        return ((frames - self.mean) / self.spread).nan_to_num(nan=0, posinf=0, neginf=0)


def floored_nrmse(predicted: State, batch: Batch) -> Float[Tensor, " batch"]:
    """NRMSE as `scores.nrmse` defines it, except for fields that have all but vanished."""
    present = ~batch.target.isnan().flatten(2)
    error = torch.where(present, (predicted - batch.target).flatten(2), 0)
    # Unlike a square root of squares, the norm has a gradient where the error is exactly zero.
    rms_error = torch.linalg.vector_norm(error, dim=2) / present.sum(2).sqrt()
    size = torch.maximum(_rms(batch.target), CONTEXT_FLOOR * _rms(batch.context.transpose(1, 2)))
    size = torch.maximum(size, DATASET_FLOOR * batch.typical_size)
    return (rms_error / size.clamp(min=torch.finfo(size.dtype).tiny)).mean(1)


def _stored_names(grid: Grid) -> tuple[str, ...]:
    """A store cannot hold the slash of an HDF5 path, and models are trained from stores."""
    return tuple(name.replace("/", "_") for name in grid.fields)


def _rms(values: Float[Tensor, "batch field ..."]) -> Float[Tensor, "batch field"]:
    return values.square().flatten(2).nanmean(2).sqrt()


@contextmanager
def sample_seeds(seeds: Iterable[int]) -> Iterator[None]:
    """Give each sample of the batch a generator of its own."""
    token = _generators.set([torch.Generator().manual_seed(seed) for seed in seeds])
    try:
        yield
    finally:
        _generators.reset(token)


def per_sample(draw: Callable[..., Tensor], *shape: int) -> Float[Tensor, "batch ..."]:
    """`draw`, such as `torch.rand`, on the CPU. Outside `sample_seeds` it draws as usual."""
    generators = _generators.get()
    if len(generators) != shape[0]:
        return draw(shape)
    return torch.stack([draw(shape[1:], generator=each) for each in generators])
