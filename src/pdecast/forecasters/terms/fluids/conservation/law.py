"""A conservation law, as a value and as people write it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import prod
from typing import Any, Self

import numpy as np
import sympy

from pdecast.errors import PdecastError
from pdecast.forecasters.terms.expression import Derivative, Field, Function
from pdecast.forecasters.terms.fluids.conservation.continuity import End, flux_for
from pdecast.forecasters.terms.fluids.conservation.formulas import Balance
from pdecast.forecasters.terms.fluids.equation import FluidEquation, Frame, Solver
from pdecast.forecasters.terms.fluids.frames import Components
from pdecast.forecasters.terms.notation import Symbolic, Written, as_text, multiplied_out

REFINEMENTS = {1: (7, 5, 3), 2: (2,), 3: (2,)}
MOST_FINE_CELLS = {1: 5000, 2: 2**18, 3: 2**18}


@dataclass(frozen=True, eq=False)
class ConservationLaw(FluidEquation):
    balance: Balance
    length: float
    """The unit of length in its derivatives, so that its numbers suit single precision."""
    momentum: Components = ()
    """Which of the conserved fields a wall reflects."""
    walls: tuple[End, ...] = ()
    """Other ends are open."""
    on_points: bool = False
    """Whether frames hold values at the cells' centres, not means over the cells."""
    sharpness: float = 0.0
    """The share of the damping of contacts and shear layers that the solver takes away."""
    refinement: int = 0
    """The solver's `factor`, if it is not the usual one."""
    chaotic: bool = False
    """Whether a solution is the mean of two, on its own cells and on the next coarser ones."""
    current: tuple[float, ...] = ()
    """The mean of a hidden momentum, which continuity does not give."""
    faint: tuple[int, ...] = ()
    """The coefficients of viscosities so small that they are the grid's. They are not written."""

    @property
    def hidden(self) -> bool:
        """Whether only the density is stored."""
        return len(self.units.kept) > len(self.units.moving)

    @property
    def factor(self) -> int:
        """How many times the solver splits each of the frames' cells along each axis."""
        shape = self.units.grid.shape
        most = (MOST_FINE_CELLS[len(shape)] / prod(shape)) ** (1 / len(shape))
        return next((n for n in (self.refinement, *REFINEMENTS[len(shape)]) if 0 < n <= most), 1)

    def solver(self) -> Solver:
        # LLVM is slow to load.
        from pdecast.forecasters.terms.fluids.conservation.ensemble import Ensemble
        from pdecast.forecasters.terms.fluids.conservation.solver import FiniteVolumes

        if not self.chaotic:
            return FiniteVolumes(self)
        coarse = replace(self, refinement=max(self.factor - 1, 1), sharpness=1.0)
        return Ensemble(FiniteVolumes(self), FiniteVolumes(coarse))

    def sampled_otherwise(self) -> Self:
        return replace(self, on_points=not self.on_points)

    @property
    def needs_a_rate(self) -> bool:
        return bool(self.hidden)

    def completed(self, stored: Frame, rate: Frame | None) -> Frame:
        if not self.hidden:
            return stored
        if rate is None:
            raise PdecastError("a law whose momentum is hidden needs the density's velocity")
        units = self.units
        momentum = flux_for(rate, units.grid, self.walls)[0] * units.scale[0] / units.grid.interval
        return np.concatenate(
            [stored, (momentum + units.per_field(np.array(self.current))) / units.scale[1]]
        )

    def written(self) -> Written:
        writer = _Writer(self)
        equations = dict(map(writer.equation, range(len(self.balance.conserved))))
        return Written(equations, tuple(writer.constraints()), (), writer.symbols)


class _Writer(Symbolic):
    def __init__(self, law: ConservationLaw) -> None:
        super().__init__(law.units)
        self.law, self.balance, self.units = law, law.balance, law.units
        shown = (0 if i in law.faint else c for i, c in enumerate(law.coefficients.tolist()))
        self.coefficients = list(map(self.number, shown))
        # A flux stays whole, as (m^2/rho)_x, unless it is a polynomial of the only field.
        nodes = (node for flux in self.balance.fluxes[0] for node in flux.nodes)
        self._whole = len(self.balance.fields) > 1 or any(isinstance(n, Function) for n in nodes)

    def equation(self, index: int) -> tuple[str, dict[str, float]]:
        """What is conserved, with its simplest term first, and the terms of its rate."""
        density = self.named([(1.0, self(self.balance.conserved[index]))])
        terms = sorted(density.keys() - {"1"}, key=len)
        unit = 1 / density[terms[0]]
        name = as_text({term: unit * density[term] for term in terms}).removeprefix("1 ")
        if name not in self.units.names:
            name = f"({name})"
            self.symbols[name] = sum(unit * density[term] * self.symbols[term] for term in terms)

        unit /= self.units.grid.interval
        parts = [(unit, self(self.balance.sources[index]))]
        for x, flux in zip(self.coordinates, self.balance.fluxes[index], strict=False):
            for term, number in multiplied_out(self(flux)).items():
                slope = sympy.Derivative(term, x) if self._whole and term != 1 else term.diff(x)
                parts.append((-unit * self.law.length * float(number), slope))
        return name, self.named(parts)

    def constraints(self) -> Iterator[str]:
        """The formulas of the fields that are functions of the conserved ones."""
        conserved = {Field(index): each for index, each in enumerate(self.balance.conserved)}
        used = {node for each in conserved.values() for node in (each, *each.nodes)}
        for index, name in enumerate(self.units.names):
            if Field(index) not in used:
                formula = self(self.balance.fields[index].substituted(conserved))
                yield f"{name} = {as_text(self.named([(self.units.scale[index], formula)]))}"

    def derivative(self, node: Derivative) -> Any:
        return self.number(self.law.length) * super().derivative(node)
