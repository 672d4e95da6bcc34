"""The fields of a fluid that carries its own momentum: a gas, or shallow water.

Continuity shows which are the density and the momentum or velocity. Everything moves at that
velocity, so what is left to find is the stress, the forces, and which field holds the energy.
"""

from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import permutations
from typing import NamedTuple

import numpy as np

from pdecast.forecasters.terms.expression import Expression, Field
from pdecast.forecasters.terms.fluids.conservation.regression import Candidate, Rows, WeakBalance
from pdecast.forecasters.terms.fluids.frames import Components
from pdecast.forecasters.terms.fluids.toolkit import Toolkit
from pdecast.forecasters.terms.fluids.weak import misfit
from pdecast.forecasters.terms.frames import NormalisedFrames
from pdecast.forecasters.terms.library.base import total

MOST_MISFIT = 0.25
ALIASED = 0.05
"""With a larger misfit of continuity, only the longer waves are tried."""
LONG_WAVES = {1: (6, 3), 2: (3, 2, 1), 3: (2, 1)}
THIN = 3e-3
"""A density below this share of its usual size counts as a dry bed, or a vacuum."""


class Continuity(NamedTuple):
    density: int
    vector: Components
    primitive: bool
    """Whether the vector is a velocity, not a momentum."""
    speed: float = 1.0
    """The factor on its flux. It is one if the file's units agree with each other."""
    level: float = 0.0
    """The field's value where the density is zero, as at the bed below a surface's height."""
    most_waves: int | None = None
    """Along an axis, if shorter waves change too fast for the frames to follow."""


def find_continuity(data: NormalisedFrames, toolkit: Toolkit) -> Continuity | None:
    """The field, never negative, whose change is best explained by the divergence of others.

    Sound may cross a short wave between two frames, which spoils that wave's integrals over time.
    Continuity has nothing to fit, so it shows that: it then holds far better for long waves alone.
    """
    least, best = np.inf, None
    for most in (None, *LONG_WAVES[len(data.grid.axes)]):
        options = _continuities(WeakBalance(data, toolkit, most))
        left, found = min(options, key=lambda each: each[0], default=(np.inf, None))
        if found and left < min(least / 2, ALIASED if most else np.inf):
            least, best = left, found._replace(most_waves=most)
        if least < ALIASED:
            break
    return best


def _continuities(weak: WeakBalance) -> Iterator[tuple[float, Continuity]]:
    """Each that holds roughly, with a penalised misfit."""
    data = weak.data
    fields = [float(data.scale[f]) * Field(f) + float(data.shift[f]) for f in data.moving.tolist()]
    for density, rho in enumerate(fields):
        others = [f for f in range(len(fields)) if f != density]
        change = weak.change(rho) * weak.length / data.grid.interval
        lowest = weak.cells(rho).min() + data.scale[density] * (5 * data.noise[density] + 1e-9)
        for vector in permutations(others, len(weak.axes)):
            plain, carried = (-weak.outflow([fields[f] * w for f in vector]) for w in (1, rho))
            # A velocity may carry a depth of which only the part above some level is stored.
            for primitive, inflows in [
                (False, [plain]),
                (True, [carried]),
                (True, [carried, plain]),
            ]:
                left, speed, level = _balanced(change, *inflows)
                # A pressure may follow the density closely, but then the units do not agree.
                left = (left + 1e-3) * (1 if speed == 1 else 3) * (3 if level else 1)
                if left < MOST_MISFIT and lowest > level:
                    yield left, Continuity(density, vector, primitive, speed, level)


def _balanced(
    change: Rows, inflow: Rows, per_level: Rows | float = 0.0
) -> tuple[float, float, float]:
    """The misfit, speed and level. The speed is one unless another does far better."""
    columns = np.stack([inflow, -per_level + 0 * inflow])
    left, (speed, level) = misfit(columns, change)
    share, (agreeing,) = misfit(columns[1:], change - inflow)
    if (
        plain := share * np.linalg.norm(change - inflow) / np.linalg.norm(change)
    ) < 2 * left + 0.01:
        return float(plain), 1.0, float(agreeing)
    return left, float(speed), float(level / speed) if speed else 0.0


