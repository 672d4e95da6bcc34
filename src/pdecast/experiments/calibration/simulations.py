"""Simulated windows. Each is solved on a periodic box; other ends come from mirrors or a cut."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import sympy
import xarray as xr

from pdecast.experiments.calibration.laws import Law, X, Y
from pdecast.experiments.equations.finite_volumes import by_finite_volumes
from pdecast.experiments.equations.solvers import Box, FieldValues

type End = Literal["periodic", "open", "fixed", "free"]

BOX_OVER_DOMAIN = {"periodic": 1, "fixed": 2, "free": 2, "open": 4}


@dataclass(frozen=True)
class Simulation:
    law: str
    start: str
    """Each field as a formula of x and y, which run from 0 to `length`, and of `random(seed,
    modes)` and `waves(seed, highest)`."""
    dt: float
    length: float = 2 * np.pi
    points: tuple[int, ...] = (128,)
    ends: tuple[End, ...] = ("periodic",)
    """For all fields, or for each. `fixed` and `free` need a law that a mirror leaves alone."""
    stored: Literal["left", "both", "centres"] = "left"
    """Whether each cell's left edge is stored, or the last one's right edge too, or its centre."""
    origin: float = 0.0
    descending: bool = False
    hidden: tuple[str, ...] = ()
    substeps: int = 20
    skip: int = 0
    finer: int = 1
    riemann_solver: str | None = None
    """PyClaw's solver of this law, for shocks, with its `constants`."""
    constants: dict[str, float] = field(default_factory=dict)

    @property
    def true_law(self) -> Law | None:
        """None if the stored fields obey no equation of their own."""
        return None if self.hidden else Law(self.law)

    def dataset(self, context: int) -> xr.Dataset:
        times, law = BOX_OVER_DOMAIN[self.ends[0]], Law(self.law)
        box = Box(times * self.length, *(times * n for n in self.points), finer=self.finer)
        # The domain starts at the box's centre, or at its edge if the two are the same.
        first = [times * n // 2 * (times > 1) for n in self.points]
        shift = 0.5 * (self.stored == "centres" and not self.riemann_solver)
        for x, n in zip(box.x, self.points, strict=True):
            x += self.length * (shift / n + 0.5 * (times == 1))
        start = self._start(box)
        if self.riemann_solver:
            named = dict(zip(law.texts, start, strict=True))
            solution = by_finite_volumes(
                self.riemann_solver, box, named, interval=self.dt, skip=self.skip, **self.constants
            )
        else:
            solution = law.solve(
                box,
                start,
                interval=self.dt,
                substeps=self.substeps,
                skip=self.skip,
                context=context,
            )

        values, coords = solution.frames, {"time": self.dt * np.arange(len(solution.frames))}
        for axis, (name, count) in enumerate(zip("xy", self.points, strict=False)):
            cells = np.arange(count + (self.stored == "both"))[:: -1 if self.descending else 1]
            values = values.take(first[axis] + cells, 2 + axis, mode="wrap")
            places = cells + 0.5 * (self.stored == "centres")
            coords[name] = self.origin + self.length * places / count
        fields = {name: (list(coords), values[:, i]) for i, name in enumerate(law.texts)}
        return xr.Dataset(fields, coords).drop_vars(self.hidden)

    def _start(self, box: Box) -> list[FieldValues]:
        names = {"random": box.random, "waves": box.waves}
        undefined = {name: sympy.Function(name) for name in names}
        start = []
        for index, text in enumerate(self.start.split(";")):
            end = self.ends[index % len(self.ends)]
            places = np.abs(box.x) if end in ("fixed", "free") else box.x
            arguments, formula = [X, Y][: len(places)], sympy.sympify(text, undefined)
            values = sympy.lambdify(arguments, formula, [names, "numpy"])(*places) + 0 * box.k2
            start.append(values * np.sign(box.x).prod(axis=0) if end == "fixed" else values)
        return start
