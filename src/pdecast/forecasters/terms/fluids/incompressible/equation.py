"""The equation of an incompressible flow, as a value and as people write it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import sympy
from jaxtyping import Float

from pdecast.forecasters.terms.expression import Field, InverseLaplacian, Values, split
from pdecast.forecasters.terms.fit.profiles.assembly import harmonics
from pdecast.forecasters.terms.fluids.equation import FluidEquation, Frame
from pdecast.forecasters.terms.fluids.frames import Components, unused
from pdecast.forecasters.terms.fluids.incompressible.library import (
    Advection,
    Summand,
    Term,
    Upwinding,
    fields_in,
    summands_of,
)
from pdecast.forecasters.terms.fluids.incompressible.solver import USUAL_SUBSTEPS, FlowSolver
from pdecast.forecasters.terms.fluids.incompressible.space import Box
from pdecast.forecasters.terms.fluids.incompressible.structure import CURL, Structure, uncurled
from pdecast.forecasters.terms.notation import Symbolic, Written, as_text
from pdecast.trajectories.grid import Grid

SOURCE_TOLERANCE = 0.01
TOLERATED, LOOSEST = 0.3, 3e-4
"""A tolerance is this share of the fit's own error, up to a bound, as that may be mere noise."""
SINGLE = 2e-7
"""Transforms in single precision err by less than this in a frame."""


@dataclass(frozen=True, eq=False)
class FlowEquation(FluidEquation):
    """Each term times its coefficient adds to the rates, and a pressure takes any divergence."""

    terms: tuple[Term, ...]
    structure: Structure
    pressed: tuple[Components, ...] = ()
    """The vectors that need a pressure. A magnetic field does not."""
    estimated: tuple[str, ...] = ()
    """The static fields that were not stored."""
    tolerances: tuple[float, ...] = ()
    """For each field, what the solver may get wrong in a frame to save work. By default nothing."""
    substeps: int = USUAL_SUBSTEPS
    """The fewest to a frame."""

    def regridded(self, grid: Grid) -> Self:
        moved = super().regridded(grid)
        if grid.shape == self.units.grid.shape:
            return moved
        diagnostics = {
            field: each.regridded(self.units.grid, grid)
            for field, each in self.structure.diagnostics.items()
        }
        return replace(moved, structure=replace(self.structure, diagnostics=diagnostics, band=None))

    def solver(self) -> FlowSolver:
        return FlowSolver(self)

    def within(self, errors: Float[np.ndarray, " field"]) -> Self:
        for vector in map(list, self.structure.vectors):
            errors = errors.copy()
            errors[vector] = np.sqrt(np.mean(errors[vector] ** 2))
        tolerances = np.clip(TOLERATED * errors, 1e-15, LOOSEST)
        return replace(self, tolerances=tuple(tolerances.tolist()))

    def summands(self) -> Iterator[Summand]:
        return summands_of(self.coefficients, self.terms)

    @property
    def precision(self) -> type:
        """That of the transforms. A state is always kept in double precision."""
        is_loose = self.tolerances and all(
            self.tolerances[f] > SINGLE for f in self.structure.conditions
        )
        return np.float32 if is_loose else np.float64

    @cached_property
    def is_only_advected(self) -> bool:
        """Whether nothing else couples one wave to another."""
        return all(
            isinstance(term, Advection | InverseLaplacian)
            or isinstance(split(term)[0], Field)
            or not fields_in(term)
            for _, _, term in self.summands()
        )

    @property
    def fields_used(self) -> set[int]:
        nodes = (node for _, _, term in self.summands() for node in (term, *term.nodes))
        return {node.index for node in nodes if isinstance(node, Field)}

    def completed(self, stored: Frame, rate: Frame | None) -> Frame:
        units, structure, frame = self.units, self.structure, list(stored)
        box = Box(units.grid, structure.walls, units.grid.shape)
        for vector in structure.vectors:
            if vector[0] >= len(stored):
                sources = structure.sources_of(vector)
                first = structure.diagnostics[sources[0]]
                frame += list(uncurled(box, stored[None, sources], first.kind)[0] / first.factor)
        return np.stack(frame)

    def written(self) -> Written:
        return _Writer(self).written()


