"""Judge a sum of the library's terms: is it stable, close, complete and alone?"""

import numpy as np
from numpy.polynomial import chebyshev

from pdecast.forecasters.terms.equation import FittedEquation
from pdecast.forecasters.terms.evaluator import Evaluator
from pdecast.forecasters.terms.expression import (
    Derivative,
    Expression,
    Field,
    Function,
    Sum,
    split,
)
from pdecast.forecasters.terms.fit.regression import Vector
from pdecast.forecasters.terms.library.base import Variables
from pdecast.forecasters.terms.verdict.evidence import CLOSE, EXACT, Evidence, Fit
from pdecast.forecasters.terms.verdict.judgement import Judgement
from pdecast.forecasters.terms.verdict.trial import GAP, GRID, Run, Trial

POWER = 5e-3
"""Noise must not be able to hide a term that does this share of the change."""
SPECIAL = 1e-3
"""What a nonlinear rival of a linear equation may leave, as its derivatives are less exact."""
SUSPECT = 0.8
"""A further term raises doubt at this share of the margin, before it would be chosen."""
MOST_ADDED = 3


def judge(trial: Trial) -> Judgement[FittedEquation]:
    equation = trial.equation
    found = Judgement(equation, np.zeros(len(equation.entries)))
    found.estimated = tuple(trial.estimated)
    for target, evidence in trial.evidence.items():
        at, fit = trial.fit(target)
        shift = np.abs(fit.coefficients / equation.coefficients[at] - 1)
        found.uncertainty[at] = found.weigh(
            evidence, fit, np.maximum(shift, _scheme_bias(trial, target, fit))
        )
        richer = _richer(trial, evidence, fit)
        found.doubt("a further term fits clearly better", richer is not None)
        if evidence.noisy:
            is_weak = evidence.margin(fit) > POWER or _hides_faint_terms(equation)
            found.doubt("the noise could hide a term", is_weak)
            found.doubt("a term is no larger than the grid's error", _is_of_the_grid(equation))
        else:
            is_close = fit.left < min(CLOSE, fit.effects.min(initial=1) / GAP)
            found.doubt("what it leaves could hide a term", not is_close)
        rivals = [*_rivals(trial, evidence, fit), *filter(None, [richer])]
        found.alternatives += [trial.with_fit(target, each) for each in rivals]
    found.doubt(
        "one pulse or front keeps its shape under many laws",
        all(_is_one_wave(trial, run) for run in trial.runs),
    )
    found.doubt("it is the time derivative of another", _is_a_rate(equation))
    return found


def _scheme_bias(trial: Trial, target: int, own: Fit) -> Vector:
    """By what share each coefficient may be off, as another scheme fits about as well."""
    limit = max(trial.evidence[target].as_good(own), 1.05 * own.left)
    fits = (each[target].fit(own.chosen) for each in trial.by_scheme.values())
    ratios = [fit.coefficients / own.coefficients for fit in fits if fit.left <= limit]
    return np.max(np.abs(np.subtract(ratios, 1)), axis=0) / 2


def _richer(trial: Trial, evidence: Evidence, fit: Fit) -> Fit | None:
    """With the fewest further terms that explain much of what is left."""
    more = fit
    for added in range(1, 1 + MOST_ADDED):
        more = evidence.extended(more)
        if evidence.noisy:
            if fit.left**2 - more.left**2 > added * (SUSPECT * evidence.margin(fit)) ** 2:
                return more
        elif more.left < fit.left / 3 ** (added + 1):
            new = zip(more.chosen[-added:], more.effects[-added:], strict=True)
            # A series may go on below the solver's error, but its last term is then faint too.
            least = min(EXACT, fit.effects.min(initial=1) / GAP**2) / 2
            if any(effect > (GRID if _is_linear(trial.terms[i]) else least) for i, effect in new):
                return more
    return None


