"""Small files in the layouts that PDEBench and the Well publish."""

import h5py
import numpy as np
import pytest

import pdecast
from pdecast.trajectories.contract import check_contract

X, Y, T = np.linspace(0, 1, 8), np.linspace(0, 2, 6), 0.05 * np.arange(7)


def noise(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


def written(path, arrays, attrs):
    with h5py.File(path, "w") as file:
        file.update(arrays)
        for place, values in attrs.items():
            (file[place] if place in file else file.create_group(place)).attrs.update(values)
    dataset = pdecast.open(path)
    check_contract(dataset)
    return dataset


def test_burgers_drops_the_extra_time(tmp_path):
    arrays = {"tensor": noise(3, 6, 8), "x-coordinate": X, "t-coordinate": T}
    dataset = written(tmp_path / "1D_Burgers_Sols_Nu0.01.hdf5", arrays, {"/": {"Nu": 0.01}})
    np.testing.assert_array_equal(dataset["u"], arrays["tensor"])
    np.testing.assert_array_equal(dataset["time"], T[:6])
    assert dataset["Nu"].values.tolist() == [0.01] * 3


def test_compressible_flow(tmp_path):
    fields = {
        name: i * noise(2, 6, 8, 6) for i, name in enumerate(["density", "pressure", "Vx", "Vy"])
    }
    arrays = fields | {"x-coordinate": X, "y-coordinate": Y, "t-coordinate": T}
    dataset = written(tmp_path / "2D_CFD_Rand_periodic_128.hdf5", arrays, {"/": {"M": 0.1}})
    for name, values in fields.items():
        np.testing.assert_array_equal(dataset[name], values)
    assert (dataset["Vx"].dims[2:], dataset["y"].boundary) == (("x", "y"), "periodic")


@pytest.mark.parametrize(
    ("parameter", "fields", "space", "boundary"),
    [("dam_radius", ["h"], ("x", "y"), "open"), ("Du", ["u", "v"], ("y", "x"), "wall")],
)
def test_a_group_per_trajectory(tmp_path, parameter, fields, space, boundary):
    grid = {"x": X, "y": Y, "t": T}
    data = noise(3, 7, *(len(grid[axis]) for axis in space), len(fields))
    arrays = {f"{i:04}/data": data[i] for i in range(3)}
    arrays |= {f"{i:04}/grid/{axis}": points for i in range(3) for axis, points in grid.items()}
    attrs = {f"{i:04}": {"config": f"sim:\n  {parameter}: {i}e-3\n  name: a"} for i in range(3)}
    dataset = written(tmp_path / "renamed.h5", arrays, attrs)
    np.testing.assert_array_equal(dataset.to_dataarray().transpose(..., "variable"), data)
    assert (list(dataset), dataset[fields[0]].dims[2:], dataset.x.boundary) == (
        fields,
        space,
        boundary,
    )
    assert dataset[parameter].values.tolist() == [0, 1e-3, 2e-3]


def test_incompressible_flow_ends_at_the_last_written_frame(tmp_path):
    arrays = {
        "velocity": noise(4, 7, 8, 8, 2),
        "particles": noise(4, 7, 8, 8, 1),
        "force": noise(4, 8, 8, 2),
        "t": np.tile(T, (4, 1)),
    }
    dataset = written(tmp_path / "ns.h5", arrays, {"/": {"config": "NU: 0.01", "latestIndex": 4}})
    assert list(dataset) == ["Vx", "Vy", "particles"]
    np.testing.assert_array_equal(dataset["Vy"], arrays["velocity"][:, :5, ..., 1])
    np.testing.assert_array_equal(dataset.coords["force_y"], arrays["force"][..., 1])
    assert (dataset["x"].values[0], dataset["NU"].values[3]) == (1 / 16, 0.01)


def test_the_well(tmp_path):
    arrays = {
        "dimensions/time": T,
        "dimensions/x": X,
        "dimensions/y": Y,
        "scalars/Reynolds": 1e4,
        "scalars/seed": [5, 6],
        "t0_fields/tracer": noise(2, 7, 8, 6),
        "t0_fields/forcing": noise(7, 8, 1),
        "t0_fields/depth": noise(2, 8, 6),
        "t1_fields/velocity": noise(2, 7, 8, 6, 2),
        "t1_fields/wind": noise(8, 6, 2),
        "t2_fields/stress": noise(2, 7, 8, 6, 2, 2),
    }
    attrs = {
        "/": {"dataset_name": "shear_flow", "n_trajectories": 2},
        "dimensions": {"spatial_dims": ["x", "y"]},
        "boundary_conditions/a": {"bc_type": "PERIODIC", "associated_dims": ["x"]},
        "boundary_conditions/b": {"bc_type": "wall", "associated_dims": "y"},
        "scalars": {"field_names": ["Reynolds", "seed"]},
        "t0_fields": {"field_names": ["tracer", "forcing", "depth"]},
        "t0_fields/forcing": {"sample_varying": False, "dim_varying": [True, False]},
        "t0_fields/depth": {"time_varying": False},
        "t1_fields": {"field_names": ["velocity", "wind"]},
        "t1_fields/wind": {"time_varying": False, "sample_varying": False},
        "t2_fields": {"field_names": ["stress"]},
    }
    dataset = written(tmp_path / "shear_flow_1e4.hdf5", arrays, attrs)
    assert list(dataset)[:5] == ["tracer", "forcing", "velocity_x", "velocity_y", "stress_x_x"]
    np.testing.assert_array_equal(dataset["stress_y_x"], arrays["t2_fields/stress"][..., 1, 0])
    np.testing.assert_array_equal(dataset["forcing"][1, ::2, :, 3], noise(7, 8, 1)[::2, :, 0])
    np.testing.assert_array_equal(dataset.coords["depth"], arrays["t0_fields/depth"])
    np.testing.assert_array_equal(dataset.coords["wind_y"][1], arrays["t1_fields/wind"][..., 1])
    assert [dataset[axis].boundary for axis in "xy"] == ["periodic", "wall"]
    assert (dataset.name, dataset.Reynolds[1], dataset.seed[1]) == ("shear_flow", 1e4, 6)
