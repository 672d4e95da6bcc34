"""Small grids, data sets and models for tests."""

import numpy as np
import torch

from pdecast.forecasters.icnpde.model import Icnpde
from pdecast.forecasters.icnpde.settings import (
    HypernetworkSettings,
    IcnpdeSettings,
    OperatorSettings,
)
from pdecast.forecasters.trainable import Signature
from pdecast.trajectories.contract import make_trajectories
from pdecast.trajectories.grid import Axis, Grid
from pdecast.trajectories.store import write_streams
from pdecast.trajectories.streams import streams_of


def unit_grid(shape, fields=("u",), periodic=True, name="set"):
    wraps = [periodic] * len(shape) if isinstance(periodic, bool) else periodic
    axes = tuple(
        Axis(axis, (np.arange(cells) + 0.5) / cells, "periodic" if wrap else "wall")
        for axis, cells, wrap in zip("xyz", shape, wraps, strict=False)
    )
    return Grid(axes, 0.1, tuple(fields), name)


def write_store(path, parts):
    write_streams(path, (stream for part in parts for stream in streams_of(part)))


def distinct(trajectories):
    """The labels that a store gives trajectories that all differ."""
    return {"start_id": range(trajectories), "content_id": range(trajectories)}


def noise(trajectories, frames, grid, seed=0):
    shape = (trajectories, frames, len(grid.fields), *grid.shape)
    values = np.random.default_rng(seed).normal(size=shape).astype(np.float32)
    return make_trajectories(values, grid, distinct(trajectories))


def travelling_waves(trajectories=10, frames=12, cells=16, name="waves"):
    """Sine waves that all move half a cell per frame."""
    grid = unit_grid((cells,), name=name)
    phase = np.random.default_rng(0).uniform(size=(trajectories, 1, 1, 1))
    shift = 0.5 * np.arange(frames)[:, None, None] / cells
    values = np.sin(2 * np.pi * (grid.axes[0].points - shift + phase)).astype(np.float32)
    return make_trajectories(values, grid, distinct(trajectories))


def tiny_settings(**changes):
    return IcnpdeSettings(
        **{
            "operator": OperatorSettings(width=8, groups=2, stencil=3),
            "hypernetwork": HypernetworkSettings(
                width=8, blocks=1, heads=2, head_width=8, patch_kernels=(2, 2)
            ),
            "substeps": 1,
            **changes,
        }
    )


def tiny_model(*grids, context=4, **changes):
    torch.manual_seed(0)
    return Icnpde(tiny_settings(**changes), [Signature.of(grid) for grid in grids], context)