class Gas:
    """As expressions of the frames' fields, which keep their zeros. A vector's share a scale."""

    def __init__(self, data: NormalisedFrames, found: Continuity, toolkit: Toolkit) -> None:
        self.weak = weak = WeakBalance(data, toolkit, found.most_waves)
        self.data, self.found, self.axes = data, found, weak.axes
        self.is_hidden = found.vector[0] not in data.moving
        self.density, vector = Field(found.density), [Field(f) for f in found.vector]
        self.momentum = [self.density * u if found.primitive else u for u in vector]
        self.is_dry = bool(weak.cells(self.density).min() < THIN)
        self.per_density = self.density**-1
        """Its reciprocal, which near a dry bed must stay finite."""
        if self.is_dry:
            film = weak.coefficient(THIN / 10, faint=True)
            self.per_density = self.density / (self.density**2 + film**2)
        self.velocity = [u if found.primitive else u * self.per_density for u in vector]
        self.kinetic = self.dotted(self.momentum) / 2

        unit = data.scale[found.vector[0]] / (1 if found.primitive else data.scale[found.density])
        self._energy_unit = data.scale[found.density] * unit**2
        speed = float(found.speed * unit * data.grid.interval / weak.length)
        self._speed = speed if found.speed == 1 else weak.coefficient(speed)

        self.scalars: list[Field] = []
        self.diagnostics: dict[Field, Expression] = {}
        """Fields that are mere functions of the rest, as a pressure beside an energy."""
        for field in map(Field, sorted({*data.moving.tolist()} - {found.density, *found.vector})):
            if formula := self._formula_for(field):
                self.diagnostics[field] = formula
            else:
                self.scalars.append(field)

    def dotted(self, vector: list[Expression]) -> Expression:
        """With the velocity."""
        return total(each * u for each, u in zip(vector, self.velocity, strict=True))

    def carried(self, density: Expression) -> list[Expression]:
        """Its flux by advection."""
        return [self._speed * density * u for u in self.velocity]

    def unbalanced(self, density: Expression, axes: tuple[int, ...] = ()) -> Rows:
        """What advection leaves of its change."""
        return self.weak.change(density, axes) + self.weak.outflow(self.carried(density), axes)

    def share(self, energy: Field) -> float:
        """The kinetic energy's unit in that of a stored energy."""
        return float(self._energy_unit / self.data.scale[energy.index])

    def internal(self, energy: Field) -> Expression:
        return energy - self.share(energy) * self.kinetic

    def of_momentum(self, rows: Callable[[int, tuple[int, ...]], Rows]) -> Rows:
        """Each component's rows. Of a hidden momentum, only the divergence is known."""
        if self.is_hidden:
            return np.sum([rows(axis, (axis,)) for axis in self.axes], axis=0)
        return np.concatenate([rows(axis, ()) for axis in self.axes])

    @cached_property
    def pushed(self) -> Rows:
        """What advection leaves of the momentum's change."""
        return self.of_momentum(lambda axis, axes: self.unbalanced(self.momentum[axis], axes))

    def column(self, term: Candidate) -> Rows:
        return self.of_momentum(lambda axis, axes: self.weak.column(term, axis, axes))

    def _formula_for(self, field: Field) -> Expression | None:
        rho, weak = self.density, self.weak
        terms = [*self.momentum, *self.velocity, self.kinetic, self.kinetic * self.per_density]
        terms += [each for s in self.scalars for each in (s, s * self.per_density, s * rho)]
        sample = np.s_[:: (1 + weak.cells(field).size // 2000) | 1]
        stored, *columns = (weak.cells(term).ravel()[sample] for term in (field, *terms))
        weights = weak.toolkit.optimizer(np.transpose(columns), stored, np.full(len(terms), 2.0))
        if np.std(stored - weights @ columns) > 1e-4 * np.std(stored):
            return None
        return total(float(weights[i]) * terms[i] for i in np.flatnonzero(weights))
