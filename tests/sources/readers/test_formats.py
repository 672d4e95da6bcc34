"""The general formats, saved as people save them."""

import tracemalloc

import h5py
import netCDF4
import numpy as np
import pytest
import scipy.io
import xarray as xr
import zarr
from hypothesis import given
from hypothesis import strategies as st
from numcodecs import Pickle

import pdecast
from builders import write_store
from pdecast import PdecastError
from pdecast.trajectories.contract import make_trajectories
from pdecast.trajectories.grid import Axis, Grid

T, X, Y = 0.1 * np.arange(9), np.linspace(-1, 1, 12), np.linspace(0, 3, 7)
U = np.random.default_rng(0).normal(size=(9, 12, 7))
LABELLED = xr.Dataset({"u": (("time", "x", "y"), U)}, {"time": T, "x": X, "y": Y})


def save_hdf5(path, arrays):
    with h5py.File(path, "w") as file:
        file.update(arrays)


def save_v73(path, arrays):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, array in arrays.items():
            stored = np.atleast_2d(array).T
            if np.iscomplexobj(stored):
                stored = np.rec.fromarrays([stored.real, stored.imag], names="real,imag")
            file[name] = stored
            file[name].attrs["MATLAB_class"] = np.bytes_("double")
        file["title"] = np.full((30, 40), 65, np.uint16)
        file["title"].attrs["MATLAB_class"] = np.bytes_("char")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")


def save_zarr(path, arrays):
    group = zarr.open_group(path, mode="w")
    for name, array in arrays.items():
        group.create_array(name, data=np.asarray(array))


BARE = {
    "plain.npz": lambda path, arrays: np.savez(path, **arrays),
    "compressed.npz": lambda path, arrays: np.savez_compressed(path, **arrays),
    "v5.mat": scipy.io.savemat,
    "struct.mat": lambda path, arrays: scipy.io.savemat(path, {"sol": arrays, "title": "run"}),
    "v73.mat": save_v73,
    "plain.h5": save_hdf5,
    "groups.h5": lambda path, arrays: save_hdf5(path, {f"out/{k}": v for k, v in arrays.items()}),
    "bare.zarr": save_zarr,
}
NAMED = {
    "v4.nc": lambda data, path: data.to_netcdf(path),
    "classic.nc": lambda data, path: data.to_netcdf(path, format="NETCDF3_64BIT"),
    "group.nc": lambda data, path: data.to_netcdf(path, group="run/output"),
    "v2.zarr": lambda data, path: data.to_zarr(path, zarr_format=2),
    "v3.zarr": lambda data, path: data.to_zarr(path, consolidated=False),
}


@pytest.fixture
def opened(tmp_path):
    def save_and_open(arrays, **reading):
        np.savez(tmp_path / "run.npz", **arrays)
        return pdecast.open(tmp_path / "run.npz", **reading)

    return save_and_open


def assert_is_u(dataset, field="u", expected=U):
    assert dataset[field].dims[:2] == ("trajectory", "time")
    np.testing.assert_array_equal(dataset[field].transpose(..., "time", "x", "y")[0], expected)
    for axis, points in {"time": T, "x": X, "y": Y}.items():
        np.testing.assert_array_equal(dataset[axis], points)


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (1, 0, 2)])
@pytest.mark.parametrize("name", BARE)
def test_bare_arrays_are_matched_with_their_coordinates(tmp_path, name, order):
    arrays = {"u": U.transpose(order), "t": T, "x": X, "y": Y, "nu": 0.1, "u0": U[0], "energy": -T}
    BARE[name](tmp_path / name, arrays)
    dataset = pdecast.open(tmp_path / name)
    assert list(dataset) == ["u"]
    assert_is_u(dataset)


@pytest.mark.parametrize("name", ["plain.npz", "v5.mat", "v73.mat", "plain.h5"])
def test_complex_fields(tmp_path, name):
    BARE[name](tmp_path / name, {"u": U + 2j * U, "t": T, "x": X, "y": Y})
    assert_is_u(pdecast.open(tmp_path / name), expected=U + 2j * U)


