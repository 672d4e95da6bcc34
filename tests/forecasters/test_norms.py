import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pdecast import scores
from pdecast.forecasters.norms import errors_of, sizes


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.lists(st.integers(1, 6), min_size=3, max_size=5), st.integers(1, 200), st.booleans())
def test_working_in_blocks_changes_no_distance(shape, block, masked):
    rng = np.random.default_rng(0)
    values, truth = rng.standard_normal((2, *shape)).astype(np.float32)
    truth[:, :, 1::2] = np.nan if masked else 0
    squares = (values.astype(float) - truth) ** 2
    expected = np.sqrt(np.nanmean(squares.reshape(*shape[:2], -1), axis=2))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(scores, "BLOCK", block)
        np.testing.assert_allclose(sizes(values, truth), expected)
        np.testing.assert_allclose(errors_of(values, truth), expected)
        np.testing.assert_allclose(scores.rms((values.astype(float) - truth)[None])[0], expected)


def test_a_gap_in_a_forecast_is_the_worst_error_and_one_in_the_truth_is_none():
    ones, gaps = np.ones((1, 1, 4)), np.array([[[np.nan, 1, 1, 1]]])
    assert errors_of(gaps, ones).item() > 1e99
    assert errors_of(ones, gaps).item() == 0
