"""The fitted equation, for people to read."""

from dataclasses import dataclass, field, replace

import numpy as np

from pdecast.forecasters.terms.contest import Contest
from pdecast.forecasters.terms.equation import PDE, FittedEquation
from pdecast.forecasters.terms.evaluator import Evaluator
from pdecast.forecasters.terms.expression import Static
from pdecast.forecasters.terms.fit.candidate import Candidate
from pdecast.forecasters.terms.fit.refine import shorten
from pdecast.forecasters.terms.fit.regression import Optimizer
from pdecast.forecasters.terms.fluids.similarity import is_riemann_problem
from pdecast.forecasters.terms.fluids.tracking import Tracked
from pdecast.forecasters.terms.frames import Series
from pdecast.forecasters.terms.model import Terms
from pdecast.forecasters.terms.notation import as_text, in_physical_units
from pdecast.trajectories.grid import Grid


@dataclass(frozen=True)
class Explanation:
    equations: dict[str, dict[str, float]]
    """For each field that changes, its terms' coefficients. Empty if no equation fits."""
    unexplained: float
    """The error in predicting each frame from those before, over the change between frames."""
    time_order: int = 1
    """2 if the equations give second time derivatives, as for a wave."""
    noise: float = 0.0
    """The part of `unexplained` that noise in the frames accounts for."""
    between_fronts: bool = False
    """Whether fronts too sharp for the grid were left out, of `unexplained` as well."""
    equation: PDE | None = field(default=None, compare=False, repr=False)
    """The same as a value, to save or to solve."""
    without_equation: tuple[str, ...] = ()
    """The fields that change by no equation found. The others' equations take them as given."""
    estimated: tuple[str, ...] = ()
    """The sources and coefficients that were not stored. They are in the equation's grid."""
    constraints: tuple[str, ...] = ()
    """Equations with no time derivative that the fields obey, such as u_x + v_y = 0."""
    one_riemann_problem: bool = False
    """Whether the frames hold only the waves from one jump, which many laws would give."""

    def __str__(self) -> str:
        share = _share(self.unexplained)
        if not self.equations:
            if not self.unexplained:
                return "No equation fits: nothing changes in these frames."
            return f"No equation fits: the best one leaves {share} of the change unexplained."
        lines = [
            f"{field}_{'t' * self.time_order} = {as_text(terms)}"
            for field, terms in self.equations.items()
        ]
        lines += self.constraints
        lines += [
            f"No equation fits {name}, so it is taken as given." for name in self.without_equation
        ]
        if self.estimated:
            lines.append(f"Estimated from the frames, in each cell: {', '.join(self.estimated)}.")
        if isinstance(self.equation, FittedEquation) and self.equation.stepping:
            lines.append(f"The frames follow {self.equation.stepping}.")
        if self.one_riemann_problem:
            lines.append("These frames are one Riemann problem, so other laws fit them as well.")
        remark = f"; noise alone would leave {_share(self.noise)}" if self.noise else ""
        if self.between_fronts:
            remark = ", away from fronts that are too sharp for the grid"
        return "\n".join([*lines, f"This leaves {share} of the change unexplained{remark}."])


def explain(frames: Series, grid: Grid, model: Terms | None = None) -> Explanation:
    if not (contest := (model or Terms()).contest(frames, grid)):
        return Explanation({}, 0.0)
    found = _explanation(contest, frames, grid, model)
    is_fan = bool(found.equations and contest.frames and is_riemann_problem(contest.frames))
    return replace(found, one_riemann_problem=is_fan)


def _explanation(contest: Contest, frames: Series, grid: Grid, model: Terms | None) -> Explanation:
    search, data = contest.search, contest.search.data
    with np.errstate(all="ignore"):  # Wrong candidates overflow, and lose by their errors.
        if (fluid := contest.fluid) and _fits(fluid):
            equations, constraints, estimated = fluid.equation.written()
            noise = min(data.noise_share, fluid.unexplained)
            found = Explanation(equations, fluid.unexplained, noise=noise, equation=fluid.equation)
            return replace(
                found,
                constraints=constraints,
                estimated=estimated,
                without_equation=tuple(contest.left_out),
            )
        best = _plainest(contest.candidates, search.optimizer)
        smooth = None if best.adequate else search.between_fronts
    if smooth and smooth.residual < best.unexplained / 10:
        equation = _readable(smooth.equation, data.values[-1:], smooth.residual)
        equation = replace(equation, discretisation=replace(best.discretisation, hidden=False))
        terms = in_physical_units(equation)
        return Explanation(terms, smooth.residual, between_fronts=True, equation=equation)

    if best.beyond_noise > 0.02 and (lawless := search.lawless()):
        rest = explain(*_with_given(frames, grid, lawless), model)
        if rest.equations and rest.unexplained - rest.noise < min(best.beyond_noise, 1) / 5:
            return replace(rest, without_equation=(*lawless, *rest.without_equation))

    unexplained = min(best.unexplained, 1.0)
    if not (unexplained < 1 and best.length and _fits(best)):
        return Explanation({}, unexplained)
    equation = _readable(best.equation, best.estimates[-1:], best.beyond_noise)
    terms, order = in_physical_units(equation), best.discretisation.time_order
    estimated = tuple(name for name in equation.names_of(Static) if name not in grid.static)
    return Explanation(
        terms,
        unexplained,
        order,
        min(data.noise_share, unexplained),
        equation=equation,
        estimated=estimated,
    )


def _with_given(frames: Series, grid: Grid, names: list[str]) -> tuple[Series, Grid]:
    """The frames of the other fields, on a grid that has these as inputs."""
    given = grid.given | {name: frames[:, grid.fields.index(name)] for name in names}
    rest = [index for index, name in enumerate(grid.fields) if name not in names]
    fields, mask = (
        tuple(grid.fields[i] for i in rest),
        None if grid.mask is None else grid.mask[rest],
    )
    return frames[:, rest], replace(grid, fields=fields, mask=mask, given=given)


def _fits(best: Candidate | Tracked) -> bool:
    """Whether there is more than noise to explain, and the equation explains most of it."""
    data = best.data
    swing = data.size(data.values - data.values.mean(axis=0))
    moves = not data.noisy or bool(np.any(swing > 1.5 * data.noise))
    return moves and best.beyond_noise < data.settings.most_unexplained


def _plainest(candidates: list[Candidate], optimizer: Optimizer) -> Candidate:
    """The shortest equation that does about as well as the best, or misses next to nothing."""
    best = min(candidates, key=lambda each: each.unexplained)
    if best.good:
        return best
    options = [best, *candidates, shorten(best, optimizer)]
    tolerance = 1.05 * best.unexplained if best.data.noisy else max(2 * best.unexplained, 3e-3)
    close = [each for each in options if each.unexplained <= tolerance]
    return min(close, key=lambda each: each.length)


def _readable(equation: FittedEquation, state: Series, missed: float) -> FittedEquation:
    """Without the terms that do far less than the share of the change that is `missed` anyway."""
    values = Evaluator(equation.discretisation, state)
    fields = np.array([field for field, _ in equation.entries])
    sizes = np.array([np.sqrt(np.mean(values(term) ** 2)) for _, term in equation.entries])
    sizes *= np.abs(equation.coefficients)
    largest = np.array([sizes[fields == field].max() for field in fields])
    matters = sizes > largest * np.clip(missed / 10, 1e-5, 1e-2)
    return equation.with_coefficients(np.where(matters, equation.coefficients, 0))


def _share(share: float) -> str:
    if share > 0.995:
        return "all"
    return f"{100 * share:.2g}%" if share > 1e-4 else f"{share:.0e}"
