import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from pdecast.forecasters.terms.fit.regression import forward_ols


@given(st.integers(0, 10**6), st.integers(1, 5))
def test_finds_a_planted_sum_among_correlated_columns_of_any_scale(seed, count):
    random = np.random.default_rng(seed)
    scales = 10.0 ** random.uniform(-8, 8, 40)
    columns = (random.standard_normal((200, 40)) + 3 * random.standard_normal((200, 1))) * scales
    planted = np.zeros(40)
    planted[random.choice(40, count, replace=False)] = random.uniform(0.1, 1, count)
    found = forward_ols(columns, columns @ (planted / scales), np.full(40, 0.05), most=28)
    np.testing.assert_allclose(found * scales, planted, rtol=1e-8)


def test_noise_gets_no_columns():
    *columns, target = np.random.default_rng(0).standard_normal((21, 500))
    assert not forward_ols(np.transpose(columns), target, np.full(20, 0.05), most=28).any()


def test_finds_large_terms_that_help_only_together():
    """As a stiff reaction's do. Each other column is closer to the target than any of them."""
    random = np.random.default_rng(0)
    target, large = random.standard_normal(600), 30 * random.standard_normal((600, 3))
    decoys = 0.2 * target[:, None] + random.standard_normal((600, 40))
    columns = np.column_stack([large, target - large.sum(axis=1), decoys])
    coefficients = forward_ols(columns, target, np.full(44, 0.05), most=28)
    np.testing.assert_allclose(coefficients, [1] * 4 + [0] * 40, atol=1e-8)
