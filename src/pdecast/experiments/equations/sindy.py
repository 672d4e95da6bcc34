"""PySINDy as a forecaster, for comparison.

PySINDy finds equations but does not integrate them. So it borrows everything else from `terms`:
scaling, edges, the noise filter, the integrator, and the test that picks among its equations.
"""

import time
import warnings
from collections.abc import Iterator
from itertools import combinations_with_replacement, product
from typing import Any

import numpy as np
from jaxtyping import Float

from pdecast.extras import optional
from pdecast.forecasters.base import Forecast
from pdecast.forecasters.terms.budget import Budget
from pdecast.forecasters.terms.closure import Scheme
from pdecast.forecasters.terms.equation import Equation
from pdecast.forecasters.terms.fit import fit
from pdecast.forecasters.terms.record import record_of
from pdecast.forecasters.terms.rollout import roll_out
from pdecast.forecasters.terms.space import Space
from pdecast.forecasters.terms.term import Derivative, Term
from pdecast.forecasters.terms.trial import Trial
from pdecast.forecasters.terms.weak_form import states_of
from pdecast.scores import Frames
from pdecast.trajectories.grid import Grid

type Table = Float[np.ndarray, "sample column"]

THRESHOLDS = (1e-3, 3e-3, 1e-2, 3e-2, 0.1, 0.3)
"""For STLSQ, with columns and target of unit norm."""
MOST_SAMPLES = 20_000


class Sindy:
    """The diagnostics hold "seconds": the processor time inside PySINDy alone."""

    def forecast(self, context: Frames, steps: int, grid: Grid) -> Forecast:
        (frames,) = context
        record = record_of(frames, grid)
        scheme: Scheme = "spectral" if all(grid.periodic) else "second order"
        trials, seconds = [], 0.0
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            edges = {} if all(grid.periodic) else fit(record)[0].space.edges
            for hidden in (False, True):
                started = time.process_time()
                equations = list(_equations(Space(record, scheme, edges, hidden)))
                seconds += time.process_time() - started
                trials += [Trial(equation, Budget(3.0)) for equation in equations]
                best = min(trials, key=lambda trial: trial.drift)
                if best.beyond_noise < 0.1 or len(record.kept) > 1:
                    break
            states = roll_out([best], steps) or [record.values[-1]]
        values = record.physical(np.stack(states)[:, : len(record.kept)])
        values = values[np.minimum(np.arange(steps), len(values) - 1)]
        return Forecast(values[None], {"seconds": [seconds]})


def _equations(space: Space) -> Iterator[Equation]:
    """One for each threshold, in the strong and in the weak form."""
    pysindy = optional("pysindy")
    targets = range(space.observed * space.hidden, len(space.origins))
    for weak in (False, True):
        terms, features, rates = _regression(pysindy, space, weak)
        rates = rates[:, targets]
        feature_norms, rate_norms = (np.linalg.norm(table, axis=0) for table in (features, rates))
        entries = tuple(product(targets, terms))
        for threshold in THRESHOLDS:
            optimizer = pysindy.STLSQ(threshold, alpha=1e-3 * threshold**2)
            optimizer.fit(features / feature_norms, rates / rate_norms)
            coefficients = (optimizer.coef_ * np.outer(rate_norms, 1 / feature_norms)).ravel()
            yield Equation(space, entries, coefficients).with_coefficients(coefficients)


def _regression(pysindy: Any, space: Space, weak: bool) -> tuple[list[Term], Table, Table]:
    """Monomials to degree 3, derivatives to order 4, and monomials times low derivatives."""
    states = np.moveaxis(states_of(space), (0, 1), (-2, -1))
    times = np.arange(states.shape[-2], dtype=float)
    points = [axis.points for axis in space.grid.axes]
    everywhere = pysindy.AxesArray(
        states,
        {"ax_spatial": list(range(space.rank)), "ax_time": space.rank, "ax_coord": space.rank + 1},
    )
    fields, flat = range(states.shape[-1]), (0,) * space.rank
    slopes = (
        {"differentiation_method": pysindy.SpectralDerivative}
        if all(space.grid.periodic)
        else {"diff_kwargs": {"order": 2}}
    )

    columns: dict[Term, np.ndarray] = {}
    low = 2 if space.rank == 1 and len(fields) == 1 else 1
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
        monomials = [
            Derivative(combination, flat)
            for power in range(1, degree + 1)
            for combination in combinations_with_replacement(fields, power)
        ]
        orders = [tuple(map(int, row)) for row in library.multiindices]
        derivatives = [Derivative((field,), order) for order in orders for field in fields]
        products = [(), *((factor,) for factor in monomials + derivatives)]
        products += [(m, d) for d in derivatives for m in monomials if mixed]
        for factors, column in zip(products, table.reshape(-1, table.shape[-1]).T, strict=True):
            columns.setdefault(((1.0, factors),), column)

    features, rates = np.column_stack(list(columns.values())), np.asarray(rates)
    rows = np.random.default_rng(0).permutation(len(features))[:MOST_SAMPLES]
    return list(columns), features[rows], rates.reshape(-1, len(fields))[rows]
