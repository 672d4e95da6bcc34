"""Solve an equation from a user's start, and label the solution as that was labelled."""

from dataclasses import replace
from typing import Any

import numpy as np

from pdecast.api.opening import Data, Picking
from pdecast.api.prediction import Prediction, as_dataset, check_steps
from pdecast.api.preprocess.context import Context
from pdecast.api.preprocess.layout import Packed
from pdecast.api.starts import Labels, Starts
from pdecast.errors import PdecastError
from pdecast.forecasters.base import Forecast
from pdecast.forecasters.terms.equation import PDE, FittedEquation
from pdecast.forecasters.terms.expression import Given
from pdecast.forecasters.terms.solve.solution import solve
from pdecast.sources.readers.choices import check_size
from pdecast.trajectories.grid import Grid

TOLERANCE = 1e-7
ROUGH = 0.01
"""Wiggles from cell to cell, as a share of a field's spread, that mean a front is unresolved."""


def solve_from(
    equation: Any,
    labels: Labels,
    start: Data,
    steps: int,
    velocity: Any,
    warnings: list[str],
    picking: Picking,
) -> Prediction:
    check_steps(steps)
    is_sum = isinstance(equation, FittedEquation)
    is_driven = is_sum and equation.is_driven
    context = _starts(equation, labels, is_driven).context(start, steps, **picking)
    check_size("the solution", steps * context.frames[0].size, "ask for fewer --steps")
    needs_velocity = (
        equation.discretisation.hidden if is_sum else getattr(equation, "hidden", False)
    )
    if needs_velocity and velocity is None and len(context.frames) < 2:
        raise PdecastError("this equation needs two frames to start from, which give the velocity")

    grid, cut = _on_its_axes(equation.grid, labels, context)
    frames = context.frames[..., *cut]
    time = float(context.clock.at(np.zeros(1, int))[0]) - labels.last_time if is_driven else 0.0
    solution = solve(
        equation,
        frames[-1],
        steps,
        grid,
        velocity=None if velocity is None else _packed(velocity, context)[0][..., *cut],
        earlier=frames[:-1],
        time=time,
        tolerance=TOLERANCE,
        damped=True,
    )
    if (reached := len(solution.values)) < steps:
        cause = "blows up" if solution.status == "diverged" else "needs too many time steps"
        cure = f"; ask for at most {reached} steps" if reached else ""
        raise PdecastError(f"from this start, the solution {cause} at t+{reached + 1}{cure}")

    if is_driven:
        warnings = [*warnings, "an end or a source goes on in time as in the frames of the fit"]
    rough = _wiggles(solution.values) > max(ROUGH, 2 * _wiggles(frames[-1:])[0])
    if is_sum and rough.any():
        warnings = [*warnings, f"from t+{rough.argmax() + 1} the solution is too fine for its grid"]
    lost = tuple(2 + index for index, each in enumerate(cut) if each == 0)
    values = np.broadcast_to(
        np.expand_dims(solution.values, lost), (steps, *context.frames.shape[1:])
    )
    made = Forecast(values[None], warnings=[warnings])
    return Prediction(context, made, as_dataset(context, made, "equation"))


def _starts(equation: PDE, labels: Labels, is_driven: bool) -> Starts:
    grid, on_faces = equation.grid, {axis.name for axis in equation.grid.axes}
    if isinstance(equation, FittedEquation):
        grid = replace(grid, given={name: grid.given[name] for name in equation.names_of(Given)})
        ends = equation.discretisation.boundaries.items()
        on_faces = {grid.axes[axis].name for (_, axis, _), end in ends if end.gap}
    return Starts(grid, labels, frozenset(on_faces), labels.last_time if is_driven else 0.0)


def _on_its_axes(own: Grid, labels: Labels, context: Context) -> tuple[Grid, list[Any]]:
    """The start's grid in the equation's names, and the cut that leaves only the equation's axes.

    A fluid's equation lacks the axes along which nothing varied in its frames.
    """
    names, axes, cut = [axis.name for axis in own.axes], [], list[Any]()
    for index, (label, axis) in enumerate(zip(labels.axes, context.grid.axes, strict=True)):
        cut.append(np.s_[:] if label.name in names else 0)
        if label.name in names:
            axes.append(replace(axis, name=label.name))
        elif np.ptp(context.frames[-1], 1 + index).max() > 1e-6 * np.ptp(context.frames[-1]):
            raise PdecastError(f"the equation holds only where nothing varies along {axis.name}")
    static = {name: each[*cut] for name, each in context.grid.static.items() if name in own.static}
    given = {name: each[len(context.frames) - 1 :] for name, each in context.grid.given.items()}
    return replace(
        own, axes=tuple(axes), interval=context.grid.interval, static=static, given=given
    ), cut


def _packed(frame: Any, context: Context) -> Packed:
    """A number, or an array like one of the start's frames."""
    shape = context.layout.unpack(context.frames[-1:]).shape
    try:
        return context.layout.align(np.broadcast_to(np.asarray(frame, float), shape))
    except (ValueError, TypeError):
        raise PdecastError(f"the velocity must be a number, or of shape {shape[1:]}") from None


def _wiggles(frames: Packed) -> np.ndarray:
    """For each frame, their largest share of any field's spread."""
    space = tuple(range(2, frames.ndim))
    axes = [axis for axis in space if frames.shape[axis] > 8]
    power = sum(np.nanmean(np.diff(frames, 8, axis) ** 2, space) / 4**8 for axis in axes)
    return np.sqrt(power / (np.nanvar(frames, space) + 1e-12 * np.nanmean(frames**2) + 1e-300)).max(
        axis=1
    )
