"""What `pdecast.explain` returns: an equation to read, to save and to solve."""

import json
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Self, Unpack

import sympy
import xarray as xr

from pdecast.api.opening import Data, PathLike, Picking
from pdecast.api.prediction import Prediction
from pdecast.api.preprocess.context import Context
from pdecast.api.solving import solve_from
from pdecast.api.starts import Labels
from pdecast.errors import PdecastError
from pdecast.forecasters.terms.equation import PDE, FittedEquation
from pdecast.forecasters.terms.explanation import Explanation, written_out
from pdecast.forecasters.terms.notation import Written
from pdecast.forecasters.terms.typesetting import as_latex, as_sympy
from pdecast.validation import validate

NOT_SAVED = ("equation", "labels")


@dataclass(frozen=True, repr=False)
class Equation(Explanation):
    """The equation that some frames follow, with the verdict on it."""

    labels: Labels | None = field(default=None, compare=False)

    @classmethod
    def labelled(cls, found: Explanation, context: Context) -> Self:
        return cls(**vars(found), labels=Labels.of(context))

    def solve(
        self, start: Data, steps: int = 16, *, velocity: Any = None, **picking: Unpack[Picking]
    ) -> xr.Dataset:
        """Solve the equation from a new start, on any grid of the box that it was fitted in.

        Parameters
        ----------
        start
            A path or xarray data, with or without a time axis. Or an array over (*space), with
            time and then fields in front if there are several. The last frame is the start.
        steps
            How many frames to return.
        velocity
            For an equation of second order in time, the first derivative at the start: a number,
            or an array like one frame. By default it comes from the last two frames.
        dt
            The time between frames. By default the start's own, or else that of the fit.
        frames, every, trajectory, join, fields, time_axis, axes, shape, dx
            As for `pdecast.inspect`.

        Returns
        -------
        xarray.Dataset
            The `steps` frames after the start, over (time, *space), and labelled as it was.
        """
        return self.predict(start, steps, velocity, **picking).labelled()

    def predict(
        self, start: Data, steps: int, velocity: Any = None, **picking: Unpack[Picking]
    ) -> Prediction:
        """As `solve`, with what a printout and a plot need."""
        pde, warnings = self._found(), []
        if self.verdict == "approximate":
            warnings.append("the equation is only approximate, so it may not hold from this start")
        if self.between_ends:
            warnings.append("its boundary conditions were not found, and are a guess")
        if self.between_fronts:
            warnings.append("it was fitted away from fronts, and may not hold at them")
        labels = self.labels or Labels.assumed(pde.grid)
        guessed = (axis.name for axis in labels.axes if axis.guessed)
        warnings += [f"that {name} is periodic was only a guess in the fit" for name in guessed]
        return solve_from(pde, labels, start, steps, velocity, warnings, picking)

    def sympy(self) -> list[sympy.Eq]:
        """One equation for each entry of `equations`. Fields are functions of the axes and t."""
        return as_sympy(self._written(), self.time_order)

    def latex(self) -> str:
        """For math mode, with the coefficients to the digits that they have."""
        return as_latex(self._written(), self.time_order, self.uncertainty)

    def save(self, path: PathLike) -> None:
        """Write versioned JSON, which `pdecast.load_equation` and `forecast --equation` read.

        Parameters
        ----------
        path
            A new file, or that of an earlier equation. Nothing else is replaced.
        """
        pde, path = self._found(), Path(path).expanduser()
        if path.exists(follow_symlinks=False) and not is_equation(path):
            raise PdecastError(f"{path} exists and is no earlier equation, so it is not replaced")
        about = {each.name: getattr(self, each.name) for each in fields(self)}
        about = {key: value for key, value in about.items() if key not in NOT_SAVED}
        pde.save(path, explanation=about, labels=self.labels and asdict(self.labels))

    def __repr__(self) -> str:
        return str(self)

    def _repr_latex_(self) -> str | None:
        if not self.equations:
            return None
        return rf"$\displaystyle {self.latex()} \qquad \text{{({self.verdict})}}$"

    def _found(self) -> PDE:
        if self.equation is None:
            raise PdecastError(f"there is no equation to use. {self}")
        return self.equation

    def _written(self) -> Written:
        return written_out(self._found())._replace(equations=self.equations)


def load_equation(path: PathLike) -> Equation:
    """Read an equation. This runs no code from the file.

    Parameters
    ----------
    path
        A file from `Equation.save` or from `pdecast explain --save`.
    """
    path = Path(path).expanduser()
    pde, content = PDE.load(path), json.loads(path.read_text("utf-8"))
    equations, constraints, *_ = written_out(pde)
    order = pde.discretisation.time_order if isinstance(pde, FittedEquation) else 1
    about = content.get("explanation") or {
        "equations": equations,
        "unexplained": 1.0,
        "doubts": ["it was saved without a verdict"],
    }
    try:
        kinds = {each.name: each.type for each in fields(Equation) if each.name not in NOT_SAVED}
        checked = {key: validate(kinds[key], value, key) for key, value in about.items()}
        found = Equation(
            **checked, equation=pde, labels=validate(Labels | None, content.get("labels"), "labels")
        )
        # What is shown comes from what is solved, even if the file was edited.
        shown = {k: {term: equations[k][term] for term in v} for k, v in found.equations.items()}
    except (PdecastError, LookupError, TypeError, AttributeError) as error:
        raise PdecastError(f"{path} cannot be read as an equation: {error!r}") from error
    return replace(found, equations=shown, time_order=order, constraints=constraints)


def is_equation(path: Path) -> bool:
    """Of any version."""
    try:
        content = json.loads(path.read_text("utf-8"))
        return "version" in content and "coefficients" in content["equation"]
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        return False
