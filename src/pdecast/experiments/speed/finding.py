"""Finding an equation, against one weak-form fit by PySINDy with the same terms.

Ours is the whole search: the weak form in each scheme, and the tuning through the integrator.
PySINDy's is one library and one STLSQ, at the threshold that proves best on the later frames.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from pdecast.experiments.equations import benchmark, sindy
from pdecast.experiments.equations.solvers import CONTEXT, Reference
from pdecast.experiments.speed.settings import SpeedSettings
from pdecast.experiments.speed.timing import DisagreementError, TimedCase
from pdecast.forecasters.terms.discretisation.schemes import Spectral
from pdecast.forecasters.terms.equation import FittedEquation
from pdecast.forecasters.terms.expression import Expression
from pdecast.forecasters.terms.frames import normalise
from pdecast.forecasters.terms.library.base import Library, Variables
from pdecast.forecasters.terms.model import Terms
from pdecast.forecasters.terms.settings import TermsSettings
from pdecast.forecasters.terms.solve.solution import solve
from pdecast.scores import nrmse

LEADS = 8
FEWEST_SUBDOMAINS = 100
"""PySINDy's default. It gets more only to have two for each term."""
FOUND = 1e-2
"""An equation that errs by more over those leads is not the right one."""


@dataclass
class _Listed(Library):
    listed: list[Expression]

    def terms(self, of: Variables) -> list[Expression]:
        return self.listed


def find_equation(settings: SpeedSettings, device: torch.device) -> Iterator[TimedCase]:
    side = max(settings.side, 32)
    with threadpool_limits(1):
        yield _case("Burgers", benchmark.burgers(8 * side), sindy.Products(3, 4, mixed=True), 20)
        yield _case("reaction", benchmark.reaction(side), sindy.Products(3, 2, mixed=True), 110)


def _case(name: str, run: Reference, products: sindy.Products, terms: int) -> TimedCase:
    context, later = run.frames[:CONTEXT], run.frames[CONTEXT : CONTEXT + LEADS]
    data = normalise(context, run.grid, TermsSettings())
    disc, subdomains = Spectral(data.scaling, {}), max(FEWEST_SUBDOMAINS, 2 * terms)

    def error(equation: FittedEquation) -> float:
        found = solve(equation, context[-1], LEADS, tolerance=1e-7, most_substeps=64, damped=True)
        is_whole = found.status == "finished"
        return float(nrmse(found.values[None], later[None]).mean()) if is_whole else np.inf

    table = sindy.regression(disc, data.values, [products], subdomains)
    threshold = min(sindy.THRESHOLDS, key=lambda each: error(sindy.thresholded(disc, table, each)))
    model = Terms(_Listed(table.terms))

    def baseline() -> FittedEquation:
        table = sindy.regression(disc, data.values, [products], subdomains)
        return sindy.thresholded(disc, table, threshold)

    def ours() -> FittedEquation:
        contest = model.contest(context, run.grid)
        assert contest
        with np.errstate(all="ignore"):
            return contest.candidates[0].equation

    def check() -> None:
        errors.update(baseline=(theirs := error(baseline())), ours=(mine := error(ours())))
        if not mine <= theirs < FOUND:
            raise DisagreementError(f"our error is {mine:.1e}, and PySINDy's is {theirs:.1e}")

    errors: dict[str, float] = {}
    size = f"{name}, {' × '.join(map(str, context.shape[1:]))}, {len(table.terms)} terms"
    return TimedCase(
        "find_equation", size, {"baseline": baseline, "ours": ours}, check, errors=errors
    )
