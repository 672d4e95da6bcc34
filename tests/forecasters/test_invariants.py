import numpy as np
import pytest

from pdecast.forecasters.invariants import Invariants
from pdecast.trajectories.grid import Axis, Grid

X, T = np.arange(32.0), np.arange(16.0)[:, None, None]


def wrong(shape):
    return np.random.default_rng(0).standard_normal((1, 3, 1, *shape))


def imposed(values, context, edge="open", error=10.0):
    axes = tuple(Axis(name, X, edge) for name in "xy"[: context.ndim - 3])
    invariants = Invariants(context[0], Grid(axes, 1.0, ("u",)))
    result = values.copy()
    invariants.impose(result[0], np.full((3, 1), error))
    return result


def test_an_obstacle_stays_as_it_is():
    solid = np.hypot(X[:, None] - 12, X - 20) < 5
    context = np.where(solid, 0, 1 + np.sin(0.3 * (X[:, None] + 2 * X) - T[..., None]))[None]
    values = np.abs(wrong(solid.shape))
    np.testing.assert_array_equal(imposed(values, context), np.where(solid, 0, values))


@pytest.mark.parametrize(
    "frames",
    [np.maximum(T + 5 - X, 0), 1 + np.exp(-((X - 3.3) ** 2) / (4 + T / 20))],
    ids=["a front on its way", "a tail that rounds to a constant"],
)
def test_cells_that_nothing_has_reached_yet_are_free(frames):
    values = np.abs(wrong(X.shape))
    assert (np.ptp(frames, axis=0) == 0).any()
    np.testing.assert_array_equal(imposed(values, frames[None]), values)


@pytest.mark.parametrize("level", [0.3, 2.0])
def test_a_steady_total_is_kept_only_without_open_edges(level):
    context, values = (level + np.sin(np.pi * X / 16 - T))[None], wrong(X.shape)
    periodic, bounded = (imposed(values, context, edge) for edge in ("periodic", "open"))
    np.testing.assert_allclose(periodic.mean(axis=-1), level)
    assert (periodic.min() >= 0) == (level > 1)
    np.testing.assert_array_equal(bounded, np.maximum(values, 0) if level > 1 else values)


def test_a_total_is_kept_between_walls_only_if_the_field_has_reached_them():
    sloshing = 2 + np.cos(np.pi * (X + 0.5) / 32) * np.cos(T)
    pulse, values = np.exp(-((X - 12 - T / 4) ** 2) / 4), np.abs(wrong(X.shape))
    np.testing.assert_allclose(imposed(values, sloshing[None], "wall").mean(axis=-1), 2)
    np.testing.assert_array_equal(imposed(values, pulse[None], "wall"), values)


def test_a_forecast_that_is_sure_of_itself_overrules_them():
    context, values = (2 + np.sin(np.pi * X / 16 - T))[None], wrong(X.shape)
    np.testing.assert_array_equal(imposed(values, context, "periodic", error=1e-3), values)
