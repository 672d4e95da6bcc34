"""A check of the operator on this device, against torchdiffeq."""

from functools import partial

import torch
from torchdiffeq import odeint

from pdecast.experiments.speed.timing import require_close
from pdecast.forecasters.icnpde.inputs import OperatorInputs
from pdecast.forecasters.icnpde.operator import Operator, Theta
from pdecast.forecasters.icnpde.settings import IcnpdeSettings, OperatorSettings
from pdecast.forecasters.icnpde.solver import advance
from pdecast.forecasters.trainable import Signature, State

SUBSTEPS = 2
GRIDS = {(100,): (False,), (12, 20): (True, False), (5, 6, 7): (True, False, True)}
# Two samples of this are just large enough for a GPU to compile.
GPU_GRIDS = GRIDS | {(128, 256): (True, False)}


def signature_of(fields: int, periodic: tuple[bool, ...]) -> Signature:
    return Signature("benchmark", tuple(f"u{number}" for number in range(fields)), periodic)


def check_device(device: torch.device) -> None:
    """Raises unless values and gradients agree with float64 ones, in both precisions."""
    for shape, periodic in (GRIDS if device.type == "cpu" else GPU_GRIDS).items():
        operator = Operator(OperatorSettings(width=16, groups=2), signature_of(3, periodic))
        problem = OperatorInputs.draw(operator, (2, 3, *shape), device)
        expected = problem.double().train(partial(_by_torchdiffeq, problem.operator))
        for settings, tolerance in (
            (IcnpdeSettings(substeps=SUBSTEPS), 1e-4),
            (IcnpdeSettings(substeps=SUBSTEPS, precision="mixed"), 3e-2),
        ):
            found = problem.train(partial(advance, problem.operator, settings=settings))
            require_close(f"{settings.precision} on a grid of {shape}", found, expected, tolerance)


def _by_torchdiffeq(operator: Operator, state: State, theta: Theta) -> State:
    weights, times = operator.unpack(theta), torch.linspace(0, 1, SUBSTEPS + 1).to(state)
    return odeint(lambda time, state: operator(state, weights), state, times, method="rk4")[-1]
