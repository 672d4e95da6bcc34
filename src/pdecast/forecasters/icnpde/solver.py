"""Advancing a frame, with the operator on the backend that suits this machine."""

import functools
import math
from importlib.util import find_spec

import torch

from pdecast.forecasters.compilation import find_compiler, has_native_bfloat16
from pdecast.forecasters.icnpde.choices import Backend, chosen_backend
from pdecast.forecasters.icnpde.fused import FusedOperator, fold_stencil, load_kernel
from pdecast.forecasters.icnpde.graphs import GraphedRate
from pdecast.forecasters.icnpde.integrate import Rate, integrate
from pdecast.forecasters.icnpde.operator import Operator, Theta
from pdecast.forecasters.icnpde.settings import IcnpdeSettings
from pdecast.forecasters.trainable import State

# torch.compile takes about a minute for each shape, which fewer cells × substeps would not repay.
# They are counted for one sample, so that neither ranks nor micro-batches change the choice.
LEAST_WORK_TO_COMPILE = 2**14


def advance(
    operator: Operator,
    state: State,
    theta: Theta,
    settings: IcnpdeSettings,
    backend: Backend | None = None,
) -> State:
    """The next frame."""
    backend = backend or backend_for(operator, state, settings)
    bfloat16 = uses_bfloat16(settings, state)
    run = functools.partial(integrate, substeps=settings.substeps, gradients=settings.gradients)
    if backend == "kernel":
        kernel, folded = load_kernel(state.dtype, bfloat16), fold_stencil(operator, theta)
        assert kernel
        fused = FusedOperator(kernel, operator, state, folded)
        return run(fused, state, folded, limits_own_memory=True)
    rate = torch_rate(operator, bfloat16, backend)
    return run(rate, state, theta, limits_own_memory=backend == "cuda_graphs")


def backend_for(operator: Operator, state: State, settings: IcnpdeSettings) -> Backend:
    """The preflight's choice, or else a guess. Eager, if this machine cannot build that."""
    if not settings.compile:
        return "eager"
    compiles = state.is_cuda and is_worth_compiling(state, settings)
    guess: Backend = "kernel" if state.is_cpu else "compiled" if compiles else "eager"
    backend = chosen_backend(operator, settings, state) or guess
    return backend if can_build(backend, state, settings) else "eager"


def can_build(backend: Backend, state: State, settings: IcnpdeSettings) -> bool:
    if backend == "kernel":
        return bool(load_kernel(state.dtype, uses_bfloat16(settings, state)))
    return backend == "eager" or _can_compile(state.device.type)


def uses_bfloat16(settings: IcnpdeSettings, state: State) -> bool:
    wanted = settings.precision == "mixed" and state.dtype == torch.float32
    return wanted and has_native_bfloat16(state.device)


@functools.lru_cache(maxsize=64)
def torch_rate(operator: Operator, bfloat16: bool, backend: Backend) -> Rate:
    def rate(state: State, theta: Theta) -> State:
        return operator(state, operator.unpack(theta), bfloat16)

    if backend == "eager":
        return rate
    # Each data set, batch size and gradient mode counts, and past the limit none is compiled.
    torch._dynamo.config.recompile_limit = max(torch._dynamo.config.recompile_limit, 64)
    return GraphedRate(rate) if backend == "cuda_graphs" else torch.compile(rate, dynamic=False)


def is_worth_compiling(state: State, settings: IcnpdeSettings) -> bool:
    work = math.prod(state.shape[2:]) * max(1, settings.substeps)
    return settings.compile and work >= LEAST_WORK_TO_COMPILE


@functools.cache
def _can_compile(device: str) -> bool:
    return bool(find_compiler() and (device == "cpu" or find_spec("triton")))
