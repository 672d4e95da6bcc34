"""The benchmark's windows, as `development.yaml` and `held-out.yaml` list them."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal
from zlib import crc32

import numpy as np
import xarray as xr
from ruamel.yaml import YAML

from pdecast.api.opening import context_of
from pdecast.api.preprocess.later import later_frames
from pdecast.api.preprocess.layout import Packed
from pdecast.experiments.calibration.records import Record
from pdecast.experiments.calibration.simulations import Simulation
from pdecast.experiments.equations.solvers import CONTEXT, STEPS
from pdecast.trajectories.grid import Grid
from pdecast.validation import validate

type WindowSet = Literal["held-out", "development"]


@dataclass(frozen=True)
class Window:
    name: str
    kind: str
    source: Simulation | Record
    context: int = CONTEXT
    noise: float = 0.0
    """Its deviation, as a share of each field's. It is in the later frames too, as in a file."""
    single: bool = False
    """Whether the file is in single precision."""
    periodic: tuple[str, ...] = ()
    """What the user states. Otherwise it is detected."""

    def dataset(self) -> xr.Dataset:
        data = self.source.dataset(self.context)
        if self.noise:
            random = np.random.default_rng(crc32(self.name.encode()))
            spread = self.noise * data.isel(time=slice(self.context)).std()
            data = data + spread * data.map(lambda u: u.copy(data=random.normal(size=u.shape)))
        return data.astype(np.float32) if self.single else data

    def load(self) -> tuple[Packed, Packed, Grid]:
        """The context, the true frames after it, and the grid, as from a user's file."""
        frames = slice(self.context)
        context = context_of(self.dataset(), STEPS, frames=frames, periodic=self.periodic)
        return context.frames, later_frames(context, STEPS), context.grid


@cache
def windows(which: WindowSet) -> dict[str, Window]:
    found = {}
    for kind, entries in YAML(typ="safe").load(Path(__file__).with_name(f"{which}.yaml")).items():
        for name, entry in entries.items():
            own = {key: entry.pop(key) for key in entry.keys() & Window.__annotations__}
            source = validate(Record if "record" in entry else Simulation, entry)
            found[name] = Window(name, kind, source, **own)
    return found


def load(name: str, which: WindowSet = "development") -> tuple[Packed, Packed, Grid]:
    return windows(which)[name].load()
