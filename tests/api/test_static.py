"""Static fields, from a file to the forecasters' grid and into the forecast."""

import h5py
import numpy as np
import pytest
import xarray as xr

import pdecast
from pdecast import PdecastError
from pdecast.api import summary
from pdecast.api.forecasting import predict
from pdecast.api.opening import context_of

TIME = xr.DataArray(0.1 * np.arange(20), dims="time")
X = xr.DataArray(np.linspace(0, 2 * np.pi, 17)[::-1], dims="x")
Y = xr.DataArray(np.linspace(0, 1, 6), dims="y")
DEPTH = (2 + np.sin(X)).assign_attrs(units="m")
RUN = xr.Dataset(
    {"u": np.sin(X - TIME) + Y**2, "H": DEPTH, "wet": (Y > 0.5) & (X > -1)},
    {"time": TIME, "x": X, "y": Y},
)


def test_they_reach_the_grid_on_its_points_and_the_forecast_on_the_files():
    grid = context_of(RUN).grid
    x, y = np.meshgrid(*(axis.points for axis in grid.axes), indexing="ij")
    assert (grid.fields, grid.shape) == (("u",), (16, 6))
    np.testing.assert_allclose(grid.static["H"], 2 + np.sin(x))
    np.testing.assert_array_equal(grid.static["wet"], y > 0.5)
    result = pdecast.forecast(RUN, 2, method="linear")
    assert list(result) == ["u"]
    assert result["H"].variable.identical(DEPTH.variable)


def test_they_are_shown_but_not_scored():
    def printed(data):
        prediction = predict(context_of(data, frames=slice(12)), 4, "linear", None)
        return summary.of_forecast(prediction).splitlines()

    assert [line for line in printed(RUN) if line not in printed(RUN[["u"]])] == ["static   H, wet"]
    found = pdecast.inspect(RUN)
    assert found["static"]["H"] == {"dtype": "float64", "units": "m", "axes": ["x"]}
    assert "H (float64, m, over x), wet (bool, over x × y)" in summary.of_file(found)


def test_each_trajectory_has_its_own_through_a_file_and_its_opened_data(tmp_path):
    xr.concat([RUN, RUN.assign(H=2 * DEPTH)], "member").to_netcdf(tmp_path / "runs.nc")
    result = pdecast.forecast(pdecast.open(tmp_path / "runs.nc"), 1, method="linear", trajectory=1)
    np.testing.assert_array_equal(result["H"], 2 * DEPTH)


def test_a_complex_one_is_split():
    static = context_of(RUN.assign(H=(1 + 2j) * DEPTH)).grid.static
    np.testing.assert_allclose(static["H_imag"], 2 * static["H_real"])


def test_gaps_may_lie_under_the_mask_and_rule_a_field_out_elsewhere():
    coast = RUN.assign(u=RUN["u"].where(Y > 0.1), H=Y.where(Y > 0.1), wet=Y.where(Y > 0.3))
    context = context_of(coast)
    assert list(context.grid.static) == ["H"]
    np.testing.assert_allclose(context.grid.static["H"][3], [np.nan, 0.2, 0.4, 0.6, 0.8, 1])
    assert "not used, for gaps where the fields have values: wet" in context.notes


def test_too_many_values_are_refused_unread(tmp_path):
    with h5py.File(tmp_path / "run.h5", "w") as file:
        file.create_dataset("u", (2, 1024, 1000), "f4", chunks=True)
        file.create_dataset("modes", (140, 1024, 1000), "f4", chunks=True).dims[0].label = "field"
        for array in file.values():
            array.dims[1].label, array.dims[2].label = "xy"
    with pytest.raises(PdecastError, match=r"static fields has .* past the limit .*--fields"):
        context_of(tmp_path / "run.h5", time_axis=0, periodic="all")
