"""Output that Dedalus and PyClaw write themselves.

They run in a process of their own: importing either takes over the logging and writes files.
"""

import shutil
import subprocess
import sys

import numpy as np
import pytest

import pdecast
from pdecast import PdecastError

DEDALUS = """
import dedalus.public as d3, numpy as np

coords = d3.CartesianCoordinates("x", "z")
dist = d3.Distributor(coords, dtype=float)
bases = d3.RealFourier(coords["x"], 16, (0, 2 * np.pi)), d3.ChebyshevT(coords["z"], 12, (0, 1))
x, z = dist.local_grids(*bases)
b, flow = dist.Field(name="b", bases=bases), dist.VectorField(coords, name="flow", bases=bases)
b["g"], flow["g"][0], flow["g"][1] = np.sin(x) * z, z**2, np.cos(x)
problem = d3.IVP([b], namespace=locals())
problem.add_equation("dt(b) + b = 0")
solver = problem.build_solver(d3.RK443)

def handler(name, **options):
    return solver.evaluator.add_file_handler(name, sim_dt=0.05, **options)

snapshots = handler("snapshots", max_writes=2)
snapshots.add_tasks([b, flow])
snapshots.add_task(d3.Integrate(b, "x"), name="profile")
handler("virtual", parallel="virtual", max_writes=50).add_task(b)
handler("spectral").add_task(b, layout="c")
for _ in range(170):
    solver.step(0.007)
"""

PYCLAW = """
import numpy as np
from clawpack import pyclaw, riemann

solver = pyclaw.ClawSolver2D(riemann.acoustics_2D)
solver.all_bcs = pyclaw.BC.periodic
solver.aux_bc_lower = solver.aux_bc_upper = [pyclaw.BC.periodic] * 2
domain = pyclaw.Domain([0, -1], [1, 1], [12, 8])
state = pyclaw.State(domain, 3, 2)
state.problem_data.update(rho=1.0, bulk=1.0, zz=1.0, cc=1.0)
x, y = state.grid.p_centers
state.q[:] = np.sin(2 * np.pi * x) + y, 0 * x, x * y
claw = pyclaw.Controller()
claw.solution, claw.solver = pyclaw.Solution(state, domain), solver
claw.tfinal, claw.num_output_times, claw.keep_copy, claw.output_format = 0.5, 5, True, None
claw.run()
for number, frame in enumerate(claw.frames):
    for kind in ("ascii", "hdf5"):
        frame.state.aux[:] = x + 2 * y, number * x
        frame.write(number, kind, file_format=kind, write_aux=number == 0)
        frame.write(number, f"{kind}_always", file_format=kind, write_aux=True)
np.save("truth.npy", [frame.q for frame in claw.frames])
"""


def run(script, folder):
    subprocess.run([sys.executable, "-c", script], cwd=folder, check=True, capture_output=True)
    return folder


@pytest.fixture(scope="module")
def dedalus(tmp_path_factory):
    return run(DEDALUS, tmp_path_factory.mktemp("dedalus"))


@pytest.fixture(scope="module")
def pyclaw(tmp_path_factory):
    return run(PYCLAW, tmp_path_factory.mktemp("pyclaw"))


def decayed(dataset):
    return np.exp(-dataset["time"]) * np.sin(dataset["x"]) * dataset["z"]


def test_dedalus_sets_are_joined_in_order_with_components_and_grids(dedalus):
    dataset = pdecast.open(dedalus / "snapshots").isel(trajectory=0)
    assert list(dataset) == ["b", "flow_x", "flow_z"]
    assert dataset.sizes["time"] > 20
    assert (np.diff(dataset["time"]) > 0).all()
    assert abs(dataset["b"] - decayed(dataset)).max() < 1e-7
    assert abs(dataset["flow_z"] - np.cos(dataset["x"])).max() < 1e-12
    assert [dataset[axis].boundary for axis in "xz"] == ["periodic", "wall"]
    assert pdecast.open(dedalus / "snapshots/snapshots_s3.h5").sizes["time"] == 2


def test_dedalus_uneven_times_and_chebyshev_points_are_forecast(dedalus):
    result = pdecast.forecast(pdecast.open(dedalus / "snapshots", fields="b"), steps=8)
    assert abs(result["b"] - decayed(result)).max() < 1e-5


def test_dedalus_per_rank_parts_must_be_there(dedalus, tmp_path):
    dataset = pdecast.open(dedalus / "virtual")
    assert abs(dataset["b"] - decayed(dataset)).max() < 1e-7
    with pytest.raises(PdecastError, match=r"per-rank parts .* are missing"):
        pdecast.open(shutil.copy(dedalus / "virtual/virtual_s1.h5", tmp_path))


def test_dedalus_coefficients_are_refused(dedalus):
    with pytest.raises(PdecastError, match="spectral coefficients"):
        pdecast.open(dedalus / "spectral")


@pytest.mark.parametrize("place", ["ascii", "hdf5", "ascii/fort.q0002", "hdf5/claw0000.hdf"])
def test_pyclaw_frames_match_the_solver(pyclaw, place):
    dataset = pdecast.open(pyclaw / place).isel(trajectory=0)
    values = dataset.to_dataarray().transpose("time", "variable", "x", "y")
    np.testing.assert_allclose(values, np.load(pyclaw / "truth.npy"), atol=1e-8)
    np.testing.assert_allclose(dataset["time"], np.linspace(0, 0.5, 6))
    np.testing.assert_allclose(dataset["y"], np.linspace(-0.875, 0.875, 8))


@pytest.mark.parametrize("kind", ["ascii", "hdf5"])
def test_pyclaw_aux_arrays_are_static_unless_they_are_seen_to_change(pyclaw, kind):
    once, always = (pdecast.open(pyclaw / place) for place in (kind, f"{kind}_always"))
    for dataset in (once, always):
        np.testing.assert_allclose(dataset.coords["aux0"], dataset.x + 2 * dataset.y, atol=1e-8)
    assert ("aux1" in once, "aux1" in always) == (True, False)
    assert always.assumed == ["aux1 is left out, since it changes in time"]


@pytest.mark.parametrize("lost", [8, 500])
def test_a_truncated_pyclaw_frame_matters_only_when_it_is_read(pyclaw, tmp_path, lost):
    last = shutil.copytree(pyclaw / "ascii", tmp_path / "ascii") / "fort.q0005"
    last.write_bytes(last.read_bytes()[:-lost])
    dataset = pdecast.open(last.parent)
    assert np.isfinite(dataset["q0"][0, :5]).all()
    with pytest.raises(PdecastError, match=r"fort\.q0005.*truncated"):
        dataset.load()
