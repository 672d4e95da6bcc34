"""Find the equation of an incompressible flow: first its constraints, then its terms."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from pdecast.forecasters.terms.fluids.frames import Components, without
from pdecast.forecasters.terms.fluids.incompressible import sources
from pdecast.forecasters.terms.fluids.incompressible.diagnostics import calibrated, find_pressures
from pdecast.forecasters.terms.fluids.incompressible.equation import FlowEquation
from pdecast.forecasters.terms.fluids.incompressible.galerkin import FlowState, Galerkin, History
from pdecast.forecasters.terms.fluids.incompressible.library import Advection, Upwinding
from pdecast.forecasters.terms.fluids.incompressible.regression import Regression, Selection
from pdecast.forecasters.terms.fluids.incompressible.screening import COARSE_MODES, self_advected
from pdecast.forecasters.terms.fluids.incompressible.solver import USUAL_SUBSTEPS, FlowSolver
from pdecast.forecasters.terms.fluids.incompressible.structure import (
    Reading,
    Structure,
    further_guesses,
    with_hidden_vector,
    with_stored_vectors,
)
from pdecast.forecasters.terms.fluids.toolkit import Toolkit
from pdecast.forecasters.terms.fluids.tracking import Tracked
from pdecast.forecasters.terms.fluids.weak import Windows
from pdecast.forecasters.terms.frames import NormalisedFrames

CLOSE, LAWLESS, HOPELESS = 1e-3, 0.1, 0.3
"""Residuals in weak form."""
ROUGH, UPWINDING = 0.05, 0.02
"""The roughness from which upwinding is tried, and its coefficient before any tuning."""
SOURCE_GAIN = 1.5
"""The factor by which a source must lower the error on held-back frames, and in a run."""
WORSE, FAR_WORSE = 1.1, 1.5
"""Upwinding, or a rival, that misses one frame by so many times as much is not run further."""
SPIN_UP = 3
"""After so many frames, a run has built up the eddies that are finer than its frames."""

type Options = list[Selection]
"""For one vector or scalar: its terms alone, and then with each kind of source that helps."""


def fit_stored_flow(data: NormalisedFrames, toolkit: Toolkit) -> Tracked | None:
    """For frames that hold a vector without divergence."""
    if len(data.grid.axes) == 1 or not (reading := with_stored_vectors(data)):
        return None
    return _FlowFit(toolkit).tracked(reading)


def fit_hidden_flow(data: NormalisedFrames, toolkit: Toolkit) -> Tracked | None:
    """For frames in a plane that hold only a vorticity or a stream function, and any scalars."""
    if len(data.grid.axes) != 2:
        return None
    # Another scalar may turn out to exert much of the force.
    fit, bound = _FlowFit(toolkit), HOPELESS if len(data.moving) == 1 else 3 * HOPELESS
    reading = fit.likeliest(
        with_hidden_vector(Reading(data, Structure()), self_advected(data)), bound
    )
    return reading and fit.tracked(reading)


class _FlowFit:
    def __init__(self, toolkit: Toolkit) -> None:
        self.toolkit = toolkit

    def tracked(self, reading: Reading) -> Tracked | None:
        history, options = self._of_vectors(reading)
        # The force may come from a vector of which only the curl or a potential is stored.
        worst = max(each[-1].residual for each in options)
        guesses = further_guesses(reading) if worst > 10 * CLOSE else []
        if richer := self.likeliest(with_hidden_vector(reading, guesses), worst / 5):
            reading, (history, options) = richer, self._of_vectors(richer)
        if min(each[-1].residual for each in options) > HOPELESS:
            return None

        data = reading.data
        vectors = find_pressures(_equation(reading, [each[-1] for each in options]), data)
        reading = Reading(data, vectors.structure)
        options += [self._options(reading, history, (s,)) for s in reading.structure.scalars]
        scalars, used = reading.structure.scalars, vectors.fields_used
        missed = [each[-1].residual for each in options[len(options) - len(scalars) :]]
        lawless = [
            s
            for s, r in zip(scalars, missed, strict=True)
            if r > max(LAWLESS, 10 * worst) and s not in used
        ]
        if lawless and len(data.moving) == len(data.kept):
            return fit_stored_flow(without(data, lawless), self.toolkit)
        return _with_upwinding(self._refitted(_best_run(reading, options, vectors.pressed)))

    def likeliest(self, readings: Iterable[Reading], bound: float) -> Reading | None:
        """The one whose vectors fit best, with advection, if their residual is within the bound."""
        best = None
        for reading in readings:
            history, vectors = _coarse(reading), reading.structure.vectors
            fits = [self._options(reading, history, v, carried=False)[-1] for v in vectors]
            advected = all(any(isinstance(t[0][1], Advection) for t in f.terms) for f in fits)
            if advected and (residual := max(fit.residual for fit in fits)) < bound:
                best, bound = reading, residual / 1.5
        return best

    def _refitted(self, run: Tracked[FlowEquation]) -> Tracked[FlowEquation]:
        """Frames lack the finest eddies, which biases the terms. The run's states have them."""
        equation, solver, structure = run.equation, run.solver, run.equation.structure
        assert isinstance(solver, FlowSolver)
        states = [solver.galerkin.by_field(state) for state in run.states[SPIN_UP:]]
        is_whole = structure.walls or structure.band or run.unexplained < CLOSE / 3
        if is_whole or not run.finite or len(states) < sources.FEWEST_FRAMES:
            return run
        if np.all(np.less_equal(solver.modes_for(run.states[-1]), run.data.grid.shape)):
            return run
        reading, history = Reading(run.data, structure), History(solver.galerkin, states)
        options = [
            self._options(reading, history, each, carried=False) for each in structure.groups
        ]
        rival = _best_run(reading, options, equation.pressed, states, run.pairs)
        return min(run, rival, key=lambda each: each.drift)

    def _of_vectors(self, reading: Reading) -> tuple[History, list[Options]]:
        data, structure = reading
        history = History.of(
            Galerkin(structure, data.grid, structure.modes(data.grid)), data.values
        )
        return history, [self._options(reading, history, each) for each in structure.vectors]

    def _options(
        self, reading: Reading, history: History, fields: Components, carried: bool = True
    ) -> Options:
        regression = Regression(reading, history, fields, self.toolkit)
        frames, scalars = len(history.states), reading.structure.scalars
        plain = regression.solve(*regression.windowed(Windows.over(frames)))
        options = [regression.selection(plain)]
        if frames < sources.FEWEST_FRAMES:
            return options
        if (steady := sources.Steady(regression)).gain > SOURCE_GAIN:
            options.append(steady.selection())
        # A shape times a scalar is costly to fit, and is partly steady too.
        promising = steady.gain > 1.2 and options[-1].residual > 3 * CLOSE
        if carried and len(fields) > 1 and scalars and promising:
            coarse = Regression(reading, _coarse(reading), fields, self.toolkit)
            best = max((sources.Carried(coarse, s) for s in scalars[:2]), key=lambda s: s.gain)
            if best.gain > SOURCE_GAIN:
                options.append(best.selection())
        return options


