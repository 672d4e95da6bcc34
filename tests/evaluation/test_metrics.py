import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pdecast.evaluation.metrics import band_errors, drift
from pdecast.scores import nrmse

CELLS = np.arange(64) + 0.5


@pytest.mark.parametrize(
    ("wavelength", "band"), [(32, "low"), (16, "mid"), (8, "mid"), (4, "high")]
)
@pytest.mark.parametrize("periodic", [True, False])
def test_an_error_of_one_wavelength_falls_into_its_band(wavelength, band, periodic):
    truth = np.full((1, 1, 1, 64), 2.0)
    errors = band_errors(truth + np.cos(2 * np.pi * CELLS / wavelength), truth, [periodic])
    expected = {name: 0.5**0.5 / 2 * (name == band) for name in errors}
    assert {name: each.item() for name, each in errors.items()} == pytest.approx(expected, abs=1e-6)


def test_a_slope_between_walls_is_a_long_wave_and_no_jump():
    truth = np.ones((1, 1, 1, 64))
    walled, wrapped = (band_errors(truth + CELLS - 32, truth, [p])["high"] for p in (False, True))
    assert walled < 0.01 * wrapped


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(2, 9), st.booleans()), min_size=1, max_size=3), st.booleans())
def test_the_bands_add_up_to_the_whole_error(axes, masked):
    shape, periodic = zip(*axes, strict=True)
    forecast, truth = np.random.default_rng(0).normal(size=(2, 2, 3, 1, *shape))
    if masked:
        forecast[(..., *[0] * len(shape))] = truth[(..., *[0] * len(shape))] = np.nan
    squares = sum(each**2 for each in band_errors(forecast, truth, periodic).values())
    np.testing.assert_allclose(np.sqrt(squares), nrmse(forecast, truth))


def test_drift_counts_only_the_fields_whose_true_total_is_constant():
    moving = np.stack([2 + np.sin(2 * np.pi * (CELLS - t) / 64) for t in range(6)])
    decaying = moving * 0.9 ** np.arange(6)[:, None]
    context, truth = np.split(np.stack([moving, decaying], axis=1)[None], [4], axis=1)
    forecast = truth + np.array([0.3, 5])[:, None]
    np.testing.assert_allclose(drift(forecast, truth, context), [[0.3 / 4.5**0.5] * 2], rtol=1e-6)
    assert np.isnan(drift(forecast[:, :, 1:], truth[:, :, 1:], context[:, :, 1:])).all()
