"""Choose the equation to show for some frames, and give the verdict on it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pdecast.forecasters.terms.contest import Contest
from pdecast.forecasters.terms.discretisation.boundaries import estimate_boundaries
from pdecast.forecasters.terms.discretisation.stencils import bounded_axes
from pdecast.forecasters.terms.equation import FittedEquation
from pdecast.forecasters.terms.evaluator import Evaluator
from pdecast.forecasters.terms.explanation import Explanation
from pdecast.forecasters.terms.expression import split
from pdecast.forecasters.terms.fit.candidate import Candidate, best_of
from pdecast.forecasters.terms.fit.develop import Developer
from pdecast.forecasters.terms.fit.fronts import between_fronts
from pdecast.forecasters.terms.fit.paths import turns
from pdecast.forecasters.terms.fit.refine import gauss_newton, shorten
from pdecast.forecasters.terms.fit.regression import Optimizer
from pdecast.forecasters.terms.fit.search import Search
from pdecast.forecasters.terms.fit.weak_form import WeakForm
from pdecast.forecasters.terms.fluids.similarity import is_riemann_problem
from pdecast.forecasters.terms.fluids.tracking import Tracked
from pdecast.forecasters.terms.frames import Series
from pdecast.forecasters.terms.model import Terms
from pdecast.forecasters.terms.verdict.evidence import CLOSE, EXACT
from pdecast.forecasters.terms.verdict.of_fluids import judge_fluid
from pdecast.forecasters.terms.verdict.of_terms import judge
from pdecast.forecasters.terms.verdict.revision import proposals
from pdecast.forecasters.terms.verdict.trial import Run, Trial
from pdecast.trajectories.grid import Grid

__all__ = ["Explanation", "explain"]

MOST_TURN = 1.5
"""In radians per frame. If all waves turn further, only a close fit tells which way they go."""
MOST_REVISIONS = 2
MOST_AT_ENDS = 0.05
"""The most that a true equation leaves of clean frames' change, where its ends are misjudged."""


def explain(frames: Series, grid: Grid, model: Terms | None = None) -> Explanation:
    if not (contest := (model or Terms()).contest(frames, grid)):
        return Explanation({}, 0.0)
    return of_contest(contest, frames, grid, model)


def of_contest(contest: Contest, frames: Series, grid: Grid, model: Terms | None) -> Explanation:
    with np.errstate(all="ignore"):  # Wrong candidates overflow, and lose by their errors.
        found = _of_fluid(contest) or _of_terms(contest, frames, grid, model)
    is_fan = bool(found.equations and contest.frames and is_riemann_problem(contest.frames))
    used = found.frames_used or len((contest.fluid or contest.search).data.values)
    return replace(found, one_riemann_problem=is_fan, frames_used=used)


def _of_fluid(contest: Contest) -> Explanation | None:
    if not ((fluid := contest.fluid) and _fits(fluid)):
        return None
    if found := _away_from_the_ends(contest.search, fluid.unexplained):
        return found
    noise = min(contest.search.data.noise_share, fluid.unexplained)
    found = Explanation.of(judge_fluid(fluid, contest.toolkit), fluid.unexplained, noise)
    return replace(found, without_equation=tuple(contest.left_out))


def _of_terms(contest: Contest, frames: Series, grid: Grid, model: Terms | None) -> Explanation:
    search = contest.search
    best = _plainest(contest.candidates, search.optimizer)
    if found := _between_fronts(search, best):
        return found
    is_bent = not best.adequate or best.length > min(len(e.entries) for e in search.plain.equations)
    if is_bent and (found := _away_from_the_ends(search, best.unexplained)):
        return found
    if best.beyond_noise > 0.02 and (lawless := search.lawless()):
        rest = explain(*_with_given(frames, grid, lawless), model)
        if rest.equations and rest.unexplained - rest.noise < min(best.beyond_noise, 1) / 5:
            return replace(rest, without_equation=(*lawless, *rest.without_equation))
    if not fits(best):
        return Explanation({}, min(best.unexplained, 1.0))
    best, trial, passed_over = _revised(best, search)
    is_rival = search.first_order.length and search.first_order.unexplained < 2 * best.unexplained
    if best.hidden and best.data is search.data and search.data.noisy and is_rival:
        # The time derivative of an equation holds too, and its filter forgives wrong ends.
        plain = _revised(search.first_order, search)
        if plain[0].unexplained < 1.02 * best.unexplained:
            best, trial, passed_over = plain
    return of_trial(trial, [best], passed_over)


def _away_from_the_ends(search: Search, unexplained: float) -> Explanation | None:
    """If the weak form does far better, the other's terms were bent to suit wrong ends."""
    data = search.data
    if data.noisy or not bounded_axes(data.grid) or not EXACT + search.promise < unexplained / 30:
        return None
    equation = readable(search.plain.equations[0], data.values[-1:], search.promise)
    trial = _from_frames(equation, search.weak, search)
    best = search.developer.better_boundaries(Candidate(trial.equation, data, search.budget()))
    found = Explanation.of(judge(trial), best.unexplained if fits(best) else search.promise)
    is_shown = fits(best) or search.promise < CLOSE
    return replace(found, equation=best.equation, between_ends=not fits(best)) if is_shown else None


