"""PySINDy as a forecaster, for comparison.

PySINDy finds equations but does not integrate them. So it borrows everything else from `terms`:
scaling, boundary conditions, the Kalman filter, the integrator, and the choice among equations.
"""

import time
import warnings
from collections.abc import Iterator
from functools import reduce
from itertools import combinations_with_replacement, product
from operator import mul
from typing import Any

import numpy as np
from jaxtyping import Float

from pdecast.forecasters.base import Forecast
from pdecast.forecasters.terms.discretisation.base import Discretisation
from pdecast.forecasters.terms.discretisation.schemes import SecondOrder, Spectral
from pdecast.forecasters.terms.equation import FittedEquation
from pdecast.forecasters.terms.expression import ONE, Expression, Field
from pdecast.forecasters.terms.fit.candidate import Budget, Candidate
from pdecast.forecasters.terms.fit.windows import states_of
from pdecast.forecasters.terms.frames import Series, normalise
from pdecast.forecasters.terms.model import Terms
from pdecast.forecasters.terms.solve.rollout import roll_out
from pdecast.imports import optional
from pdecast.scores import Frames
from pdecast.trajectories.grid import Grid

type Columns = Float[np.ndarray, "sample column"]

THRESHOLDS = (1e-3, 3e-3, 1e-2, 3e-2, 0.1, 0.3)
"""For STLSQ, with columns and target of unit norm."""
MOST_SAMPLES = 20_000


class Sindy:
    seconds = 0.0
    """The processor time of the last context, inside PySINDy alone."""

    def forecast(self, context: Frames, steps: int, grid: Grid) -> Forecast:
        return Forecast.concatenate([self._one(each, steps, grid) for each in context])

    def _one(self, frames: Series, steps: int, grid: Grid) -> Forecast:
        data = normalise(frames, grid, Terms().settings)
        scheme = Spectral if all(grid.periodic) else SecondOrder
        candidates, self.seconds = [], 0.0
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            contest = None if all(grid.periodic) else Terms().contest(frames, grid)
            boundaries = contest.candidates[0].discretisation.boundaries if contest else {}
            for hidden in (False, True):
                started = time.process_time()
                disc = scheme(data.scaling, boundaries, hidden)
                equations = list(_equations(disc, states_of(data, hidden)))
                self.seconds += time.process_time() - started
                candidates += [Candidate(equation, data, Budget(3.0)) for equation in equations]
                best = min(candidates, key=lambda candidate: candidate.drift)
                if best.beyond_noise < 0.1 or len(data.kept) > 1:
                    break
            states = roll_out([best], steps) or [data.values[-1]]
        values = data.physical(np.stack(states))
        values = values[np.minimum(np.arange(steps), len(values) - 1)]
        return Forecast(values[None])


def _equations(disc: Discretisation, frames: Series) -> Iterator[FittedEquation]:
    """One for each threshold, in the strong and in the weak form."""
    pysindy = optional("pysindy")
    targets = range(disc.observed if disc.hidden else 0, len(disc.origins))
    for weak in (False, True):
        terms, features, rates = _regression(pysindy, disc, frames, weak)
        rates = rates[:, targets]
        feature_norms, rate_norms = (np.linalg.norm(table, axis=0) for table in (features, rates))
        entries = tuple(product(targets, terms))
        for threshold in THRESHOLDS:
            optimizer = pysindy.STLSQ(threshold, alpha=1e-3 * threshold**2)
            optimizer.fit(features / feature_norms, rates / rate_norms)
            coefficients = (optimizer.coef_ * np.outer(rate_norms, 1 / feature_norms)).ravel()
            yield FittedEquation(disc, entries, coefficients).with_coefficients(coefficients)


def _regression(
    pysindy: Any, disc: Discretisation, frames: Series, weak: bool
) -> tuple[list[Expression], Columns, Columns]:
    """Monomials to degree 3, derivatives to order 4, and monomials times low derivatives."""
    states = np.moveaxis(frames, (0, 1), (-2, -1))
    times = np.arange(states.shape[-2], dtype=float)
    points = [axis.points for axis in disc.grid.axes]
    everywhere = pysindy.AxesArray(
        states,
        {"ax_spatial": list(range(disc.rank)), "ax_time": disc.rank, "ax_coord": disc.rank + 1},
    )
    fields = [Field(index) for index in range(states.shape[-1])]
    slopes = (
        {"differentiation_method": pysindy.SpectralDerivative}
        if all(disc.grid.periodic)
        else {"diff_kwargs": {"order": 2}}
    )

    columns: dict[Expression, np.ndarray] = {}
    low = 2 if disc.rank == 1 and len(fields) == 1 else 1
    for degree, highest, mixed in [(3, 4, False), (2 if len(fields) == 1 else 1, low, True)]:
        settings = {
            "function_library": pysindy.PolynomialLibrary(degree, include_bias=False),
            "derivative_order": highest,
            "include_bias": True,
            "include_interaction": mixed,
            **slopes,
        }
        if weak:
            np.random.seed(0)  # noqa: NPY002 (PySINDy draws its subdomains from the global state.)
            library = pysindy.WeakPDELibrary(
                spatiotemporal_grid=np.stack(np.meshgrid(*points, times, indexing="ij"), axis=-1),
                H_xt=np.array(
                    [*(max(np.ptp(x) / 20, 6 * (x[1] - x[0])) for x in points), len(times) / 4]
                ),
                K=400,
                p=6,
                **settings,
            )
            rates = library.convert_u_dot_integral(everywhere)
        else:
            grid = np.stack(np.meshgrid(*points, indexing="ij"), axis=-1)
            library = pysindy.PDELibrary(spatial_grid=grid.squeeze(), **settings)
            rates = pysindy.FiniteDifference(order=6, axis=-2)(states, times)
        table = np.asarray(library.fit_transform([everywhere])[0])

        # In the order of PySINDy's columns.
        monomials: list[Expression] = [
            reduce(mul, combination)
            for power in range(1, degree + 1)
            for combination in combinations_with_replacement(fields, power)
        ]
        axes = [np.repeat(range(disc.rank), row).tolist() for row in library.multiindices]
        derivatives = [u.d(*each) for each in axes for u in fields]
        terms = [ONE, *monomials, *derivatives]
        terms += [m * d for d in derivatives for m in monomials if mixed]
        for term, column in zip(terms, table.reshape(-1, table.shape[-1]).T, strict=True):
            columns.setdefault(term, column)

    features, rates = np.column_stack(list(columns.values())), np.asarray(rates)
    rows = np.random.default_rng(0).permutation(len(features))[:MOST_SAMPLES]
    return list(columns), features[rows], rates.reshape(-1, len(fields))[rows]
