import numpy as np
import pytest
from scipy.linalg import expm

from pdecast.forecasters.terms.solve.integrators import ETDRK4, RK4, phi_functions


@pytest.mark.parametrize("z", [[[0, 1], [0, 0]], [[0, 1], [-400, -0.1]], [[-1e7, 3], [2j, 0.5]]])
def test_phi_functions_match_the_exponential_of_an_augmented_matrix(z):
    augmented = np.eye(8, k=2, dtype=complex)
    augmented[:2, :2] = z
    expected = np.split(expm(augmented)[:2], 4, axis=1)
    _, phis = phi_functions(np.array(z, complex)[..., None])
    np.testing.assert_allclose(np.array(phis)[..., 0], expected, atol=1e-8)


@pytest.mark.parametrize("integrator", [ETDRK4, RK4])
def test_step_is_of_fourth_order_on_the_logistic_equation(integrator):
    def error(count):
        step, u = integrator(np.ones((1, 1, 1)), 2 / count), np.full((1, 1, 1), 0.1)
        for _ in range(count):
            u = step(u, lambda u, time: -(u**2), 0.0)
        return abs(u.item() - 1 / (1 + 9 * np.exp(-2)))

    assert np.log2(error(32) / error(64)) == pytest.approx(4, abs=0.3)
