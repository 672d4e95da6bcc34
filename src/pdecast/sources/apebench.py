"""The test sets of APEBench (Koehler et al., 2024), made by its own package."""

from dataclasses import dataclass

import numpy as np
import xarray as xr

from pdecast.imports import optional
from pdecast.trajectories.contract import make_trajectories
from pdecast.trajectories.grid import Axis, Grid

TEST_SEED = 773


@dataclass(frozen=True)
class Scenario:
    key: str
    """Its name in APEBench."""
    shape: tuple[int, ...]
    fields: tuple[str, ...] = ("u",)


LINE, SQUARE, CUBE = (160,), (160, 160), (32, 32, 32)
SCENARIOS = {
    "ape_1d_dispersion": Scenario("diff_disp", LINE),
    "ape_2d_anisotropic": Scenario("phy_aniso_diff", SQUARE),
    "ape_3d_advection": Scenario("phy_unbal_adv", CUBE),
    "ape_1d_kdv": Scenario("diff_kdv", LINE),
    "ape_1d_ks": Scenario("diff_ks", LINE),
    "ape_2d_kolmogorov": Scenario("phy_kolm_flow", SQUARE, ("vorticity",)),
    "ape_2d_gray_scott": Scenario("phy_gs_type", SQUARE, ("u", "v")),
    "ape_3d_gray_scott": Scenario("phy_gs_type", CUBE, ("u", "v")),
    "ape_3d_swift_hohenberg": Scenario("phy_sh", CUBE),
    "ape_1d_burgers": Scenario("diff_burgers", LINE),
    "ape_2d_burgers": Scenario("diff_burgers", SQUARE, ("u", "v")),
    "ape_3d_burgers": Scenario("diff_burgers", CUBE, ("u", "v", "w")),
    "ape_2d_ks_coarse": Scenario("diff_ks", (32, 32)),
    "ape_2d_ks": Scenario("diff_ks", SQUARE),
    "ape_3d_ks": Scenario("diff_ks", CUBE),
}


def generate(name: str, trajectories: int, frames: int, seed: int) -> xr.Dataset:
    """The first so many trajectories that follow from the seed."""
    scenario = SCENARIOS[name]
    theirs = optional("apebench").scenarios.scenario_dict[scenario.key](
        num_spatial_dims=len(scenario.shape),
        num_points=scenario.shape[0],
        num_test_samples=trajectories,
        test_temporal_horizon=frames - 1,
        test_seed=seed,
    )
    stepper = theirs.get_ref_stepper()
    points = stepper.domain_extent * np.arange(stepper.num_points) / stepper.num_points
    axes = tuple(Axis(axis, points, "periodic") for axis in "xyz"[: len(scenario.shape)])
    grid = Grid(axes, stepper.dt, scenario.fields, name)
    # JAX has changed its random stream since the benchmark was published.
    with optional("jax").threefry_partitionable(False):
        return make_trajectories(np.asarray(theirs.get_test_data()), grid)
