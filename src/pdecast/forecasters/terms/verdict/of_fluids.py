"""Judge a fluid's equation by how its solver's last steps depend on each coefficient."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pdecast.forecasters.terms.expression import Function
from pdecast.forecasters.terms.fluids.conservation.formulas import Coefficient
from pdecast.forecasters.terms.fluids.conservation.law import ConservationLaw
from pdecast.forecasters.terms.fluids.equation import FluidEquation
from pdecast.forecasters.terms.fluids.incompressible.equation import FlowEquation
from pdecast.forecasters.terms.fluids.incompressible.galerkin import Galerkin, History
from pdecast.forecasters.terms.fluids.incompressible.library import Upwinding
from pdecast.forecasters.terms.fluids.incompressible.regression import Regression
from pdecast.forecasters.terms.fluids.incompressible.structure import Reading
from pdecast.forecasters.terms.fluids.toolkit import Toolkit
from pdecast.forecasters.terms.fluids.tracking import Tracked
from pdecast.forecasters.terms.verdict.evidence import Evidence
from pdecast.forecasters.terms.verdict.judgement import Judgement

CLOSE = 1e-2
FLOW_GAP, FLUX_GAP = 30, 1000
"""Each true term does so many times more than is left. Powers can imitate any smooth flux."""


def judge_fluid(run: Tracked, toolkit: Toolkit) -> Judgement[FluidEquation]:
    equation = run.equation
    found = Judgement(equation, np.zeros(len(equation.coefficients)), alternatives=[*run.rivals])
    evidence, shown = _evidence(run), _shown(equation)
    fit = evidence.fit(list(range(len(equation.coefficients))))
    # A solver's own damping of fine waves passes for a part of the terms.
    bias = np.hypot(fit.coefficients - 1, run.beyond_noise / 10)
    found.uncertainty = found.weigh(evidence, fit, bias, shown)
    gap = FLOW_GAP if isinstance(equation, FlowEquation) else FLUX_GAP
    is_close = run.unexplained < CLOSE and np.all(fit.effects[shown] > gap * fit.left)
    found.doubt("what it leaves could hide a term", not is_close)
    if isinstance(equation, FlowEquation):
        found.alternatives += _exchanges(run, toolkit)
    else:
        found.doubt("a viscosity cannot be told from the grid's own", not shown.all())
        found.doubt("a fitted power or denominator can imitate others", _is_shaped(equation))
    return found


def _shown(equation: FluidEquation) -> np.ndarray:
    """Which coefficients belong to the flow, not to the grid."""
    if isinstance(equation, FlowEquation):
        return np.array([not isinstance(term[0][1], Upwinding) for term in equation.terms], bool)
    assert isinstance(equation, ConservationLaw)
    return ~np.isin(np.arange(len(equation.coefficients)), equation.faint)


def _is_shaped(law: FluidEquation) -> bool:
    assert isinstance(law, ConservationLaw)
    nodes = (node for row in law.balance.fluxes for flux in row for node in flux.nodes)
    return any(
        node.exponent % 0.5 or any(isinstance(each, Coefficient) for each in node.nodes)
        for node in nodes
        if isinstance(node, Function)
    )


def _evidence(run: Tracked) -> Evidence:
    """Each column is the effect of doubling a coefficient, so all should come out as one."""
    equation, data, share = run.equation, run.data, 1e-2
    count = int(data.settings.fluid_budget / 8 / (run.work * (len(equation.coefficients) + 1)))
    count = np.clip(count, 1, min(run.pairs, 8 if data.noisy else 4))

    def steps(of: FluidEquation) -> np.ndarray:
        solver = of.solver()
        states = (solver.advance(state) for state in run.states[-1 - count : -1])
        lost = np.nan * data.values[0]
        return np.stack([lost if each is None else solver.observe(each) for each in states])

    own, old = steps(equation), equation.coefficients
    changed = (replace(equation, coefficients=old + share * each) for each in np.diag(old))
    effects = [(steps(each) - own) / share for each in changed]
    rows = np.stack([*effects, sum(effects) - run.residuals[-count:]], axis=-1)[:, data.moving]
    rows /= data.per_field(run.errors + 1e-12)[..., None]
    by_cell = np.moveaxis(rows, 1, -2).reshape(count, -1, len(old) + 1)
    return Evidence.of(by_cell, data.noisy)


def _exchanges(run: Tracked[FlowEquation], toolkit: Toolkit) -> Iterator[FlowEquation]:
    """Those with another term that gives the same rates, as drag does for one size of eddy."""
    equation, data, structure = run.equation, run.data, run.equation.structure
    galerkin = Galerkin(structure, data.grid, structure.modes(data.grid))
    history = History.of(galerkin, data.values[[0, -1]])
    for fields in structure.groups:
        regression = Regression(Reading(data, structure), history, fields, toolkit)
        at = [i for i, term in enumerate(equation.terms) if term in regression.terms]
        chosen = [regression.terms.index(equation.terms[i]) for i in at]
        features = regression.features
        rate = features[..., chosen] @ equation.coefficients[at]
        evidence = Evidence.of(np.dstack([features, rate]), noisy=False)
        fit, limit = evidence.fit(chosen), max(run.beyond_noise, data.noise_share / 10, 1e-5)
        for out in chosen:
            for rival in evidence.exchanges(fit, out, limit):
                kept = np.delete(np.arange(len(equation.terms)), at)
                terms = (
                    *(equation.terms[i] for i in kept),
                    *(regression.terms[i] for i in rival.chosen),
                )
                coefficients = np.append(equation.coefficients[kept], rival.coefficients)
                yield replace(equation, terms=terms, coefficients=coefficients)
