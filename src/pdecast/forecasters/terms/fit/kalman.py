"""Estimate the true state from noisy frames, or frames that hide a velocity.

An extended Kalman filter runs in each mode. The whole equation moves the estimate, and its
linear part moves the covariance.
"""

from collections.abc import Callable

import numpy as np
from jaxtyping import Complex, Float

from pdecast.forecasters.terms.discretisation.base import StateArray, Times
from pdecast.forecasters.terms.frames import NormalisedFrames, Series
from pdecast.forecasters.terms.solve.integrators import Blocks, compose, phi_functions
from pdecast.forecasters.terms.solve.stepper import Stepper

type PerMode = Complex[np.ndarray, "field *mode"]


class KalmanFilter:
    def __init__(self, stepper: Stepper, data: NormalisedFrames, states: Series) -> None:
        """Follow `states`, which are those of the last frames."""
        self.data, disc = data, stepper.equation.discretisation
        self.discretisation, self._observed = disc, disc.to_modes(states)
        self._noise = data.per_field(data.noise[disc.origins] ** 2)

        signal = _above(self._observed, self._noise)
        self._start = self._observed[:1] * (signal / (signal + self._noise))
        self._gains = self._find_gains(_propagators(stepper), signal)

    def run(
        self, advance: Callable[[StateArray, Times], StateArray], batch: int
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

    def _find_gains(self, propagators: list[Blocks], signal: PerMode) -> list[list[PerMode]]:
        disc = self.discretisation
        seen = self.data.per_field(np.arange(len(signal)) < disc.observed)
        change = _above(np.diff(self._observed, axis=0), 2 * self._noise)[disc.origins]
        # With a hidden velocity, the equation's errors enter through that.
        added = self.data.settings.process_noise * change * np.where(seen & disc.hidden, 1e-4, 1)
        doubt = signal * self._noise / (signal + self._noise)
        # A first velocity is a one-sided difference, with 6.5 times the variance of the noise.
        unknown = change + 6.5 * doubt**2 / self._noise
        covariance = _diagonal(np.where(seen, doubt, unknown)).astype(propagators[0].dtype)

        history = []
        for _ in self._observed[1:]:
            before, covariance = covariance + _diagonal(added), _diagonal(1e-4 * added)
            for propagator in propagators:
                moved = compose(compose(propagator, before), propagator.conj().swapaxes(0, 1))
                covariance = covariance + moved / len(propagators)
            gains = []
            for field in range(disc.observed):
                total = np.abs(covariance[field, field]) + self._noise[field]
                gains.append(covariance[:, field] / total)
                covariance = covariance - gains[-1][:, None] * covariance[field]
            history.append(gains)
        return history


def _propagators(stepper: Stepper) -> list[Blocks]:
    """What a frame does to each mode.

    Where a wave's speed varies, short modes have no one phase, and a velocity inferred from a
    wrong phase grows without bound. So several speeds are averaged over.
    """
    linear = [stepper.linear]
    if stepper.equation.discretisation.hidden and np.abs(stepper.spread).max() > 0.1:
        linear = [stepper.linear + share * stepper.spread for share in (-0.9, -0.4, 0.3, 0.9)]
    propagators = [phi_functions(each)[1][0] for each in linear]
    return [_diagonal(each[:, 0]) if each.shape[1] == 1 else each for each in propagators]


def _above(modes: np.ndarray, noise: np.ndarray) -> PerMode:
    """Each mode's power beyond what noise could plausibly give."""
    power = np.mean(np.abs(modes) ** 2, axis=0)
    return np.maximum(power - noise * (1 + 3 / np.sqrt(len(modes))), 1e-3 * noise)


def _diagonal(entries: PerMode) -> Blocks:
    return np.einsum("fg,f...->fg...", np.eye(len(entries)), entries)
