"""Equations to try in place of one that has terms for the noise, or for a wrong scheme."""

from dataclasses import replace

import numpy as np

from pdecast.forecasters.terms.discretisation.base import Discretisation
from pdecast.forecasters.terms.equation import FittedEquation
from pdecast.forecasters.terms.verdict.evidence import EXACT
from pdecast.forecasters.terms.verdict.trial import GAP, GRID, Trial

NOISE_PENALTY = 0.5
"""False terms can gain this much in weak form, as a true one's derivative amplifies noise."""


def proposals(trial: Trial) -> list[FittedEquation]:
    if trial.estimated:
        return []
    pruned = list(filter(None, (_pruned(trial, disc) for disc in trial.by_scheme)))
    shortest, left = min(pruned, key=lambda each: (len(each[0].entries), each[1]))
    found = [pruned[0][0], shortest]
    if all(each.noisy for each in trial.evidence.values()):
        found += [reselected(trial, least) for least in (0, NOISE_PENALTY)]
    distinct = {frozenset(each.entries): each for each in found}
    others = [each for terms, each in distinct.items() if terms != {*trial.equation.entries}]
    is_closer = left + EXACT < pruned[0][1] / 10
    return others or ([shortest] if is_closer else [])


def _pruned(trial: Trial, disc: Discretisation) -> tuple[FittedEquation, float] | None:
    """In this scheme without needless terms, and what it leaves. None if that is much more."""
    equation, left = replace(trial.equation, discretisation=disc), 0.0
    for target, evidence in trial.by_scheme[disc].items():
        own = trial.fit(target)[1]
        limit = trial.evidence[target].as_good(own)
        if not evidence.noisy and own.effects.min(initial=1) < GAP * own.left:
            limit = max(limit, min(GAP * own.left, GRID))
        fit = evidence.fit(own.chosen)
        if evidence.noisy:  # Filtered paths favour their own scheme, so a run has to decide.
            limit = evidence.as_good(fit)
        elif fit.left > limit:
            return None
        fit = evidence.pruned(fit, limit)
        equation, left = trial.with_fit(target, fit, equation), left + fit.left
    return equation, left


def reselected(trial: Trial, least: float) -> FittedEquation:
    """With each term charged what noise could gain it, or the `least` penalty."""
    equation = trial.equation
    for target, evidence in trial.evidence.items():
        own = trial.fit(target)[1]
        chance = (evidence.margin(own) / own.left) ** 2 / 1.4 if evidence.noisy else 0
        penalties = trial.penalties * max(least, chance)
        fit = evidence.selected(trial.search.optimizer, penalties, EXACT, trial.in_library)
        old, new = (
            np.log(each.left**2 + EXACT**2) + penalties[each.chosen].sum() for each in (own, fit)
        )
        if fit.chosen and new < old - penalties.min() / 2:
            equation = trial.with_fit(target, fit, equation)
    return equation