class _Writer:
    def __init__(self, equation: FlowEquation) -> None:
        self.equation, self.units, self.structure = equation, equation.units, equation.structure
        self.values = Symbolic(equation.units)
        self.curled = {
            vector: self.structure.sources_of(vector)[0]
            for vector in self.structure.vectors
            if len(vector) == 2 and vector[0] not in self.units.moving
            if self.structure.diagnostics[self.structure.sources_of(vector)[0]].kind == "curl"
        }
        """Hidden vectors in a plane, each written by the stored field that is its curl."""

    def written(self) -> Written:
        units, values, structure = self.units, self.values, self.structure
        constraints, estimated = tuple(self._constraints()), tuple(self._unnamed_sources())
        for (u, v), w in self.curled.items():
            stream = InverseLaplacian(Field(w) / structure.diagnostics[w].factor)
            values.fields[u], values.fields[v] = values(-stream.d(1)), values(stream.d(0))

        rates: dict[int, list[tuple[float, sympy.Expr]]] = {f: [] for f in structure.conditions}
        rates |= {w: [] for w in self.curled.values()}
        for coefficient, term in zip(self.equation.coefficients, self.equation.terms, strict=True):
            if isinstance(term[0][1], Upwinding):
                continue  # It belongs to the grid, not to the flow.
            for field, expression in self._curl_if_hidden(term):
                rates[field].append((coefficient, values(expression)))
        for vector in self.equation.pressed:
            for axis, field in enumerate(vector):
                rates[field].append((-1.0, self._pressure(vector).diff(values.coordinates[axis])))

        hidden = {field for vector in self.curled for field in vector}
        equations = {
            units.names[field]: values.named(
                (weight * units.scale[field] / units.grid.interval, part) for weight, part in parts
            )
            for field, parts in sorted(rates.items())
            if field not in hidden
        }
        return Written(equations, constraints, estimated, values.symbols)

    def _unnamed_sources(self) -> Iterator[str]:
        """The estimated sources that are no few sines and cosines. Others are written as those."""
        grid = self.units.grid
        shapes = {name: grid.static[name] for name in self.equation.estimated}
        on_cells = Values((), np.ix_(*(axis.points for axis in grid.axes)))
        for name, shape in shapes.items():
            tolerance = SOURCE_TOLERANCE * max(np.std(each) for each in shapes.values())
            waves = [(a, wave) for a, wave in harmonics(shape, grid) if abs(a) > tolerance]
            if np.std(shape - sum(a * on_cells(wave) for a, wave in waves)) > tolerance:
                yield name
            else:
                parts = (self.values(a * wave) for a, wave in waves)
                self.values.static[name] = sympy.Add(*parts)

    def _curl_if_hidden(self, term: Term) -> Term:
        vector = next((each for each in self.curled if term[0][0] in each), None)
        if vector is None:
            return term
        w, parts = self.curled[vector], dict(term)
        factor, first = self.structure.diagnostics[w].factor, term[0][1]
        if len(term) == 2 and first == Advection(vector, vector[0]):
            return ((w, Advection(vector, w)),)
        nodes = {node for node in (first, *first.nodes) if not node.children()}
        if len(term) == 2 and nodes == {Field(vector[0])}:  # Linear, and the same for both.
            return ((w, first.substituted({Field(vector[0]): Field(w)})),)
        signs = {vector[0]: (-factor, 1), vector[1]: (factor, 0)}
        return tuple((w, signs[f][0] * part.d(signs[f][1])) for f, part in parts.items())

    def _pressure(self, vector: Components) -> sympy.Expr:
        """In the equation's units: the stored field if there is one, or else a new name."""
        values, units = self.values, self.units
        for field, each in self.structure.diagnostics.items():
            if (each.kind, each.vector) == ("pressure", vector):
                pairs = zip(each.energies, self.structure.vectors, strict=False)
                energy = sum(weight * Field(f) ** 2 for weight, fields in pairs for f in fields)
                return values((Field(field) - energy) / each.factor)
        unit = values.number(units.grid.interval / units.scale[vector[0]])
        return unit * values.unknown(unused("p", units.grid))

    def _constraints(self) -> Iterator[str]:
        names, scale = self.units.names, self.units.scale
        axes = [axis.name for axis in self.units.grid.axes]
        for vector in self.structure.vectors:
            if vector not in self.curled:
                yield " + ".join(f"{names[f]}_{axes[a]}" for a, f in enumerate(vector)) + " = 0"
        for field, each in self.structure.diagnostics.items():
            if each.kind != "pressure" and field not in self.curled.values():
                name, (a, b) = names[field], CURL[len(axes)][each.component]
                left = name if each.kind == "curl" else " + ".join(f"{name}_{x}{x}" for x in axes)
                factor = each.factor * scale[field] / scale[each.vector[0]]
                u, v = (names[each.vector[index]] for index in (a, b))
                yield f"{left} = {as_text({f'{v}_{axes[a]}': factor, f'{u}_{axes[b]}': -factor})}"
