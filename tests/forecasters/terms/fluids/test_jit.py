"""Compiled formulas against NumPy's own results."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pdecast.forecasters.terms.fluids.conservation.jit import Kernel


def everything(k, a, b):
    return [
        k * a - b / (1 + a),
        -(a**3) + a**-2 + a**0.5 + a**-1.5 + a**1.4 + 2**b,
        np.sin(a) + np.cos(b) + np.exp(b) + np.log(a) + np.tanh(50 * b) + abs(b),
        np.where((a > 1) & (b <= 0) | (a < b), np.maximum(a, b), np.minimum(0.1, b)),
    ]


EVERYTHING = Kernel(lambda numbers, cells: everything(*numbers, *cells()))
CROSS = Kernel(lambda _, cells: [cells([1, 0])[0] - 2 * cells([0, -2])[1], 3])


@settings(max_examples=20, deadline=None)
@given(st.integers(1, 70), st.sampled_from([np.float32, np.float64]))
def test_a_formula_gives_what_numpy_does_on_a_line_of_any_length(count, dtype):
    stack = np.random.default_rng(count).uniform([0.5, -2], 2, (count, 2)).T.astype(dtype)
    result, close = EVERYTHING((1,), [0.3], stack), 100 * np.finfo(dtype).eps
    assert result.dtype == dtype
    np.testing.assert_allclose(result, everything(0.3, *stack), rtol=close, atol=close)


@pytest.mark.parametrize("shape", [(3, 4), (40, 7)])
def test_neighbours_are_a_stride_away_and_cells_that_lack_one_get_zero(shape):
    stride = shape[1]
    a, b = stack = np.random.default_rng(0).normal(size=(2, np.prod(shape)))
    found, constant = CROSS((stride, 1), [], stack)
    expected = np.pad(a[2 + stride :] - 2 * b[: -2 - stride], (2, stride))
    np.testing.assert_allclose(found, expected)
    np.testing.assert_array_equal(constant, 3 * (expected != 0))


def test_stacks_that_would_be_read_past_their_end_are_refused():
    with pytest.raises(ValueError, match="too short"):
        CROSS((8, 1), [], np.zeros((2, 9)))
    both = Kernel(lambda _, a, b: [a()[0] + b()[0]])
    for other in (np.zeros((1, 39)), np.zeros((1, 40), np.float32)):
        with pytest.raises(ValueError, match="differ"):
            both((1,), [], np.zeros((1, 40)), other)
