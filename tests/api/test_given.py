"""Fields that are inputs: read at the forecast's times too, and never predicted."""

import numpy as np
import pytest
import xarray as xr

import pdecast
from pdecast import PdecastError
from pdecast.api.opening import context_of
from pdecast.api.verification import verify

T, X = 0.1 * np.arange(40), np.linspace(0, 2 * np.pi, 17)[::-1]


def wind(t, x=X):
    return np.cos(x - np.asarray(t)[:, None])


def run(t=T):
    fields = {"u": np.sin(X) * (1 + t[:, None]), "v": wind(t)}
    return xr.Dataset({name: (("time", "x"), v) for name, v in fields.items()}, {"time": t, "x": X})


def spoiled(name, place):
    data = run()
    data[name][place] = np.nan
    return data


def test_a_given_field_is_on_the_grid_and_in_the_forecast_but_in_no_score():
    context = context_of(run(), 5, frames=slice(2, 22, 2), given="v")
    assert (context.grid.fields, context.frames.shape) == (("u",), (10, 1, 16))
    points = context.grid.axes[0].points
    np.testing.assert_allclose(context.grid.given["v"], wind(T[2:32:2], points), atol=1e-12)
    truth = np.sin(points) * (1 + T[22:32:2, None])
    np.testing.assert_allclose(verify(context, truth[None, :, None]).forecast, [0] * 5, atol=1e-12)
    result = pdecast.forecast(run(), 5, method="persistence", frames=slice(20), given=["v"])
    np.testing.assert_allclose(result["v"], wind(T[20:25]), atol=1e-12)
    assert len(context_of(run(), frames=slice(20), given="v").grid.given["v"]) == 20


def test_uneven_times_are_evened_like_the_contexts():
    times = T + np.random.default_rng(0).uniform(-0.015, 0.015, len(T))
    grid = context_of(run(times), 8, frames=slice(12), given="v").grid
    even = times[11] + grid.interval * np.arange(-11, 9)
    np.testing.assert_allclose(grid.given["v"], wind(even, grid.axes[0].points), atol=1e-8)


@pytest.mark.parametrize(
    ("data", "options", "last"),
    [
        (run(), {"steps": 6}, 33),
        (run(), {"steps": 3, "every": 2}, 33),
        (run(), {}, 39),
        (run(np.append(T[:-1], 3.88)), {"steps": 6}, 32),
        (spoiled("u", np.s_[21:]), {"steps": 6}, 20),
        (spoiled("u", np.s_[21:]), {}, 20),
        (spoiled("u", np.s_[9:]), {"steps": 31}, 8),
    ],
)
def test_the_default_context_is_as_late_as_the_fields_allow(data, options, last):
    context = context_of(data, given="v", **options)
    assert context.selection.context[-1] == last
    assert any(f"ends at frame {last}" in note for note in context.notes) == (last < 39)


@pytest.mark.parametrize("layout", ["long times", "short times", "two axes"])
def test_the_forecast_field_may_simply_stop(tmp_path, layout):
    u, v = run()["u"][:20], run()["v"]
    if layout == "two axes":
        xr.Dataset({"u": u, "v": v.rename(time="forced")}).to_netcdf(path := tmp_path / "a.nc")
    else:
        np.savez(path := tmp_path / "a.npz", u=u, v=v, x=X, t=T[:20] if "short" in layout else T)
    result = pdecast.forecast(path, 20, method="linear", given="v")
    xr.testing.assert_allclose(result, run().isel(time=slice(20, None)))


def test_a_vector_is_given_by_its_name_whatever_fields_are_chosen():
    data = run().assign(flow=xr.concat([run()["v"], -run()["v"]], "component"))
    grid = context_of(data, fields="u", given="flow").grid
    assert (grid.fields, list(grid.given)) == (("u",), ["flow_0", "flow_1"])


def test_it_may_lack_values_under_the_mask():
    coast = run().where(run()["x"] > 1)
    result = pdecast.forecast(coast, 4, method="terms", given="v")
    np.testing.assert_array_equal(result["v"].isnull(), coast["v"][:4].isnull())


@pytest.mark.parametrize(
    ("data", "options", "cause"),
    [
        (run(), {"given": "w"}, "no field 'w' to be given; choose from u, v"),
        (run(), {"given": "u,v"}, "all fields are given"),
        (run(), {"frames": slice(30)}, "ends with frame 39, so --given allows 10 of the 16 steps"),
        (run(), {"frames": slice(40)}, "allows 0 of"),
        (run(), {"steps": 30}, "allows 24 of the 30"),
        (run(), {"steps": -1}, "--steps must be"),
        (spoiled("v", np.s_[25, 3]), {"frames": slice(20)}, "v has gaps in frame 25, .* 5 of"),
        (spoiled("v", np.s_[15, 3]), {}, "v has gaps that move"),
        (spoiled("v", np.s_[:, 3]), {}, "v has gaps where the others have values"),
        (run().drop_isel(time=24), {"frames": slice(20)}, "uneven after frame 23, .* 4 of"),
        (run().assign(v=run(T / 2)["v"].rename(time="t")), {}, "stored at other times"),
    ],
)
def test_refusals_name_their_cause(data, options, cause):
    with pytest.raises(PdecastError, match=cause):
        pdecast.forecast(data, method="linear", **{"given": "v"} | options)
