"""Find the equation of an incompressible flow: first its constraints, then its terms."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from pdecast.forecasters.terms.fluids.frames import Components
from pdecast.forecasters.terms.fluids.incompressible import sources
from pdecast.forecasters.terms.fluids.incompressible.diagnostics import calibrated, find_pressures
from pdecast.forecasters.terms.fluids.incompressible.equation import FlowEquation
from pdecast.forecasters.terms.fluids.incompressible.galerkin import Galerkin
from pdecast.forecasters.terms.fluids.incompressible.library import Advection, Upwinding
from pdecast.forecasters.terms.fluids.incompressible.regression import Regression, Selection
from pdecast.forecasters.terms.fluids.incompressible.structure import (
    Reading,
    Structure,
    with_hidden_vector,
    with_stored_vectors,
)
from pdecast.forecasters.terms.fluids.toolkit import Toolkit
from pdecast.forecasters.terms.fluids.tracking import Tracked
from pdecast.forecasters.terms.fluids.weak import Windows
from pdecast.forecasters.terms.frames import NormalisedFrames

COARSE_MODES = {2: 48, 3: 16}
"""Along an axis, where a guess is screened or a shape is estimated."""
CLOSE, HOPELESS = 1e-3, 0.3
"""Residuals in weak form."""
ROUGH, UPWINDING = 0.05, 0.02
"""The roughness from which upwinding is tried, and its coefficient before any tuning."""
SOURCE_GAIN = 1.5
"""The factor by which a source must lower the error on held-back frames."""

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
    reading = fit.likeliest(with_hidden_vector(Reading(data, Structure())), bound)
    return reading and fit.tracked(reading)


class _FlowFit:
    def __init__(self, toolkit: Toolkit) -> None:
        self.toolkit = toolkit

    def tracked(self, reading: Reading) -> Tracked | None:
        galerkin, options = self._of_vectors(reading)
        # The force may come from a vector of which only the curl or a potential is stored.
        worst = max(each[-1].residual for each in options)
        guesses = with_hidden_vector(reading) if worst > 10 * CLOSE else ()
        if richer := self.likeliest(guesses, worst / 5):
            reading, (galerkin, options) = richer, self._of_vectors(richer)
        if min(each[-1].residual for each in options) > HOPELESS:
            return None

        data = reading.data
        vectors = find_pressures(_equation(reading, [each[-1] for each in options]), data)
        reading = Reading(data, vectors.structure)
        options += [self._options(reading, galerkin, (s,)) for s in reading.structure.scalars]

        # A steady error, such as a wall's, passes for a source in weak form, but not in a run.
        runs: list[tuple[float, Tracked]] = []
        for rank in reversed(range(max(map(len, options)))):
            chosen = [each[min(rank, len(each) - 1)] for each in options]
            equation = replace(_equation(reading, chosen), pressed=vectors.pressed)
            run = Tracked(calibrated(equation, data), data)
            if run.unexplained < CLOSE or not (rank or runs):
                return _with_upwinding(run)
            runs.append((run.drift * (1.2 if rank else 1), run))
        return _with_upwinding(min(runs, key=lambda pair: pair[0])[1])

    def likeliest(self, readings: Iterable[Reading], bound: float) -> Reading | None:
        """The one whose vectors fit best, with advection, if their residual is within the bound."""
        best = None
        for reading in readings:
            galerkin, vectors = _coarse(reading), reading.structure.vectors
            fits = [self._options(reading, galerkin, v, carried=False)[-1] for v in vectors]
            advected = all(any(isinstance(t[0][1], Advection) for t in f.terms) for f in fits)
            if advected and (residual := max(fit.residual for fit in fits)) < bound:
                best, bound = reading, residual / 1.5
        return best

    def _of_vectors(self, reading: Reading) -> tuple[Galerkin, list[Options]]:
        data, structure = reading
        galerkin = Galerkin(structure, data.grid, structure.modes(data.grid))
        return galerkin, [self._options(reading, galerkin, each) for each in structure.vectors]

    def _options(
        self, reading: Reading, galerkin: Galerkin, fields: Components, carried: bool = True
    ) -> Options:
        regression = Regression(reading, galerkin, fields, self.toolkit)
        frames, scalars = len(regression.states), reading.structure.scalars
        options = [
            regression.selection(regression.solve(*regression.windowed(Windows.over(frames))))
        ]
        if frames < sources.FEWEST_FRAMES:
            return options
        if (steady := sources.Steady(regression)).gain > SOURCE_GAIN:
            options.append(steady.selection())
        if carried and len(fields) > 1 and scalars and options[-1].residual > 3 * CLOSE:
            coarse = Regression(reading, _coarse(reading), fields, self.toolkit)
            best = max((sources.Carried(coarse, s) for s in scalars[:2]), key=lambda s: s.gain)
            if best.gain > SOURCE_GAIN:
                options.append(best.selection())
        return options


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
            if (rival := Tracked(damped, data, best.pairs)).drift < best.drift:
                best, equation = rival, damped
    return best


def _coarse(reading: Reading) -> Galerkin:
    grid = reading.data.grid
    modes = [min(count, COARSE_MODES[len(grid.shape)]) for count in reading.structure.modes(grid)]
    return Galerkin(reading.structure, grid, modes)


def _equation(reading: Reading, chosen: list[Selection]) -> FlowEquation:
    units = reading.data.scaling
    profiles = {name: values for each in chosen for name, values in each.profiles.items()}
    return FlowEquation(
        replace(units, grid=replace(units.grid, static=units.grid.static | profiles)),
        np.concatenate([each.coefficients for each in chosen]),
        tuple(term for each in chosen for term in each.terms),
        reading.structure,
        estimated=tuple(profiles),
    )
