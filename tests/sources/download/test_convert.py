import subprocess
import sys

import h5py
import numpy as np
import pytest

import mirror
from builders import noise, unit_grid
from pdecast.errors import PdecastError
from pdecast.sources.download.convert import file_streams
from pdecast.trajectories.contract import grid_of
from pdecast.trajectories.splits import with_published_split
from pdecast.trajectories.store import open_store, write_streams


def converted(path, shape, trajectories=None):
    write_streams(path.with_suffix(".zarr"), file_streams(path, shape, trajectories))
    return open_store(path.with_suffix(".zarr"))


@pytest.mark.parametrize(
    ("write", "name", "boundary", "interval", "parameter"),
    [
        (mirror.write_burgers, "1D_Burgers_Sols_Nu0.01.hdf5", "periodic", 0.01, ("Nu", 0.01)),
        (mirror.write_shallow_water, "2D_rdb_NA_NA.h5", "open", 0.01, ("dam_radius", 0.31)),
        (mirror.write_diffusion_reaction, "2D_diff-react_NA_NA.h5", "wall", 0.01, ("Du", 1e-3)),
        (mirror.write_incompressible, "ns_incom_inhom_2d_512-0.h5", "wall", 0.005, ("NU", 0.01)),
        (
            mirror.write_compressible,
            "2D_CFD_Rand_periodic_128_Train.hdf5",
            "periodic",
            0.05,
            ("eta", 0.01),
        ),
    ],
)
def test_each_layout_becomes_block_means_over_x_then_y(
    tmp_path, write, name, boundary, interval, parameter
):
    fields = write(tmp_path / name)
    line = next(iter(fields.values())).ndim == 3
    data = converted(tmp_path / name, (8,) if line else (4, 8))
    grid = grid_of(data)
    assert grid.fields == tuple(fields)
    assert [(a.name, a.boundary) for a in grid.axes] == [
        (a, boundary) for a in ("x" if line else "xy")
    ]
    assert (data.sizes["time"], grid.interval) == (mirror.FRAMES, pytest.approx(interval))
    assert data[parameter[0]].values[1] == pytest.approx(parameter[1])
    for field, fine in fields.items():
        np.testing.assert_allclose(data[field], (fine[:, :, ::2] + fine[:, :, 1::2]) / 2, atol=1e-6)


def test_an_old_burgers_file_keeps_its_wider_domain_and_a_subset_is_its_first_runs(tmp_path):
    fields = mirror.write_burgers(tmp_path / "old.hdf5", domain=(-1, 1))
    data = converted(tmp_path / "old.hdf5", (16,), trajectories=3)
    assert grid_of(data).axes[0].spacing == pytest.approx(2 / 16)
    np.testing.assert_array_equal(data["u"], fields["u"][:3])


def test_a_file_with_a_failed_run_is_refused(tmp_path):
    mirror.write_burgers(tmp_path / "b.hdf5")
    with h5py.File(tmp_path / "b.hdf5", "r+") as file:
        file["tensor"][7, 3, 2] = np.nan
    with pytest.raises(PdecastError, match="not all finite"):
        converted(tmp_path / "b.hdf5", (8,))
    assert not (tmp_path / "b.zarr").exists()


def test_the_papers_split_each_file_but_deal_out_whole_incompressible_files():
    files = [noise(10, 2, unit_grid((4,)))] * 10
    labels = {
        family: [
            each["published_split"].values.tolist() for each in with_published_split(files, family)
        ]
        for family in ("burgers", "incompressible_ns")
    }
    assert labels["burgers"] == [[0] * 8 + [1, 2]] * 10
    assert labels["incompressible_ns"] == [[0] * 10] * 8 + [[1] * 10, [2] * 10]


def test_a_full_size_trajectory_of_3_gb_is_converted_in_under_2_gb(tmp_path):
    # Chunks that were never written take no disk and read as the fill value.
    with h5py.File(tmp_path / "ns.h5", "w") as file:
        for name, components in (("velocity", 2), ("particles", 1)):
            shape = (1, 1000, 512, 512, components)
            file.create_dataset(name, shape, "f4", chunks=(1, 1, *shape[2:]), fillvalue=1)
        file["t"] = np.arange(1000, dtype="f4")[None] / 200
    program = """
import pathlib
from pdecast.sources.download.convert import file_streams
from pdecast.trajectories.store import write_streams
streams = file_streams(pathlib.Path("ns.h5"), (512, 512), None)
write_streams(pathlib.Path("ns.zarr"), streams)
# Not ru_maxrss, which starts at the peak of the process that this one was forked from.
print(pathlib.Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])
"""
    kilobytes = int(subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path))
    assert kilobytes < 2e6
    assert (open_store(tmp_path / "ns.zarr")["Vy"][0, -1] == 1).all()