@pytest.mark.parametrize("name", NAMED)
def test_named_axes_in_any_order(tmp_path, name):
    data = LABELLED.transpose("y", "time", "x").rename(time="t")
    data["u"].attrs["units"] = "m/s"
    NAMED[name](data, tmp_path / name)
    dataset = pdecast.open(tmp_path / name)
    assert_is_u(dataset)
    assert dataset["u"].attrs == {"units": "m/s"}


@pytest.mark.parametrize("name", [*BARE, *NAMED])
def test_static_fields_are_coordinates_over_the_axes_that_they_have(tmp_path, name):
    if name in BARE:
        BARE[name](tmp_path / name, {"u": U, "t": T, "x": X, "y": Y, "H": U[0].T, "f": np.cos(Y)})
    else:
        NAMED[name](LABELLED.assign(H=(("y", "x"), U[0].T), f=("y", np.cos(Y))), tmp_path / name)
    dataset = pdecast.open(tmp_path / name)
    assert (list(dataset), dataset.assumed) == (["u"], [])
    assert dataset.coords["H"].variable.equals(xr.Variable(("x", "y"), U[0]))
    assert dataset.coords["f"].variable.equals(xr.Variable("y", np.cos(Y)))
    for kept, other in ("Hf", "fH"):
        chosen = pdecast.open(tmp_path / name, fields=["u", kept])
        assert (kept in chosen, other in chosen) == (True, False)


def test_a_static_field_in_a_group_above_the_fields(tmp_path):
    LABELLED.isel(time=0, drop=True).rename(u="H").to_netcdf(tmp_path / "run.nc")
    LABELLED.to_netcdf(tmp_path / "run.nc", "a", group="output")
    np.testing.assert_array_equal(pdecast.open(tmp_path / "run.nc").coords["H"], U[0])


def test_static_fields_among_axes_of_one_length(opened):
    arrays = {"u": U[:7, :7], "t": T[:7], "x": X[:7], "y": Y, "H": U[0, :7], "f": np.cos(Y)}
    dataset = opened(arrays, time_axis=0)
    assert dataset.coords["H"].dims == ("x", "y")
    assert "f is left out, since several axes are as long as it" in dataset.assumed


@given(
    frames=st.slices(9),
    cell=st.integers(-12, 11) | st.slices(12) | st.lists(st.integers(0, 11), min_size=1),
)
def test_lazy_fields_index_like_arrays(tmp_path_factory, frames, cell):
    path = tmp_path_factory.mktemp("lazy") / "run.mat"
    save_v73(path, {"u": U.transpose(1, 2, 0), "t": T, "x": X, "y": Y})
    np.testing.assert_array_equal(pdecast.open(path)["u"][0, frames, cell], U[frames, cell])


def test_meshgrids_tell_equally_long_axes_apart(opened):
    x, y = np.linspace(0, 1, 7), np.linspace(0, 5, 7)
    mesh = dict(zip("XY", np.meshgrid(x, y), strict=True))
    dataset = opened({"T": U[:, :7], "time": T, **mesh})
    assert dataset["T"].dims[2:] == ("Y", "X")
    np.testing.assert_array_equal(dataset["Y"], y)


def test_coordinates_named_apart_from_their_dimensions(tmp_path):
    data = xr.Dataset(
        {
            "u": (("record", "level", "nx", "ny"), U[:, None]),
            "seconds": ("record", T, {"axis": "T"}),
            "x": ("nx", X),
            "y": (("nx", "ny"), np.broadcast_to(Y, (12, 7))),
        }
    )
    data.to_netcdf(tmp_path / "run.nc")
    dataset = pdecast.open(tmp_path / "run.nc")
    assert list(dataset) == ["u"]
    assert_is_u(dataset)


