import numpy as np
import pytest
from numpy.polynomial import chebyshev

from pdecast.forecasters.terms.discretisation.stencils import (
    differentiation,
    point_weights,
    quadrature,
)


@pytest.mark.parametrize("width", [3, 5, 7])
def test_first_derivative_converges_at_its_order_on_a_stretched_axis(width):
    def error(count):
        x = np.sinh(np.linspace(0, 1, count))
        return np.abs(differentiation(x, width)[0] @ np.exp(2 * x) - 2 * np.exp(2 * x)).max()

    assert np.log2(error(41) / error(81)) == pytest.approx(width - 1, abs=0.3)


def test_a_stencil_across_chebyshev_points_is_spectrally_accurate():
    x = chebyshev.chebpts1(21)
    assert differentiation(x, 21)[1] @ np.sin(2 * x) == pytest.approx(-4 * np.sin(2 * x), abs=1e-9)


def test_point_weights_extrapolate_a_slope():
    x = np.linspace(0, 0.3, 7)
    assert point_weights(x, -0.025, order=1) @ np.sin(x) == pytest.approx(np.cos(0.025), abs=1e-7)


@pytest.mark.parametrize(
    ("order", "weights"), [(1, np.array([5, 8, -1]) / 12), (2, np.array([1, 10, 1]) / 12)]
)
def test_three_point_rules_are_adams_moulton_and_numerov(order, weights):
    assert quadrature(3, order, width=3)[0] == pytest.approx(weights)
