"""A seasonal cycle, a trend and an anomaly that decays: the climatologist's forecast.

The cycle is the year or the day, if the frames have dates, or else their strongest period.
"""

import numpy as np
from jaxtyping import Float

from pdecast.forecasters.resolution import seconds_in
from pdecast.forecasters.statistical.base import Amplitudes, Statistical, Variants
from pdecast.trajectories.grid import Grid

type Columns = Float[np.ndarray, "time column"]

HARMONICS = (2, 1, 3, 6, 12)
"""With half as many as the period has frames, the cycle is the climatology."""


class Seasonal(Statistical):
    name = "seasonal"

    def variants(self, series: Amplitudes, steps: int, grid: Grid) -> Variants:
        times = np.arange(1.0 - len(series), steps + 1)
        periods = calendar_periods(len(series), grid) or {"strongest": _strongest_period(series)}
        for cycle, period in periods.items():
            for count in (each for each in HARMONICS if each == 1 or 2 * each <= period):
                columns = _cycle(times, period, count)
                yield (cycle, count, "level"), _continued(series, columns)
                if len(series) >= 3 * period:  # Over fewer cycles, a trend is mostly weather.
                    yield (cycle, count, "trend"), _continued(series, np.c_[columns, times])


def calendar_periods(frames: int, grid: Grid) -> dict[str, float]:
    """The year's and the day's, in frames, if the frames have dates and span one."""
    days = grid.interval * (seconds_in(grid.time_unit) or np.inf) / 86400
    periods = {"year": grid.days_in_year / days, "day": 1 / days}
    # Months are uneven, and a year has twelve all the same.
    periods = {name: round(n) if abs(n - round(n)) < 0.1 else n for name, n in periods.items()}
    return {name: period for name, period in periods.items() if 2 <= period <= frames}


def _strongest_period(series: Amplitudes) -> float:
    from scipy.optimize import minimize_scalar

    count, strong = len(series), series[:, :8] - series[:, :8].mean(axis=0)
    power = np.sum(np.abs(np.fft.rfft(strong, 4 * count, axis=0)) ** 2, axis=1)
    cycles = 1 + np.argmax(power[4:]) / 4

    def misfit(cycles: float) -> float:
        columns = _cycle(np.arange(count), count / cycles, 3 if count > 8 * cycles else 1)
        return float(np.linalg.norm(strong - columns @ np.linalg.lstsq(columns, strong)[0]))

    bounds = (max(1, cycles - 0.5), cycles + 0.5)
    return count / minimize_scalar(misfit, bounds=bounds, options={"xatol": 1e-8}).x


def _cycle(times: np.ndarray, period: float, harmonics: int) -> Columns:
    phases = 2 * np.pi / period * np.outer(times, np.arange(1, harmonics + 1))
    return np.column_stack([np.ones(len(times)), np.cos(phases), np.sin(phases)])


def _continued(series: Amplitudes, columns: Columns) -> Amplitudes:
    """The columns' fit, and what is left of the last frame, decaying as such anomalies have."""
    past, future = columns[: len(series)], columns[len(series) :]
    weights = np.linalg.lstsq(past, series, rcond=1e-8)[0]
    anomaly = series - past @ weights
    memory = np.clip(np.sum(anomaly[1:] * anomaly[:-1]) / (np.sum(anomaly**2) + 1e-300), 0, 1)
    return future @ weights + np.outer(memory ** np.arange(1, len(future) + 1), anomaly[-1])