def test_hdf5_dimension_scales(tmp_path):
    save_hdf5(tmp_path / "run.h5", {"u": U[:, :9, 0], "grid/x": X[:9], "grid/t": T})
    with h5py.File(tmp_path / "run.h5", "a") as file:
        for axis, name in zip(file["u"].dims, ["grid/x", "grid/t"], strict=True):
            file[name].make_scale()
            axis.attach_scale(file[name])
    np.testing.assert_array_equal(pdecast.open(tmp_path / "run.h5")["u"][0], U[:, :9, 0].T)


@pytest.mark.parametrize(
    ("array", "timed"),
    [("step_{}/u", "step_{}"), ("u_{:03}", "u_{:03}"), ("run2/u/{}", "run2/u/{}")],
)
def test_hdf5_with_an_array_per_frame(tmp_path, array, timed):
    times = np.arange(12.0) / 4
    with h5py.File(tmp_path / "run.h5", "w") as file:
        file.update({"x": T, "y": Y})
        for frame, time in enumerate(times):
            file[array.format(frame)] = U[:, frame]
            file[timed.format(frame)].attrs["time"] = time
    dataset = pdecast.open(tmp_path / "run.h5")
    np.testing.assert_array_equal(dataset["time"], times)
    np.testing.assert_array_equal(dataset["u"][0], U.swapaxes(0, 1))


def test_trajectories_and_components(opened):
    stored = np.stack([np.stack([U, -U], axis=-1), np.stack([2 * U, 3 * U], axis=-1)])
    arrays = {"u": stored, "p": stored[..., 0], "t": T, "x": X, "y": Y, "nu": [0.1, 0.2]}
    with pytest.raises(PdecastError, match="--axes"):
        opened(arrays)
    dataset = opened(arrays, axes="trajectory,time,x,y,field")
    assert list(dataset) == ["u_0", "u_1", "p"]
    assert_is_u(dataset.isel(trajectory=[1]), "u_1", 3 * U)
    assert list(opened(arrays, axes="trajectory,time,x,y,field", fields="u_1")) == ["u_1"]


def test_a_leading_axis_counts_trajectories_and_says_so(opened):
    dataset = opened({"u": np.stack([U, 2 * U, 3 * U]), "t": T, "x": X, "y": Y, "nu": [3, 1, 2]})
    assert_is_u(dataset.isel(trajectory=[2]), expected=3 * U)
    assert dataset["nu"].values.tolist() == [3, 1, 2]
    assert "trajectories" in dataset.attrs["assumed"][0]


def test_a_bare_array_needs_its_time_axis_named(tmp_path):
    np.save(tmp_path / "run.npy", np.asfortranarray(U.transpose(1, 2, 0).astype(">f8")))
    with pytest.raises(PdecastError, match=r"ambiguous.*--time-axis"):
        pdecast.open(tmp_path / "run.npy")
    dataset = pdecast.open(tmp_path / "run.npy", time_axis=-1, dt=0.5, dx=[2, 3], periodic="y")
    np.testing.assert_array_equal(dataset["u"][0], U)
    assert [float(dataset[axis][1]) for axis in ("time", "x", "y")] == [0.5, 2, 3]
    assert [dataset[axis].boundary for axis in "xy"] == ["wall", "periodic"]


def test_a_square_array_needs_its_time_axis_named(opened):
    arrays = {"u": U[:, :9, 0], "t": T, "x": X[:9]}
    with pytest.raises(PdecastError, match=r"ambiguous.*--time-axis"):
        opened(arrays)
    dataset = opened(arrays, time_axis=1)
    np.testing.assert_array_equal(dataset["u"][0], U[:, :9, 0].T)
    np.testing.assert_array_equal(dataset["x"], X[:9])


def test_what_is_assumed_is_noted(opened):
    dataset = opened({"u": U[..., 0].T, "x": X, "dt": 0.25})
    assert float(dataset["time"][-1]) == 2
    assert [("taken as time" in n, "0.25" in n) for n in dataset.assumed] == [(1, 0), (0, 1)]


