"""The held-out fluids are checked by their invariants and by refinement, and never by the fit."""

import numpy as np
import pytest

from pdecast.experiments.equations import fluids
from pdecast.experiments.equations.solvers import Box
from pdecast.scores import nrmse


def test_a_magnetised_flow_stays_solenoidal_and_loses_the_energy_that_it_dissipates():
    flow, box = fluids.magnetised_flow(), Box(2 * np.pi, 96, 96)
    dissipation = []
    for by, u, bx, v in flow.frames:
        for first, second in ((u, v), (bx, by)):
            assert abs(box.d(first, 0) + box.d(second, 1)).max() < 1e-10
        vorticity, current = box.d(v, 0) - box.d(u, 1), box.d(by, 0) - box.d(bx, 1)
        dissipation.append(np.mean(0.035 * vorticity**2 + 0.05 * current**2))
    first, last = np.mean(flow.frames[[0, -1]] ** 2, axis=(2, 3)).sum(axis=1) / 2
    assert first - last == pytest.approx(np.trapezoid(dissipation, dx=flow.grid.interval), rel=1e-3)


def test_a_gas_in_primitive_variables_keeps_its_totals_while_shocks_raise_its_entropy():
    p, rho, u = fluids.heavy_gas().frames.swapaxes(0, 1)
    for density in (rho, rho * u, p / 0.25 + rho * u**2 / 2):
        assert np.ptp(density.mean(axis=1)) < 1e-12
    entropy = np.mean(rho * np.log(p / rho**1.25), axis=1)
    assert entropy[-1] > entropy[15] + 1e-3


def test_a_jam_forms_only_after_the_context():
    jumps = abs(np.diff(fluids.traffic_jam().frames[:, 0])).max(axis=1)
    assert jumps[15] < 0.02 < 0.1 < jumps[-1]


@pytest.mark.parametrize(
    ("problem", "limit"), [(fluids.traffic_jam, 1e-4), (fluids.chimneys, 1e-6)]
)
def test_refinement_changes_little(problem, limit):
    assert nrmse(problem().frames[None], problem(2).frames[None]).max() < limit
