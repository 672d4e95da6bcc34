"""Choosing the fastest way to evaluate the operator on this machine, and advancing a frame."""

import functools
import math
from importlib.util import find_spec

import torch

from pdecast.forecasters.compilation import find_compiler, has_native_bfloat16
from pdecast.forecasters.icnpde.fused import FusedOperator, fold_stencil, load_kernel
from pdecast.forecasters.icnpde.integrate import Rate, integrate
from pdecast.forecasters.icnpde.operator import Operator, Theta
from pdecast.forecasters.icnpde.settings import IcnpdeSettings
from pdecast.forecasters.trainable import State

# torch.compile takes about a minute for each shape, which fewer cells × substeps would not repay.
# They are counted for one sample, so that neither ranks nor micro-batches change the choice.
LEAST_WORK_TO_COMPILE = 2**14


def advance(operator: Operator, state: State, theta: Theta, settings: IcnpdeSettings) -> State:
    """The next frame."""
    bfloat16 = uses_bfloat16(settings, state)
    run = functools.partial(integrate, substeps=settings.substeps, gradients=settings.gradients)
    if settings.compile and state.is_cpu and (kernel := load_kernel(state.dtype, bfloat16)):
        folded = fold_stencil(operator, theta)
        fused = FusedOperator(kernel, operator, state, folded)
        return run(fused, state, folded, limits_own_memory=True)
    compiled = state.is_cuda and is_worth_compiling(state, settings) and _can_compile()
    return run(torch_rate(operator, bfloat16, compiled), state, theta)


def uses_bfloat16(settings: IcnpdeSettings, state: State) -> bool:
    wanted = settings.precision == "mixed" and state.dtype == torch.float32
    return wanted and has_native_bfloat16(state.device)


@functools.lru_cache(maxsize=64)
def torch_rate(operator: Operator, bfloat16: bool, compiled: bool) -> Rate:
    def rate(state: State, theta: Theta) -> State:
        return operator(state, operator.unpack(theta), bfloat16)

    if not compiled:
        return rate
    # Each data set, batch size and gradient mode counts, and past the limit none is compiled.
    torch._dynamo.config.recompile_limit = max(torch._dynamo.config.recompile_limit, 64)
    return torch.compile(rate, dynamic=False)


def is_worth_compiling(state: State, settings: IcnpdeSettings) -> bool:
    work = math.prod(state.shape[2:]) * max(1, settings.substeps)
    return settings.compile and work >= LEAST_WORK_TO_COMPILE


@functools.cache
def _can_compile() -> bool:
    return bool(find_spec("triton") and find_compiler())
