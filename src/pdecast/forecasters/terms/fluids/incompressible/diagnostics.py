"""Tell a stored pressure from a scalar that evolves, and match diagnostic fields to the frames."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pdecast.forecasters.terms.fluids.frames import Components
from pdecast.forecasters.terms.fluids.incompressible.equation import FlowEquation
from pdecast.forecasters.terms.fluids.incompressible.galerkin import AtQuadrature, FlowState
from pdecast.forecasters.terms.fluids.incompressible.solver import FlowSolver
from pdecast.forecasters.terms.fluids.incompressible.structure import Diagnostic
from pdecast.forecasters.terms.fluids.weak import Waves, misfit
from pdecast.forecasters.terms.frames import NormalisedFrames, Series

SAMPLES = 5
MOST_MISFIT = 0.4


def find_pressures(equation: FlowEquation, data: NormalisedFrames) -> FlowEquation:
    """From an equation for the vectors alone. A field that follows their pressure is one."""
    solver, structure, frames = (
        equation.solver(),
        equation.structure,
        np.array(_samples(data.values)),
    )
    states = [solver.galerkin.state(frame) for frame in frames]
    pressed = tuple(
        v for v in structure.vectors if _needs_pressure(equation, solver, v, states[-1])
    )
    waves = Waves(data)  # They average the noise away.
    energies = [waves(_swing(np.sum(frames[:, list(v)] ** 2, axis=1))) for v in structure.vectors]
    found = {}
    for vector in pressed:
        pressure = waves(_swing(np.stack([solver.pressure(vector, state) for state in states])))
        for field in structure.scalars:
            stored = waves(_swing(frames[:, field]))
            left, weights = misfit(pressure[None], stored)
            if (total := misfit(np.stack([pressure, *energies]), stored))[0] < left / 5:
                left, weights = total
            without = misfit(np.stack(energies), stored)[0]
            if left < min(MOST_MISFIT, without / 2) and field not in equation.fields_used:
                factor, *shares = map(float, weights)
                found[field] = Diagnostic("pressure", vector, factor, energies=tuple(shares))
    conditions = {f: each for f, each in structure.conditions.items() if f not in found}
    structure = replace(structure, diagnostics=structure.diagnostics | found, conditions=conditions)
    return replace(equation, structure=structure, pressed=pressed)


def calibrated(
    equation: FlowEquation, data: NormalisedFrames, states: Sequence[FlowState] = ()
) -> FlowEquation:
    """With each diagnostic field's factor, gauge and steady offset, such as a hydrostatic one.

    `states` are those of the last frames, if they are known in more detail than the frames hold.
    """
    solver, waves, diagnostics = equation.solver(), Waves(data), {}
    frames: list[Series] = _samples(data.values[-len(states) :])
    states = _samples(states) if states else [solver.galerkin.state(frame) for frame in frames]
    for field, old in equation.structure.diagnostics.items():
        stored = np.array([frame[field] for frame in frames])
        swing = stored.std(axis=0)
        if old.kind == "pressure" and swing.min() < 1e-3 * np.std([*map(np.mean, stored)]):
            old = replace(old, anchor=int(swing.argmin()))
        found = np.array(
            [solver.diagnosed(old, *each) for each in zip(states, frames, strict=True)]
        )
        if old.kind == "pressure":
            (ratio,) = misfit(waves(_swing(found))[None], waves(_swing(stored)))[1]
            energies = tuple(ratio * each for each in old.energies)
            old, found = replace(old, factor=ratio * old.factor, energies=energies), ratio * found
        left = stored - found
        steady = left.mean(axis=0)
        is_shaped = steady.std() > max(3 * _swing(left).std(), 1e-4)
        diagnostics[field] = replace(old, offset=steady if is_shaped else solver.box.mean(left[-1]))
    return replace(equation, structure=replace(equation.structure, diagnostics=diagnostics))


def _needs_pressure(
    equation: FlowEquation, solver: FlowSolver, vector: Components, state: FlowState
) -> bool:
    own = [each for each in equation.summands() if each[1] in vector]
    force = AtQuadrature(solver.galerkin, state).rates(own, vector)
    projected = solver.galerkin.projected(force)
    taken, whole = (
        np.linalg.norm([force[f] - share * projected[f] for f in vector]) for share in (1, 0)
    )
    return bool(taken > 0.03 * whole)


def _samples[T](series: Sequence[T] | np.ndarray) -> list[T]:
    return [series[i] for i in np.unique(np.linspace(0, len(series) - 1, SAMPLES).astype(int))]


def _swing(series: np.ndarray) -> np.ndarray:
    """Without the mean of each cell or of each frame."""
    series = series - series.mean(axis=0)
    return series - series.mean(axis=tuple(range(1, series.ndim)), keepdims=True)