def test_coordinates_that_are_one_too_long_give_the_spacing(opened):
    dataset = opened({"u": U, "t": 0.1 * np.arange(10), "x": X, "y": np.append(Y, 3.5)})
    assert_is_u(dataset)
    assert len(dataset.assumed) == 2


def test_a_few_numbered_arrays_are_fields(tmp_path):
    save_hdf5(tmp_path / "run.h5", {"u1": U, "u2": -U, "t": T, "x": X, "y": Y})
    assert_is_u(pdecast.open(tmp_path / "run.h5"), "u2", -U)


def test_complex_netcdf(tmp_path):
    (LABELLED * 1j).to_netcdf(tmp_path / "run.nc", auto_complex=True)
    assert_is_u(pdecast.open(tmp_path / "run.nc"), expected=U * 1j)


def test_frames_stored_newest_first(opened):
    assert_is_u(opened({"u": U[::-1], "t": T[::-1], "x": X, "y": Y}))


def test_packed_integers_keep_a_small_spread(tmp_path):
    with netCDF4.Dataset(tmp_path / "run.nc", "w") as file:
        for name, size in {"time": 9, "x": 12}.items():
            file.createDimension(name, size)
        packed = file.createVariable("p", "i2", ("time", "x"), fill_value=-1)
        packed.set_auto_maskandscale(False)
        packed[:] = np.arange(-1, 107).reshape(9, 12)
        packed.scale_factor, packed.add_offset = np.float32(2**-20), np.float32(1e5)
    values = pdecast.open(tmp_path / "run.nc")["p"].values.ravel()
    np.testing.assert_array_equal((values - 1e5) * 2**20, [np.nan, *range(107)])


def test_pdecast_stores_keep_their_order_edges_and_parameters(tmp_path):
    grid = Grid((Axis("x", X, "periodic"), Axis("y", Y, "open")), 0.1, ("v", "u"), "flow")
    stored = make_trajectories(np.stack([-U, U], axis=1)[None], grid, {"nu": [0.3]})
    write_store(tmp_path / "flow.zarr", [stored])
    dataset = pdecast.open(tmp_path / "flow.zarr")
    assert_is_u(dataset)
    assert (list(dataset), dataset.y.boundary, dataset.nu.item()) == (["v", "u"], "open", 0.3)


@pytest.mark.parametrize("name", ["huge.h5", "huge.nc", "huge.zarr", "huge.npy"])
def test_only_the_context_of_a_huge_file_is_read(tmp_path, name):
    path, shape = tmp_path / name, (200_000, 256, 256)
    if name == "huge.h5":
        with h5py.File(path, "w") as file:
            file.create_dataset("u", shape, "f8", chunks=(1, 256, 256))
    elif name == "huge.nc":
        with netCDF4.Dataset(path, "w") as file:
            dims = [file.createDimension(*each) for each in zip("txy", shape, strict=True)]
            u = file.createVariable("u", "f8", dims, chunksizes=(1, 256, 256))
            for frame in range(-200, 0, 50):
                u[frame] = 0
    elif name == "huge.zarr":
        zarr.create_array(path, shape=shape, dtype="f8", chunks=(1, 256, 256))
    else:
        np.lib.format.open_memmap(path, "w+", "f8", shape)
    tracemalloc.start()
    dataset = pdecast.open(path, time_axis=0, periodic="all")
    result = pdecast.forecast(dataset, 1, frames=slice(-200, None, 50), method="linear")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result["time"].item() == 200_000
    assert peak < 50e6
    if name == "huge.npy":
        path.unlink()


@pytest.mark.parametrize("kept", [0, 0.3, 0.95])
@pytest.mark.parametrize("name", [*list(BARE)[:6], "v4.nc", "classic.nc", "run.npy"])
def test_a_truncated_file_is_refused(tmp_path, name, kept):
    path = tmp_path / name
    if name in BARE:
        BARE[name](path, {"t": T, "x": X, "y": Y, "u": U})
    else:
        NAMED.get(name, lambda data, path: np.save(path, U))(LABELLED, path)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(PdecastError, match=r"^[^\n]*truncated[^\n]*$"):
        pdecast.open(path, time_axis=0).load()