def _best_run(
    reading: Reading,
    options: list[Options],
    pressed: tuple[Components, ...],
    states: Sequence[FlowState] = (),
    pairs: int = 0,
) -> Tracked[FlowEquation]:
    """A steady error, such as a wall's, passes for a source in weak form, but less so in a run."""
    runs: list[Tracked[FlowEquation]] = []
    for rank in reversed(range(max(map(len, options)))):
        equation = _equation(reading, [each[min(rank, len(each) - 1)] for each in options])
        equation = calibrated(replace(equation, pressed=pressed), reading.data, states)
        if not runs:
            runs.append(_first_run(equation, reading.data, pairs))
        else:
            first = runs[0].equation
            equation = replace(equation, tolerances=first.tolerances, substeps=first.substeps)
            if runs[-1].against(equation) > FAR_WORSE * _handicap(first) / _handicap(equation):
                break
            runs.append(Tracked(equation, reading.data, runs[0].pairs))
        if runs[-1].unexplained < CLOSE / 10:
            break
    if len(runs) == 1:
        return runs[0]
    return min(runs, key=lambda run: run.drift * _handicap(run.equation))


def _handicap(equation: FlowEquation) -> float:
    return SOURCE_GAIN if equation.estimated else 1


def _first_run(equation: FlowEquation, data: NormalisedFrames, pairs: int) -> Tracked[FlowEquation]:
    """The weak form may overstate the errors. If so, the solver's tolerances were too loose."""
    while True:
        solver = equation.solver()
        substeps = solver.fewest_substeps(solver.start(data.values[-1]))
        run = Tracked(replace(equation, substeps=substeps), data, pairs)
        before, after = equation.tolerances, run.equation.tolerances
        if all(after[field] > before[field] / 3 for field in equation.structure.conditions):
            break
        equation = replace(equation, tolerances=tuple(np.minimum(before, after).tolist()))
    # Or they were too tight, and fewer steps will do from now on.
    if substeps == USUAL_SUBSTEPS and isinstance(run.solver, FlowSolver):
        substeps = run.solver.fewest_substeps(run.states[-1], share=0.1)
        run.solve_as(replace(run.equation, substeps=substeps))
    return run


def _with_upwinding(best: Tracked[FlowEquation]) -> Tracked:
    """For the scalars and then for the vectors, if they are carried, and too fine for the grid."""
    equation, data = best.equation, best.data
    spacings, scalars = tuple(axis.spacing for axis in data.grid.axes), equation.structure.scalars
    advected = [
        (abs(speed), tuple((f, Upwinding(each.carrier, f, spacings)) for f, each in term))  # type: ignore[attr-defined]
        for speed, term in zip(equation.coefficients, equation.terms, strict=True)
        if isinstance(first := term[0][1], Advection) and first.carried == term[0][0]
    ]
    for of_scalars in (True, False):
        added = [
            (speed, term)
            for speed, term in advected
            if (term[0][0] in scalars) == of_scalars and data.roughness[term[0][0]] > ROUGH
        ]
        if added and best.unexplained > 10 * CLOSE:
            speeds, terms = zip(*added, strict=True)
            coefficients = np.append(equation.coefficients, UPWINDING * np.array(speeds))
            damped = replace(equation, coefficients=coefficients, terms=equation.terms + terms)
            if best.against(damped) > WORSE:
                continue
            if (rival := Tracked(damped, data, best.pairs)).drift < best.drift:
                best, equation = rival, damped
    return best


def _coarse(reading: Reading) -> History:
    grid = reading.data.grid
    modes = [min(count, COARSE_MODES[len(grid.shape)]) for count in reading.structure.modes(grid)]
    return History.of(Galerkin(reading.structure, grid, modes), reading.data.values)


def _equation(reading: Reading, chosen: list[Selection]) -> FlowEquation:
    units = reading.data.scaling
    profiles = {name: values for each in chosen for name, values in each.profiles.items()}
    errors = reading.data.change.copy()
    for each in chosen:
        errors[list(each.fields)] *= min(each.residual / 5, 10 * CLOSE)
    return FlowEquation(
        replace(units, grid=replace(units.grid, static=units.grid.static | profiles)),
        np.concatenate([each.coefficients for each in chosen]),
        tuple(term for each in chosen for term in each.terms),
        reading.structure,
        estimated=tuple(profiles),
    ).within(errors)
