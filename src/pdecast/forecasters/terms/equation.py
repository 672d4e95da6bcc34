"""An equation as a value: terms, coefficients and a discretisation, and no frames."""

import json
from abc import ABC, abstractmethod
from collections import defaultdict
from dataclasses import dataclass, fields, is_dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float

from pdecast.errors import PdecastError
from pdecast.forecasters.terms.discretisation import schemes  # noqa: F401 (`load` finds them.)
from pdecast.forecasters.terms.discretisation.band import Band
from pdecast.forecasters.terms.discretisation.base import Discretisation
from pdecast.forecasters.terms.discretisation.boundaries import BoundaryCondition, Prony
from pdecast.forecasters.terms.evaluator import Evaluator
from pdecast.forecasters.terms.expression import Expression, Field, Given, Static, Time
from pdecast.forecasters.terms.frames import Units
from pdecast.forecasters.terms.solve.stepping import Stepping
from pdecast.storage.atomic import write_json
from pdecast.trajectories.grid import Axis, Grid

FILE_VERSION = 1
_MALFORMED = (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError)


class PDE(ABC):
    """An equation of any kind. It can be saved, and `solve.solution.solve` takes it."""

    @property
    @abstractmethod
    def grid(self) -> Grid:
        """That of the frames which it was fitted to."""

    @abstractmethod
    def check(self) -> None:
        """Fail if a term names a missing field or axis."""

    def save(self, path: Path | str, **more: Any) -> None:
        """`more` are further keys of the file."""
        write_json(Path(path), {"version": FILE_VERSION, **more, "equation": _encode(self)})

    @staticmethod
    def load(path: Path | str) -> "PDE":
        """It runs no code: a file can only name the classes that an equation is made of."""
        from pdecast.forecasters.terms.fluids.families import (
            PARTS,
        )  # They are built on this module.

        classes: list[type] = [PDE, Expression, Discretisation]
        for known in classes:
            classes += known.__subclasses__()
        classes += [*PARTS, Units, Grid, Axis, Band, BoundaryCondition, Prony, Stepping]
        try:
            content = json.loads(Path(path).read_text("utf-8"))
            if content["version"] != FILE_VERSION:
                raise ValueError(f"its version is {content['version']}, not {FILE_VERSION}")
            equation = _decode(content["equation"], {known.__name__: known for known in classes})
            equation.check()
        except _MALFORMED as error:
            raise PdecastError(f"{path} cannot be read as an equation: {error!r}") from error
        return equation


@dataclass(frozen=True, eq=False)
class FittedEquation(PDE):
    """Each entry adds its coefficient times its term to the rate of one of the state's fields.

    Fields and time are in the units of the discretisation's `Units`.
    """

    discretisation: Discretisation
    entries: tuple[tuple[int, Expression], ...]
    coefficients: Float[np.ndarray, " entry"]
    stepping: Stepping | None = None
    """The time steps that made the frames, if these carry their error."""

    @classmethod
    def of(
        cls, disc: Discretisation, entries: dict[tuple[int, Expression], float]
    ) -> "FittedEquation":
        return cls(disc, tuple(entries), np.array(list(entries.values())))

    @property
    def grid(self) -> Grid:
        return self.discretisation.grid

    @property
    def is_driven(self) -> bool:
        """Whether an end or a source follows the time since the last frame fitted."""
        nodes = (node for _, term in self.entries for node in (term, *term.nodes))
        ends = self.discretisation.boundaries.values()
        return Time() in nodes or any(end.kind == "driven" for end in ends)

    def with_coefficients(self, coefficients: Float[np.ndarray, " entry"]) -> "FittedEquation":
        """Entries whose coefficient is zero are dropped."""
        used = np.flatnonzero(coefficients)
        entries = tuple(self.entries[index] for index in used)
        return replace(self, entries=entries, coefficients=coefficients[used])

    def moved(self, disc: Discretisation) -> "FittedEquation":
        """To another discretisation, with the estimated profiles that it lacks."""
        lacking = [name for name in self.names_of(Static) if name not in disc.grid.static]
        static = {name: self.grid.static[name] for name in lacking}
        return replace(self, discretisation=disc.with_static(static) if static else disc)

    def summands(self) -> dict[tuple[int, Expression], float]:
        """The weight of each summand in each rate, with u_t = v for a hidden velocity."""
        disc = self.discretisation
        weights: dict[tuple[int, Expression], float] = defaultdict(float)
        for (field, term), coefficient in zip(self.entries, self.coefficients, strict=True):
            for weight, summand in term.summands():
                weights[field, summand] += weight * coefficient
        for velocity in range(disc.observed, len(disc.origins)):
            weights[disc.origins[velocity], Field(velocity)] = 1.0
        return weights

    def names_of(self, kind: type[Static | Given]) -> list[str]:
        """The static or given fields that the terms use."""
        nodes = (node for _, term in self.entries for node in (term, *term.nodes))
        return list(dict.fromkeys(node.name for node in nodes if isinstance(node, kind)))

    def check_given(self, start: float, end: float) -> None:
        """Refuse to run between times, in frames, that the given fields do not cover."""
        scaling = self.discretisation.scaling
        for name in self.names_of(Given):
            if name not in scaling.grid.given:
                raise PdecastError(f"the equation needs {name} as a given field")
            if start < scaling.given_times[0] - 1e-6 or end > scaling.given_times[-1] + 1e-6:
                raise PdecastError(f"the given field {name} does not cover all the steps")

    def save(self, path: Path | str, **more: Any) -> None:
        """Static and given fields are saved with it only if it uses them."""
        disc = self.discretisation
        static = {name: disc.grid.static[name] for name in self.names_of(Static)}
        given = {name: disc.grid.given[name] for name in self.names_of(Given)}
        scaling = replace(disc.scaling, grid=replace(disc.grid, static=static, given=given))
        PDE.save(replace(self, discretisation=replace(disc, scaling=scaling)), path, **more)

    def check(self) -> None:
        disc = self.discretisation
        rates = np.ones((1, len(disc.origins), *disc.grid.shape))
        with np.errstate(all="ignore"):
            for (field, term), weight in self.summands().items():
                rates[:, field] += weight * Evaluator(disc, rates)(term)


def _encode(value: Any) -> Any:
    if is_dataclass(value):
        parts = {field.name: _encode(getattr(value, field.name)) for field in fields(value)}
        return {"type": type(value).__name__, **parts}
    if isinstance(value, np.ndarray):
        numbers = [value.real, value.imag] if np.iscomplexobj(value) else [value]
        return {"type": "array", "parts": [part.tolist() for part in numbers]}
    if isinstance(value, dict):
        return {"type": "mapping", "items": _encode(tuple(value.items()))}
    if isinstance(value, tuple):
        return [_encode(item) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def _decode(value: Any, classes: dict[str, type]) -> Any:
    match value:
        case {"type": "array", "parts": [real, *imaginary]}:
            return np.array(real) + 1j * np.array(imaginary[0]) if imaginary else np.array(real)
        case {"type": "mapping", "items": items}:
            return dict(_decode(items, classes))
        case {"type": name, **parts}:
            arguments = {str(key): _decode(part, classes) for key, part in parts.items()}
            return classes[name](**arguments)
        case list():
            return tuple(_decode(item, classes) for item in value)
    return value
