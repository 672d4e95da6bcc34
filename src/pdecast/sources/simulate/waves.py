"""Advection and diffusion, solved exactly.

    u_t + c u_x = ν u_xx,  periodic on (0, 1)

Each run draws its own c, of either sign, and its own ν. No single operator forecasts them all,
so a model has to read both from the context.
"""

from dataclasses import dataclass
from itertools import count

import numpy as np

from pdecast.errors import PdecastError
from pdecast.settings import Count, NonNegative, Positive
from pdecast.sources.simulate.base import Equation, Run
from pdecast.trajectories.grid import Grid


@dataclass(frozen=True, kw_only=True)
class Waves(Equation):
    fields = ("u",)
    domain = ((0.0, 1.0),)
    sampling = "spectral"

    max_speed: Positive = 1.0
    max_diffusivity: NonNegative = 1.5e-3
    modes: Count = 7
    """A start has Gaussian amplitudes in this many of the longest waves."""

    def run(self, index: int, seed: int, grid: Grid) -> Run:
        if grid.shape[0] <= 2 * self.modes:
            raise PdecastError(f"{self.modes} modes need more than {2 * self.modes} cells")
        rng = np.random.default_rng([seed, index])
        speed = self.max_speed * rng.uniform(-1, 1)
        diffusivity = self.max_diffusivity * rng.uniform()
        amplitudes = rng.normal(size=(self.modes, 2)) @ [1, 1j] / np.sqrt(self.modes)
        wavenumbers = 2 * np.pi * np.arange(1, self.modes + 1)
        rates = -1j * speed * wavenumbers - diffusivity * wavenumbers**2
        waves = amplitudes * np.exp(1j * grid.axes[0].points[:, None] * wavenumbers)
        frames = ((waves @ np.exp(rates * n * grid.interval)).real[None] for n in count())
        return Run(frames, {"speed": speed, "diffusivity": diffusivity})
