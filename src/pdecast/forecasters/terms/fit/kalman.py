"""Estimate the true state from noisy frames, or frames that hide a velocity.

An extended Kalman filter runs in each mode. The whole equation moves the estimate, and its
linear part moves the covariance.
"""

from collections.abc import Callable

import numpy as np
from jaxtyping import Complex, Float

from pdecast.forecasters.terms.discretisation.base import StateArray
from pdecast.forecasters.terms.frames import NormalisedFrames, Series
from pdecast.forecasters.terms.solve.integrators import Blocks, compose, phi_functions
from pdecast.forecasters.terms.solve.stepper import StartTimes, Stepper

type PerMode = Complex[np.ndarray, "field *mode"]


class KalmanFilter:
    def __init__(self, stepper: Stepper, data: NormalisedFrames, states: Series) -> None:
        """Follow `states`, which are those of the last frames."""
        self.data, disc = data, stepper.equation.discretisation
        self.discretisation, self._observed = disc, disc.to_modes(states)
        self._noise = data.per_field(data.noise[disc.origins] ** 2)

        signal = _above(self._observed, self._noise)
        self._start = self._observed[:1] * (signal / (signal + self._noise))
        self._gains = self._find_gains(stepper.linear, signal)

    def run(
        self, advance: Callable[[StateArray, StartTimes], StateArray], batch: int
    ) -> tuple[Float[np.ndarray, "batch time field *space"], Series]:
        """Each later frame as predicted from those before it, and the first member's states."""
        disc = self.discretisation
        state, predictions = np.repeat(disc.to_cells(self._start), batch, axis=0), []
        estimates = [state[0]]
        for time, gains in enumerate(self._gains, -len(self._gains)):
            state = advance(state, np.full(batch, float(time)))
            predictions.append(state[:, : disc.observed])
            modes = disc.to_modes(state)
            for field, gain in enumerate(gains):
                modes += gain * (self._observed[time, field] - modes[:, field])[:, None]
            state = disc.to_cells(modes)
            estimates.append(state[0])
        return np.stack(predictions, axis=1), np.stack(estimates)

    def _find_gains(self, linear: Blocks, signal: PerMode) -> list[list[PerMode]]:
        disc, propagator = self.discretisation, phi_functions(linear)[1][0]
        if propagator.shape[1] == 1:
            propagator = _diagonal(propagator[:, 0])

        seen = self.data.per_field(np.arange(len(signal)) < disc.observed)
        change = _above(np.diff(self._observed, axis=0), 2 * self._noise)[disc.origins]
        # With a hidden velocity, the equation's errors enter through that.
        added = self.data.settings.process_noise * change * np.where(seen & disc.hidden, 1e-4, 1)
        doubt = signal * self._noise / (signal + self._noise)
        covariance = _diagonal(np.where(seen, doubt, change)).astype(propagator.dtype)

        history = []
        for _ in self._observed[1:]:
            spread = compose(propagator, covariance + _diagonal(added))
            covariance = compose(spread, propagator.conj().swapaxes(0, 1))
            covariance += _diagonal(1e-4 * added)
            gains = []
            for field in range(disc.observed):
                total = np.abs(covariance[field, field]) + self._noise[field]
                gains.append(covariance[:, field] / total)
                covariance = covariance - gains[-1][:, None] * covariance[field]
            history.append(gains)
        return history


def _above(modes: np.ndarray, noise: np.ndarray) -> PerMode:
    """Each mode's power beyond what noise could plausibly give."""
    power = np.mean(np.abs(modes) ** 2, axis=0)
    return np.maximum(power - noise * (1 + 3 / np.sqrt(len(modes))), 1e-3 * noise)


def _diagonal(entries: PerMode) -> Blocks:
    return np.einsum("fg,f...->fg...", np.eye(len(entries)), entries)
