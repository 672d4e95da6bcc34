"""The operator as one compiled call on a CPU. `kernel/operator.cpp` says how it works."""

import ctypes
import functools
import math
from pathlib import Path
from typing import Any

import numpy as np
import torch
from jaxtyping import Float, Int
from torch import Tensor
from torch.autograd.function import once_differentiable

from pdecast.forecasters.compilation import load_library
from pdecast.forecasters.icnpde.operator import Operator, Theta
from pdecast.forecasters.icnpde.workspace import Workspace
from pdecast.forecasters.layers import Maps, with_halo
from pdecast.forecasters.trainable import State

SOURCE = Path(__file__).parent / "kernel" / "operator.cpp"
REALS = {torch.float32: "float", torch.float64: "double"}


class KernelSizes(ctypes.Structure):
    _fields_ = (
        ("fields", ctypes.c_long),
        ("width", ctypes.c_long),
        ("blocks", ctypes.c_long),
        ("groups", ctypes.c_long),
        ("cells", ctypes.c_long),
        ("taps", ctypes.c_long),  # The numbers that a cell's stencil reads.
        ("input_size", ctypes.c_long),  # Of one sample, with its halo.
        ("theta_size", ctypes.c_long),
        ("threads", ctypes.c_long),
        ("corners", ctypes.c_void_p),  # Where in the inputs each cell's stencil starts,
        ("offsets", ctypes.c_void_p),  # and how far from there each tap is.
    )


@functools.cache
def load_kernel(dtype: torch.dtype, bfloat16: bool) -> ctypes.CDLL | None:
    """None if it cannot be built here."""
    if dtype not in REALS:
        return None
    kernel = load_library(SOURCE, [f"-DREAL={REALS[dtype]}", *["-mavx512bf16"] * bfloat16])
    if kernel:
        number, memory = ctypes.c_long, ctypes.c_void_p
        shared = ctypes.POINTER(KernelSizes), number, memory, memory, memory, number
        kernel.tape_size.argtypes, kernel.tape_size.restype = shared[:2], number
        kernel.forward.argtypes = (*shared, memory)
        kernel.backward.argtypes = (*shared, *[memory] * 4)
    return kernel


def fold_stencil(operator: Operator, theta: Theta) -> Theta:
    """θ with the stencil and the lift, which are both linear, merged into one wider stencil."""
    slots = operator.slots[:4]
    sizes = [slot.size for slot in slots]
    stencil, stencil_bias, lift, lift_bias, rest = theta.split(
        [*sizes, theta.shape[1] - sum(sizes)], dim=1
    )
    filters, inputs = slots[0].shape[:2]
    direct, filtered = lift.unflatten(1, slots[2].shape).split([inputs, filters], dim=2)
    merged = (filtered @ stencil.unflatten(1, (filters, -1))).unflatten(2, (inputs, -1))
    reach = merged.shape[-1] // 2
    merged = merged + torch.nn.functional.pad(direct[..., None], (reach, reach))
    bias = lift_bias + (filtered @ stencil_bias[..., None])[..., 0]
    return torch.cat([merged.flatten(1), bias, rest], dim=1)


class FusedOperator:
    """Serves states like `state`, with θ from `fold_stencil`.

    Evaluations keep their activations for the backward pass until those fill the `Workspace`.
    Later ones keep only their input, and work them out again. The gradients are the same.
    """

    def __init__(
        self, kernel: ctypes.CDLL, operator: Operator, state: State, folded: Theta
    ) -> None:
        self.kernel, self.operator = kernel, operator
        self.shape, self.dtype = state.shape, state.dtype
        self._real = np.dtype(f"f{state.itemsize}")
        inputs, space = operator.slots[0].shape[1], tuple(state.shape[2:])
        self.corners, self.offsets = _addresses(inputs, space, operator.stencil)
        self.plan = KernelSizes(
            fields=state.shape[1],
            width=operator.settings.width,
            blocks=operator.settings.blocks,
            groups=operator.settings.groups,
            cells=len(self.corners),
            taps=len(self.offsets),
            input_size=inputs * math.prod(cells + operator.stencil - 1 for cells in space),
            theta_size=folded.shape[1],
            threads=torch.get_num_threads(),
            corners=self.corners.ctypes.data,
            offsets=self.offsets.ctypes.data,
        )

    def __call__(self, state: State, folded: Theta) -> State:
        operator = self.operator
        inputs = with_halo(operator.inputs(state), operator.stencil // 2, operator.periodic)
        # The kernel trusts these, and would read past the end of anything smaller.
        assert inputs.numel() == self.shape[0] * self.plan.input_size
        assert folded.shape == (self.shape[0], self.plan.theta_size)
        assert inputs.dtype == folded.dtype == self.dtype
        keep = torch.is_grad_enabled() and (state.requires_grad or folded.requires_grad)
        return _Evaluation.apply(inputs.contiguous(), folded.contiguous(), self, keep)

    def kept_tapes(self) -> Float[Tensor, "batch size"] | None:
        """None if there is no more room."""
        shape = self.shape[0], self.kernel.tape_size(self.plan, True)
        tapes = Workspace.shared_by(self.operator).take(shape, self._real)
        return None if tapes is None else torch.from_numpy(tapes)

    def _tape(self, kept: bool) -> Float[Tensor, " size"]:
        # NumPy asks Linux for huge pages, which are several times quicker to touch first.
        return torch.from_numpy(np.empty(self.kernel.tape_size(self.plan, kept), self._real))

    @functools.cached_property
    def scratch(self) -> Tensor:
        return self._tape(kept=False)

    @functools.cached_property
    def spare_tape(self) -> Tensor:
        return self._tape(kept=True)


class _Evaluation(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Maps, folded: Theta, fused: FusedOperator, keep: bool) -> State:
        kept = fused.kept_tapes() if keep else None
        tapes = fused.scratch if kept is None else kept
        rate = inputs.new_empty(fused.shape)
        memory = (each.data_ptr() for each in (inputs, folded, tapes))
        fused.kernel.forward(fused.plan, len(inputs), *memory, kept is not None, rate.data_ptr())
        ctx.fused = fused
        ctx.save_for_backward(inputs, folded, kept)
        return rate

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_rate: State) -> tuple[Maps | None, Theta, None, None]:
        fused, (inputs, folded, tapes) = ctx.fused, ctx.saved_tensors
        kept, d_rate = tapes is not None, d_rate.contiguous()
        d_inputs = torch.zeros_like(inputs) if ctx.needs_input_grad[0] else None
        d_folded = torch.zeros_like(folded)
        fused.kernel.backward(
            fused.plan,
            len(inputs),
            inputs.data_ptr(),
            folded.data_ptr(),
            (tapes if kept else fused.spare_tape).data_ptr(),
            kept,
            fused.scratch.data_ptr(),
            d_rate.data_ptr(),
            None if d_inputs is None else d_inputs.data_ptr(),
            d_folded.data_ptr(),
        )
        return d_inputs, d_folded, None, None


@functools.lru_cache(maxsize=16)
def _addresses(
    inputs: int, space: tuple[int, ...], stencil: int
) -> tuple[Int[np.ndarray, " cell"], Int[np.ndarray, " tap"]]:
    """The plan's `corners` and `offsets`."""
    shape = (inputs, *(cells + stencil - 1 for cells in space))
    places = np.arange(math.prod(shape), dtype=np.long).reshape(shape)
    grid, box = tuple(map(slice, space)), (slice(inputs), *[slice(stencil)] * len(space))
    return places[0][grid].flatten(), places[box].flatten()