def _from_frames(equation: FittedEquation, weak: WeakForm, search: Search) -> Trial:
    """With no paths between them, and so with no part for the ends or for fronts."""
    trial = Trial(equation, [Run(weak, equation.discretisation, None)], search)
    shorter = proposals(trial)
    return _from_frames(shorter[0], weak, search) if shorter else trial


def _between_fronts(search: Search, best: Candidate) -> Explanation | None:
    smooth = None if best.adequate else search.between_fronts
    if not (smooth and smooth.residual < best.unexplained / 10):
        return None
    equation = readable(smooth.equation, search.data.values[-1:], smooth.residual)
    judgement = judge(_from_frames(equation, between_fronts(search.data, search.optimizer), search))
    equation = judgement.equation
    is_viscous = any(len(split(term)[1]) > 1 for _, term in equation.summands())
    judgement.doubt("a viscosity would show only within the fronts", not is_viscous)
    equation = replace(equation, discretisation=replace(best.discretisation, hidden=False))
    found = Explanation.of(judgement, smooth.residual)
    return replace(found, between_fronts=True, equation=equation)


def _revised(best: Candidate, search: Search) -> tuple[Candidate, Trial, list[FittedEquation]]:
    """With its trial, and any proposals that only the weak form prefers.

    The paths and the ends suited any false terms, so a proposal is tried afresh.
    """
    equation = readable(best.equation, best.estimates[-1:], best.beyond_noise)
    trial = Trial(equation, [Run.along(best, search)], search)
    for _ in range(MOST_REVISIONS):
        if not (proposed := proposals(trial)):
            break
        new = best_of(_settled(each, best, search) for each in proposed)
        worst = 1.02 * best.unexplained if best.data.noisy else max(2 * best.unexplained, CLOSE)
        if not (new.length and new.unexplained < worst):
            return best, trial, [] if best.data.noisy else proposed
        best, trial = new, Trial(new.equation, [Run.along(new, search)], search)
    return best, trial, []


def _settled(equation: FittedEquation, old: Candidate, search: Search) -> Candidate:
    """With the boundary conditions and the coefficients that suit it."""
    start = Candidate(equation, old.data, search.budget(), old.substeps)
    developer = Developer(search.shortlister, estimate_boundaries(old.data))
    return gauss_newton(developer.better_boundaries(start), search.optimizer)


def of_trial(
    trial: Trial, runs: list[Candidate], alternatives: Sequence[FittedEquation] = ()
) -> Explanation:
    """`runs` are the trial's equation as it does on each trajectory."""
    judgement = judge(trial)
    judgement.alternatives += alternatives
    for each, run in zip(runs, trial.runs, strict=True):
        is_close = run.noisy or each.unexplained < (CLOSE if each.data.noisy else MOST_AT_ENDS)
        judgement.doubt("it predicts the frames only roughly", not is_close)
    unexplained = max(each.unexplained for each in runs)
    noise = min(max(each.data.noise_share for each in runs), unexplained)
    found = Explanation.of(judgement, unexplained, noise)
    if turns(runs[0]).min() > MOST_TURN and unexplained - 1.5 * noise > CLOSE:
        found = Explanation({}, unexplained, doubts=("waves move too far between the frames",))
    return replace(found, frames_used=sum(len(each.data.values) for each in runs))


def fits(best: Candidate) -> bool:
    return bool(best.unexplained < 1 and best.length and _fits(best))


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
    is_noise = isinstance(best, Candidate) and best.leaves_noise
    return moves and (is_noise or best.beyond_noise < data.settings.most_unexplained)


def _plainest(candidates: list[Candidate], optimizer: Optimizer) -> Candidate:
    """The shortest equation that does about as well as the best, or misses next to nothing."""
    best = min(candidates, key=lambda each: each.unexplained)
    if best.good:
        return best
    options = [best, *candidates, shorten(best, optimizer)]
    tolerance = 1.05 * best.unexplained if best.data.noisy else max(2 * best.unexplained, 3e-3)
    close = [each for each in options if each.unexplained <= tolerance]
    return min(close, key=lambda each: each.length)


def readable(equation: FittedEquation, state: Series, missed: float) -> FittedEquation:
    """Without the terms that do far less than the share of the change that is `missed` anyway."""
    values = Evaluator(equation.discretisation, state)
    fields = np.array([field for field, _ in equation.entries])
    sizes = np.array([np.sqrt(np.mean(values(term) ** 2)) for _, term in equation.entries])
    sizes *= np.abs(equation.coefficients)
    largest = np.array([sizes[fields == field].max() for field in fields])
    matters = sizes > largest * np.clip(missed / 10, 1e-5, 1e-2)
    return equation.with_coefficients(np.where(matters, equation.coefficients, 0))