def _rivals(trial: Trial, evidence: Evidence, fit: Fit) -> list[Fit]:
    """Those that fit as well without one of the terms, simplest first."""
    as_good, own = evidence.as_good(fit), _names(trial, fit)
    rivals = [each for out in fit.chosen for each in evidence.exchanges(fit, out, as_good)]
    is_linear = all(_is_linear(trial.terms[index]) for index in fit.chosen)
    limit = max(as_good, SPECIAL) if is_linear else as_good
    for out in fit.chosen if fit.left < CLOSE or evidence.noisy else ():
        rival = _without(trial, evidence, out, limit)
        # A linear equation with more terms can match any few waves, so that says nothing.
        is_nonlinear = any(
            effect > 10 * limit and not _is_linear(trial.terms[index])
            for index, effect in zip(rival.chosen, rival.effects, strict=True)
        )
        longest = len(fit.chosen) + (MOST_ADDED if is_nonlinear else evidence.noisy)
        if rival.left < (limit if is_nonlinear else as_good) and len(rival.chosen) <= longest:
            rivals.append(rival)
    rivals = [evidence.pruned(each, as_good) for each in rivals[:20]]
    rivals.sort(key=lambda each: trial.penalties[each.chosen].sum())
    distinct = {_names(trial, each): each for each in reversed(rivals[:12])}
    return [each for names, each in reversed(distinct.items()) if names != own]


def _without(trial: Trial, evidence: Evidence, out: int, limit: float) -> Fit:
    """The library's best fit without a term, in any of its forms."""
    # With enough powers, a sine can stand in for anything.
    allowed = trial.in_library & [not isinstance(term, Function) for term in trial.terms]
    banned = [out]
    while banned:
        allowed[banned] = False
        penalty = (0.02 if evidence.noisy else 0.2) * trial.penalties
        fit = evidence.selected(trial.search.optimizer, penalty, limit / 2, allowed)
        if fit.left > limit:
            break
        banned = [index for index in fit.chosen if trial.written(index) & trial.written(out)]
    return fit


def _names(trial: Trial, fit: Fit) -> frozenset[str]:
    return frozenset().union(*map(trial.written, fit.chosen))


def _is_one_wave(trial: Trial, run: Run) -> bool:
    """Whether the frames only shift a profile whose slope follows from its value."""
    parts = [split(summand) for _, term in trial.equation.entries for _, summand in term.summands()]
    if not all(isinstance(u, Field) and len(axes) == 1 for u, axes in parts):
        return False
    data = run.weak.data
    states = run.windows.states if run.windows else data.values
    u, values = Field(int(data.moving[0])), Evaluator(run.discretisation, states[-1:])
    if len(data.moving) > 1 or run.discretisation.hidden:
        return False
    slope = np.sqrt(sum(values(u.d(a)) ** 2 for a in Variables(data, run.discretisation).axes))
    level = values(u).ravel()
    powers = chebyshev.chebvander(2 * (level - level.min()) / (np.ptp(level) or 1) - 1, 8)
    curve = powers @ np.linalg.lstsq(powers, slope.ravel())[0]
    return bool(np.std(curve - slope.ravel()) < 0.2 * np.std(slope))


def _hides_faint_terms(equation: FittedEquation) -> bool:
    """Beside a reaction alone, diffusion does little. So does the next term of a long series."""
    parts = [[summand, *summand.nodes] for _, summand in equation.summands()]
    degree = max(sum(isinstance(node, Field) for node in nodes) for nodes in parts)
    return degree > 3 or not any(isinstance(node, Derivative) for nodes in parts for node in nodes)


def _is_of_the_grid(equation: FittedEquation) -> bool:
    """Whether a derivative is to the one of two orders less as a central difference's error is."""
    weights = {(field, *split(term)): abs(w) for (field, term), w in equation.summands().items()}
    spacings = [axis.spacing for axis in equation.grid.axes]
    return any(
        weight < weights.get((field, u, axes[2:]), 0) * spacings[axes[0]] ** 2 / 4
        for (field, u, axes), weight in weights.items()
        if len(axes) > 2 and len(set(axes)) == 1
    )


def _is_a_rate(equation: FittedEquation) -> bool:
    """Whether it gives u_tt from u_t alone."""
    disc = equation.discretisation
    fields = {Field(index) for index in range(disc.observed)}
    return disc.hidden and all(fields.isdisjoint((t, *t.nodes)) for _, t in equation.entries)


def _is_linear(term: Expression) -> bool:
    return all(isinstance(node, Field | Derivative | Sum) for node in (term, *term.nodes))
