"""A rollout's metrics: its error, also by wavelength, and the drift of conserved totals."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from jaxtyping import Float
from scipy import fft

from pdecast.errors import PdecastError
from pdecast.scores import Epsilon, Frames, epsilon_of, nrmse, rms, vrmse
from pdecast.trajectories.grid import Grid

type Metric = Callable[[Frames, Frames, Grid], Float[np.ndarray, "batch lead"]]
"""Of the forecast, the truth and their grid."""

DIVERGED = 10.0
# In cycles per cell: waves longer than 16 cells, of 4 to 16 cells, and shorter.
BANDS = {"low": (0, 1 / 16), "mid": (1 / 16, 1 / 4), "high": (1 / 4, np.inf)}
# A true total that moves by less than this share of the field's size counts as conserved.
CONSERVED = 1e-5


def score_rollouts(
    forecast: Frames,
    truth: Frames,
    context: Frames,
    grid: Grid,
    own: Mapping[str, Metric] | None = None,
) -> dict[str, Float[np.ndarray, "batch lead"]]:
    """Once a rollout is non-finite or its NRMSE passes the limit, it scores the limit for good."""
    epsilon = epsilon_of(context, truth)
    error = nrmse(forecast, truth, epsilon)
    diverged = np.logical_or.accumulate(~(error <= DIVERGED), axis=1)
    added = {name: _own(name, each, forecast, truth, grid) for name, each in (own or {}).items()}
    # From there on the values count for nothing, and they could overflow.
    forecast = np.where(diverged.reshape(*error.shape, *[1] * (truth.ndim - 2)), truth, forecast)
    bands = band_errors(forecast, truth, grid.periodic, epsilon)
    scores = {"nrmse": error, "vrmse": vrmse(forecast, truth, epsilon)}
    scores |= {f"nrmse_{band}": each for band, each in bands.items()}
    # All are capped, or a rollout could improve one of them by diverging.
    scores = {
        name: np.where(diverged, DIVERGED, s.clip(max=DIVERGED)) for name, s in scores.items()
    }
    drifts = drift(forecast, truth, context)
    return scores | {
        "drift": np.where(diverged & ~np.isnan(drifts), DIVERGED, drifts),
        "diverged": diverged.astype(float),
        **{name: np.where(diverged, np.inf, each) for name, each in added.items()},
    }


def summed_nrmse(
    forecast: Frames, truth: Frames, scores: Mapping[str, Float[np.ndarray, "batch lead"]]
) -> Float[np.ndarray, "batch lead"]:
    """Over fields and with no ε, as in APEBench. `scores` say where a rollout has diverged."""
    error = nrmse(forecast, truth, np.full((1, 1, 1), np.finfo(float).tiny))
    return truth.shape[2] * np.where(scores["diverged"], DIVERGED, error.clip(max=DIVERGED))


def band_errors(
    forecast: Frames, truth: Frames, periodic: Sequence[bool], epsilon: Epsilon | None = None
) -> dict[str, Float[np.ndarray, "batch time"]]:
    """NRMSE of the part of the error in each band. A field's three add up, in squares, to its own.

    Bounded axes are expanded in cosines, since a Fourier series would see a jump at their ends.
    """
    space = tuple(range(3, truth.ndim))
    modes = np.where(np.isnan(truth), 0, forecast - truth.astype(float))
    cycles = []
    for axis, wraps in zip(space, periodic, strict=True):
        cells = truth.shape[axis]
        modes = (fft.fft if wraps else fft.dct)(modes, axis=axis, norm="ortho")
        cycles.append(fft.fftfreq(cells) if wraps else np.arange(cells) / (2 * cells))
    wavenumber = np.sqrt(sum(each**2 for each in np.meshgrid(*cycles, indexing="ij")))
    power = np.abs(modes) ** 2 / (~np.isnan(truth)).sum(space, keepdims=True)
    size = rms(truth) + (epsilon_of(truth) if epsilon is None else epsilon)
    return {
        band: (np.sqrt(power[..., (low <= wavenumber) & (wavenumber < high)].sum(-1)) / size).mean(
            2
        )
        for band, (low, high) in BANDS.items()
    }


def drift(forecast: Frames, truth: Frames, context: Frames) -> Float[np.ndarray, "batch time"]:
    """The error in the mean over space, relative to the field's size, for conserved fields.

    The truth says which those are, over the context and the rollout. With none, the drift is NaN.
    """
    space, size = tuple(range(3, truth.ndim)), rms(truth) + epsilon_of(context, truth)
    means = [np.nanmean(each, space, dtype=float) for each in (context, truth)]
    spread = np.ptp(np.concatenate(means, axis=1), axis=1, keepdims=True)
    conserved = spread <= CONSERVED * size.max(axis=1, keepdims=True)
    error = np.abs(np.mean(forecast, space, dtype=float, where=~np.isnan(truth)) - means[1]) / size
    with np.errstate(invalid="ignore"):
        return np.where(conserved, error, 0).sum(2) / conserved.sum(2)


def _own(name: str, metric: Metric, forecast: Frames, truth: Frames, grid: Grid) -> np.ndarray:
    with np.errstate(all="ignore"):
        values = np.asarray(metric(forecast.copy(), truth.copy(), grid), float)
    if values.shape != truth.shape[:2]:
        raise PdecastError(
            f"{name} gives shape {values.shape}, not (batch, lead) = {truth.shape[:2]}"
        )
    return values
