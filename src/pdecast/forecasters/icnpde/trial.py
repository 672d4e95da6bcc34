"""Trying the operator's backends on a device: each is checked against float64, and timed."""

import logging
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from pdecast.errors import PdecastError
from pdecast.forecasters.icnpde.choices import Backend, Choice, known_choices, setup_of
from pdecast.forecasters.icnpde.inputs import Advance, OperatorInputs
from pdecast.forecasters.icnpde.operator import Operator
from pdecast.forecasters.icnpde.settings import IcnpdeSettings
from pdecast.forecasters.icnpde.solver import advance, can_build, is_worth_compiling, uses_bfloat16
from pdecast.forecasters.trainable import State
from pdecast.memory import MicroBatch

logger = logging.getLogger(__name__)

# The time is linear in the substeps, so a few stand for all.
SUBSTEPS, ROUNDS = 4, 2
TOLERANCE, MIXED_TOLERANCE = 1e-3, 5e-2
COMPARED = "values", "gradients", "values without gradients"

type Total = Callable[[Sequence[float]], list[float]]
"""Sums numbers over the processes that train together, so that all choose alike."""


def choose_backend(
    operator: Operator,
    settings: IcnpdeSettings,
    shape: Sequence[int],
    device: torch.device,
    total: Total = list,
) -> Choice | None:
    """For states of this shape, from now on in this process. None if there is nothing to choose."""
    inputs = OperatorInputs.draw(operator, shape, device)
    if len(backends := _backends(inputs.state, settings)) == 1:
        return None
    brief = replace(settings, substeps=min(settings.substeps, SUBSTEPS))
    inputs = _as_many_as_fit(inputs, brief)
    expected = _in_float64(inputs, brief)
    seconds: dict[Backend, float] = {}
    refused: dict[Backend, str] = {}
    # What earlier trials compiled counts towards a limit, past which torch would run eagerly.
    torch.compiler.reset()
    for backend in backends:
        try:
            taken = _checked_seconds(backend, inputs, brief, expected)
        except Exception as error:  # A compiler can fail with any class of error.
            logger.info("the backend %s is not used", backend, exc_info=True)
            taken = math.inf
            refused[backend] = str(error).strip().partition("\n")[0][:200] or repr(error)
        taken, ranks = total([taken, 1])
        if math.isfinite(taken):
            seconds[backend] = taken / ranks
        else:
            refused.setdefault(backend, "it failed on another rank")
    setup = setup_of(operator, settings, device)
    if not seconds:
        raise PdecastError(
            f"IC-NPDE's operator does not work on {setup}: {refused['eager']}. Check the driver; "
            "`preflight: false` in config.yaml goes on regardless"
        )
    fastest, cells = min(seconds, key=seconds.__getitem__), math.prod(shape[2:])
    choice = Choice(setup=setup, cells=cells, chosen=fastest, seconds=seconds, refused=refused)
    known_choices().append(choice)
    return choice


def _backends(state: State, settings: IcnpdeSettings) -> list[Backend]:
    if settings.compile and state.is_cuda:
        # Small states too, since launching kernels then takes most of the time.
        return ["eager", "compiled", "cuda_graphs"]
    if settings.compile and state.is_cpu:
        compiled: list[Backend] = ["compiled"] if is_worth_compiling(state, settings) else []
        return ["eager", "kernel", *compiled]
    return ["eager"]


def _checked_seconds(
    backend: Backend, inputs: OperatorInputs, settings: IcnpdeSettings, expected: Sequence[Tensor]
) -> float:
    if not can_build(backend, inputs.state, settings):
        raise PdecastError("it needs a working C++ compiler, and on a GPU Triton")
    way = _way(backend, inputs, settings)
    # It is compiled and recorded on other inputs, so that stale results would show.
    other = OperatorInputs.draw(inputs.operator, inputs.state.shape, inputs.state.device, seed=1)
    other.train(way), other.roll_out(way, 1)
    times = []
    for _ in range(ROUNDS):
        began = _clock(inputs.state.device)
        trained = inputs.train(way)
        times.append(_clock(inputs.state.device) - began)
    tolerance = MIXED_TOLERANCE if uses_bfloat16(settings, inputs.state) else TOLERANCE
    found = *trained, *inputs.roll_out(way, 1)
    for what, ours, exact in zip(COMPARED, found, expected, strict=True):
        if not (error := ((ours - exact).norm() / exact.norm()).item()) <= tolerance:
            raise PdecastError(f"its {what} are {error:.1e} away from those in float64")
    return min(times) / (len(inputs.state) * max(1, settings.substeps))


def _as_many_as_fit(inputs: OperatorInputs, settings: IcnpdeSettings) -> OperatorInputs:
    """Training too takes smaller micro-batches if the memory runs out."""
    fitting, way = MicroBatch("trying IC-NPDE's operator"), _way("eager", inputs, settings)
    fitting.map(lambda some: inputs[some].train(way), len(inputs.state))
    return inputs[: fitting.size]


def _in_float64(inputs: OperatorInputs, settings: IcnpdeSettings) -> list[Tensor]:
    """What is `COMPARED`, by the operator's definition. A sample at a time needs least memory."""
    way, samples = _way("eager", inputs, settings), len(inputs.state)
    results = [inputs[n : n + 1].double().train(way) for n in range(samples)]
    change, gradient = map(torch.cat, zip(*results, strict=True))
    return [change, gradient / samples, change]


def _way(backend: Backend, inputs: OperatorInputs, settings: IcnpdeSettings) -> Advance:
    return partial(advance, inputs.operator, settings=settings, backend=backend)


def _clock(device: torch.device) -> float:
    if device.type == "cuda":
        torch.cuda.synchronize(device)
    return time.perf_counter()
