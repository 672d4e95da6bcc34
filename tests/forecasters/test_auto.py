from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pdecast.errors import PdecastError
from pdecast.experiments.equations.benchmark import with_noise
from pdecast.forecasters.auto import Auto
from pdecast.forecasters.base import Forecast
from pdecast.forecasters.terms.model import Terms
from pdecast.scores import nrmse
from pdecast.sources.simulate.base import record
from pdecast.sources.simulate.euler import Euler
from pdecast.trajectories.contract import stack_fields
from pdecast.trajectories.grid import Axis, Grid


class Replay:
    """A learned method that knows the frames, and can be made to go wrong after the test."""

    def __init__(self, frames, later=1.0):
        self.known, self.later = frames, later

    def forecast(self, context, steps, grid):
        seen = context.shape[1]
        return Forecast(self.known[None, seen : seen + steps] * (self.later if seen == 16 else 1))


def test_each_member_of_a_batch_gets_its_own_method(exact):
    weather = 10 + np.random.default_rng(0).standard_normal(exact.context.shape)
    context = np.concatenate([exact.context, weather, np.ones_like(weather)])
    diagnostics = Auto().forecast(context, 8, exact.grid).diagnostics
    assert diagnostics["method"] == ["terms", "mean", "persistence"]
    # For independent frames, persistence errs by √2 deviations and the mean by about one.
    assert diagnostics["skill"] == pytest.approx([1, 1 - 0.5**0.5, 0], abs=0.1)
    assert diagnostics["expected_error"][:, 0] == pytest.approx([0, 0.1, 0], abs=0.02)


def test_expected_error_is_close_to_the_true_one_under_noise(exact):
    frames = with_noise(exact.frames[None], 0.01)
    forecast = Auto().forecast(frames[:, :16], 8, exact.grid)
    ratios = nrmse(forecast.values, frames[:, 16:24]) / forecast.diagnostics["expected_error"]
    assert np.abs(np.log(ratios)).max() < np.log(2)


@pytest.mark.parametrize(("later", "method"), [(1, "model"), (1e9, "terms"), (np.nan, "terms")])
def test_a_learned_method_wins_unless_its_forecast_blows_up(exact, later, method):
    forecast = Auto({"model": Replay(exact.frames, later)}).forecast(exact.context, 8, exact.grid)
    assert forecast.diagnostics["method"] == [method]
    assert exact.errors(forecast).max() < 1e-5


def test_the_shipped_model_is_chosen_where_no_equation_in_the_table_fits():
    family = Euler()
    grid = family.grid((24, 24), 0.015)
    frames = stack_fields(record(family.run(0, 7, grid), 40, grid))[:, 20:, :3].astype(float)
    grid = replace(grid, fields=grid.fields[:3])  # Without its energy, the gas has no law.
    forecast, fitted = (each.forecast(frames[:, :16], 4, grid) for each in (Auto(), Terms()))
    assert forecast.diagnostics["method"] == ["icnpde_fit"]
    assert (nrmse(forecast.values, frames[:, 16:]) < nrmse(fitted.values, frames[:, 16:])).all()


def test_a_checkpoint_that_does_not_fit_is_reported(exact):
    class Misfit:
        def forecast(self, context, steps, grid):
            raise PdecastError("trained on other fields")

    with pytest.raises(PdecastError, match="other fields"):
        Auto({"model": Misfit()}).forecast(exact.context, 8, exact.grid)


def test_a_checkpoint_is_left_the_frames_that_it_reads(exact):
    class Reader:
        frames = 15

        def forecast(self, context, steps, grid):
            return Forecast(context[:, [-15] * steps])

    model = Reader()
    assert exact.errors(Auto({"model": model}).forecast(exact.context, 8, exact.grid)).max() < 1e-5
    with pytest.raises(PdecastError, match="auto needs 16 to test its methods, and got 15"):
        Auto({"model": model}).forecast(exact.context[:, 1:], 8, exact.grid)


def test_three_frames_are_enough_and_two_are_not(exact):
    assert exact.errors(Auto().forecast(exact.context[:, -3:], 8, exact.grid)).max() < 1e-4
    with pytest.raises(PdecastError, match="too few frames"):
        Auto().forecast(exact.context[:, -2:], 8, exact.grid)


@settings(max_examples=12)
@given(
    st.lists(st.integers(1, 9), min_size=1, max_size=3),
    st.sampled_from(["periodic", "wall"]),
    st.integers(3, 8),
    st.booleans(),
)
def test_any_small_context_gives_a_bounded_forecast_with_its_mask(shape, boundary, frames, masked):
    random = np.random.default_rng(frames)
    context = random.standard_normal((1, frames, 1, *shape)).cumsum(axis=1).astype(np.float32)
    axes = tuple(
        Axis(n, np.arange(size) / 3, boundary) for n, size in zip("xyz", shape, strict=False)
    )
    mask = masked & (np.arange(np.prod(shape)) % 5 == 2).reshape(1, *shape)
    context[:, :, mask] = np.nan
    grid = replace(Grid(axes, 1.0, ("u",)), mask=mask if mask.any() else None)
    forecast = Auto().forecast(context, 6, grid)
    assert (np.isnan(forecast.values) == mask).all()
    assert np.nanmax(np.abs(forecast.values)) < 100
    assert np.isfinite(forecast.diagnostics["expected_error"]).all()


def test_a_rollout_that_fails_is_handed_over_and_named():
    x, t = np.linspace(0, 2 * np.pi, 32, endpoint=False), 0.04 * np.arange(16)[:, None, None]
    frames = 1 / (1.5 + 0.5 * np.sin(x) - t)  # u_t = u², infinite ten frames later.
    grid = Grid((Axis("x", x, "periodic"),), 0.04, ("u",))
    forecast, own = (each.forecast(frames[None], 32, grid) for each in (Auto(), Terms()))
    good = 32 - own.held[0]
    assert forecast.method == ["terms"]
    assert forecast.warnings[0][0].startswith(f"terms fails at t+{good + 1}; ")
    np.testing.assert_array_equal(forecast.values[:, :good], own.values[:, :good])
    assert np.isfinite(forecast.values).all()
    assert forecast.expected_error[0, good] > 100 * forecast.expected_error[0, good - 1]


def test_rain_is_never_negative():
    x, t = np.arange(40.0), np.arange(16)[:, None, None]
    showers = sum(np.exp(-((x - at - speed * t) ** 2) / 9) for at, speed in [(5, 0.7), (30, -0.3)])
    frames = np.maximum(8 * showers * (1 - t / 25) - 1, 0)
    forecast = Auto().forecast(frames[None], 16, Grid((Axis("x", x, "open"),), 1.0, ("rain",)))
    assert forecast.method != ["persistence"]
    assert forecast.values.min() == 0
