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
from typing import NamedTuple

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
from pdecast.forecasters.trivial import Persistence
from pdecast.imports import optional
from pdecast.scores import Frames
from pdecast.trajectories.grid import Grid

type Columns = Float[np.ndarray, "sample column"]

THRESHOLDS = (1e-3, 3e-3, 1e-2, 3e-2, 0.1, 0.3)
"""For STLSQ, with columns and target of unit norm."""
MOST_SAMPLES, SUBDOMAINS = 20_000, 400


class Sindy:
    seconds = 0.0
    """The processor time of the last context, inside PySINDy alone."""

    def forecast(self, context: Frames, steps: int, grid: Grid) -> Forecast:
        return Forecast.concatenate([self._one(each, steps, grid) for each in context])

    def _one(self, frames: Series, steps: int, grid: Grid) -> Forecast:
        data = normalise(frames, grid, Terms().settings)
        if not data.moving.size:
            return Persistence().forecast(frames[None], steps, grid)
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
    fields = len(disc.origins)
    low = 2 if disc.rank == 1 and fields == 1 else 1
    # Monomials to degree 3, derivatives to order 4, and monomials times low derivatives.
    libraries = [Products(3, 4, mixed=False), Products(2 if fields == 1 else 1, low, mixed=True)]
    for subdomains in (0, SUBDOMAINS):
        table = regression(disc, frames, libraries, subdomains)
        yield from (thresholded(disc, table, threshold) for threshold in THRESHOLDS)


class Products(NamedTuple):
    """PySINDy's library: monomials to a degree, derivatives to an order, and their products."""

    degree: int
    order: int
    mixed: bool


class Table(NamedTuple):
    terms: list[Expression]
    features: Columns
    rates: Columns


def thresholded(disc: Discretisation, table: Table, threshold: float) -> FittedEquation:
    """By STLSQ."""
    targets = range(disc.observed if disc.hidden else 0, len(disc.origins))
    features, rates = table.features, table.rates[:, targets]
    feature_norms, rate_norms = _norms(features), _norms(rates)
    optimizer = optional("pysindy").STLSQ(threshold, alpha=1e-3 * threshold**2)
    optimizer.fit(features / feature_norms, rates / rate_norms)
    coefficients = (optimizer.coef_ * np.outer(rate_norms, 1 / feature_norms)).ravel()
    entries = tuple(product(targets, table.terms))
    return FittedEquation(disc, entries, coefficients).with_coefficients(coefficients)


def _norms(columns: Columns) -> Float[np.ndarray, " column"]:
    """One for a column of zeros, such as the rate of a field that stands still."""
    norms = np.linalg.norm(columns, axis=0)
    return np.where(norms > 0, norms, 1)


def regression(
    disc: Discretisation, frames: Series, libraries: list[Products], subdomains: int
) -> Table:
    """In weak form on so many `subdomains`, or with none in strong form."""
    pysindy = optional("pysindy")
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
    for degree, highest, mixed in libraries:
        settings = {
            "function_library": pysindy.PolynomialLibrary(degree, include_bias=False),
            "derivative_order": highest,
            "include_bias": True,
            "include_interaction": mixed,
            **slopes,
        }
        if subdomains:
            np.random.seed(0)  # noqa: NPY002 (PySINDy draws its subdomains from the global state.)
            library = pysindy.WeakPDELibrary(
                spatiotemporal_grid=np.stack(np.meshgrid(*points, times, indexing="ij"), axis=-1),
                H_xt=np.array(
                    [*(max(np.ptp(x) / 20, 6 * (x[1] - x[0])) for x in points), len(times) / 4]
                ),
                K=subdomains,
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
    return Table(list(columns), features[rows], rates.reshape(-1, len(fields))[rows])
