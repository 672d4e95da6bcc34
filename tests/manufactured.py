"""Frames from formulas, and solutions of linear equations that are exact in every Fourier mode."""

import numpy as np
from scipy import fft

from pdecast.forecasters.terms.model import Terms
from pdecast.scores import nrmse
from pdecast.trajectories.grid import Axis, Grid

X = np.linspace(0, 2 * np.pi, 64, endpoint=False)
K = np.arange(33)
FRAMES = np.arange(48)[:, None]
START = np.sin(X) + 0.6 * np.cos(2 * X + 1) + 0.5 * np.sin(3 * X + 2) + 0.3 * np.cos(5 * X)
BUMP = np.exp(3 * np.cos(X - 2) - 3)


def circle(interval, fields=("u",), **stored):
    return Grid((Axis("x", X, "periodic"),), interval, fields, **stored)


def linear(symbol, interval, source=0 * X, signal=((1, 0),), start=START):
    """u_t = L u + source × Σ a exp(r t), for each pair (a, r) of the `signal`."""
    t = interval * FRAMES
    modes = fft.rfft(start) * np.exp(symbol * t)
    for amplitude, rate in signal if source.any() else ():
        modes += (
            amplitude * fft.rfft(source) * (np.exp(rate * t) - np.exp(symbol * t)) / (rate - symbol)
        )
    return fft.irfft(modes)[:, None]


def carried(interval):
    """A wind v(x), and frames of u_t = −v u_x: the start moves at unit speed in ξ = ∫dx/v."""
    xi = X + 0.25 * np.sin(X) + 0.05 * np.cos(3 * X)
    wind, s = 1 / (1 + 0.25 * np.cos(X) - 0.15 * np.sin(3 * X)), xi - interval * FRAMES
    return wind, (np.sin(s) + 0.5 * np.cos(2 * s + 1) + 0.3 * np.sin(3 * s))[:, None]


def worst_error(frames, grid, context=None):
    """Over 32 steps from the first 16 frames, or from a noisy copy of them."""
    context = frames[:16] if context is None else context
    return nrmse(Terms().forecast(context[None], 32, grid).values, frames[None, 16:]).max()