@pytest.mark.filterwarnings("ignore:The Pickle codec")
def test_nothing_is_unpickled(tmp_path, opened):
    np.save(tmp_path / "run.npy", {"u": U})
    zarr.create_array(
        tmp_path / "run.zarr", shape=(9, 12), dtype="f8", zarr_format=2, filters=[Pickle()]
    )
    for name in ("run.npy", "run.zarr"):
        with pytest.raises(PdecastError, match="pickled"):
            pdecast.open(tmp_path / name, time_axis=0)
    assert_is_u(opened({"u": U, "t": T, "x": X, "y": Y, "settings": {"nu": 1}}))


BENT = X[:, None] + np.sin(Y)
SCATTERED = np.random.default_rng(1).random((2, 12))


@pytest.mark.parametrize(
    ("arrays", "reading", "cause"),
    [
        ({"u": U, "t": T, "x": BENT, "y": BENT**2}, {}, "not a box"),
        ({"u": U[..., 0], "t": T, "x": SCATTERED[0], "y": SCATTERED[1]}, {}, "not a box"),
        ({"u": U, "v": U[:, 1:], "t": T, "x": X, "y": Y}, {}, "different grids.*--fields"),
        ({"u": U[..., 0] * 1j, "t": T, "k": np.arange(12)}, {}, "spectral coefficients"),
        ({"u": U[0, :, 0], "x": X}, {}, "too few frames"),
        ({"u": U[0], "x": X, "y": Y}, {}, "too few frames"),
        ({"u": U[..., :2], "t": T}, {}, "ambiguous.*--axes"),
        ({"u": U, "t": T}, {"fields": "w"}, "no field 'w'; choose from u"),
        ({"u": U, "t": T, "H": np.cos(X)}, {"fields": "H"}, "H has no time axis; add one of u"),
        ({"u": U, "t": T, "x": X, "y": Y, "H": U[0]}, {"fields": "H"}, "no time axis"),
        ({"u": U, "t": T, "x": X, "y": Y}, {"fields": "u,x"}, "no field 'x'"),
        ({"u": U, "t": T}, {"time_axis": 3}, "from 0 to 2"),
        ({"u": U, "t": T}, {"time_axis": "age"}, "age is no axis"),
        ({"u": U, "t": T}, {"axes": "time,x"}, "2 names"),
        ({"u": U, "t": T}, {"periodic": "z"}, "--periodic takes x, y"),
        ({"u": U, "t": T}, {"dx": "1,2,3"}, "--dx needs"),
        ({"u": U, "t": T}, {"dt": 0}, "positive"),
    ],
)
def test_refusals_name_their_cause(opened, arrays, reading, cause):
    with pytest.raises(PdecastError, match=cause):
        opened(arrays, **reading)


@pytest.mark.parametrize(
    "coords",
    [
        {"lon": (("j", "i"), BENT), "lat": (("j", "i"), BENT**2)},
        {"lon": ("j", SCATTERED[0]), "lat": ("j", SCATTERED[1])},
    ],
)
def test_netcdf_grids_that_are_no_box(tmp_path, coords):
    xr.Dataset({"u": (("time", "j", "i"), U)}, {"time": T, **coords}).to_netcdf(tmp_path / "a.nc")
    with pytest.raises(PdecastError, match="not a box"):
        pdecast.open(tmp_path / "a.nc")


@pytest.mark.parametrize("shape", [(20, 10**5, 10**5), (10**11, 64)])
def test_sizes_past_the_limit_are_refused_unread(tmp_path, shape):
    with h5py.File(tmp_path / "run.h5", "w") as file:
        file.create_dataset("u", shape, "f4", chunks=True)
    with pytest.raises(PdecastError, match="past the limit"):
        pdecast.forecast(pdecast.open(tmp_path / "run.h5", time_axis=0))
