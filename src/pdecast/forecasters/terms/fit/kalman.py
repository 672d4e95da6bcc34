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
from pdecast.forecasters.terms.solve.jacobian import blocks
from pdecast.forecasters.terms.solve.stepper import Stepper

type PerMode = Complex[np.ndarray, "field *mode"]


class KalmanFilter:
    def __init__(self, stepper: Stepper, data: NormalisedFrames, states: Series) -> None:
        """Follow `states`, which are those of the last frames."""
        self.data, disc = data, stepper.equation.discretisation
        self.discretisation, self._frames = disc, states[:, : disc.observed]
        # What is kept of each frame is most of the memory, and noise hides its last digits.
        self._precision = data.precision if data.noisy and data.is_large else np.float64
        self._noise = data.per_field(data.noise[disc.origins] ** 2)

        first = last = disc.to_modes(states[:1])[0]
        power, change = _power(first), np.zeros(first.shape)
        for state in states[1:]:
            before, last = last, disc.to_modes(state[None])[0]
            power, change = power + _power(last), change + _power(last - before)
        signal = _above(power, len(states), self._noise)
        change = _above(change, len(states) - 1, 2 * self._noise)[disc.origins]
        self._start = disc.to_cells(first[None] * (signal / (signal + self._noise)))
        self._gains = self._find_gains(_propagators(stepper), signal, change)

    def run(
        self, advance: Callable[[StateArray, Times], StateArray], batch: int
    ) -> tuple[Float[np.ndarray, "batch time field *space"], Series]:
        """Each later frame's prediction less that frame, and the first member's states."""
        disc, state = self.discretisation, np.repeat(self._start, batch, axis=0)
        residuals = np.empty((batch, *self._frames[1:].shape))
        estimates = np.empty((len(self._frames), *state.shape[1:]), self._precision)
        estimates[0] = state[0]
        for time, gains in enumerate(self._gains, -len(self._gains)):
            state = advance(state, np.full(batch, float(time)))
            residuals[:, time] = state[:, : disc.observed] - self._frames[time]
            missed = disc.to_modes(residuals[:, time])
            if gains.shape[1] == 1:
                excess = gains[:, 0] * missed
            else:
                excess = gains[:, 0] * missed[:, :1]
                for field in range(1, disc.observed):
                    excess += gains[:, field] * (missed[:, field] - excess[:, field])[:, None]
            state -= disc.to_cells(excess)
            estimates[time] = state[0]
        return residuals, estimates

    def _find_gains(
        self, propagators: list[Blocks], signal: PerMode, change: PerMode
    ) -> list[Blocks]:
        """For each frame, a column for each observed field, or a single one if none is coupled."""
        disc = self.discretisation
        seen = self.data.per_field(np.arange(len(signal)) < disc.observed)
        # With a hidden velocity, the equation's errors enter through that.
        added = self.data.settings.process_noise * change * np.where(seen & disc.hidden, 1e-4, 1)
        doubt = signal * self._noise / (signal + self._noise)
        history = []
        if propagators[0].shape[1] == 1:
            for _ in self._frames[1:]:
                doubt = _power(propagators[0][:, 0]) * (doubt + added) + 1e-4 * added
                gain = doubt / (doubt + self._noise)
                history.append(gain[:, None].astype(self._precision))
                doubt = gain * self._noise
            return history

        # A first velocity is a one-sided difference, with 6.5 times the variance of the noise.
        unknown = change + 6.5 * doubt**2 / self._noise
        covariance = _diagonal(np.where(seen, doubt, unknown))
        for _ in self._frames[1:]:
            before, covariance = covariance + _diagonal(added), _diagonal(1e-4 * added)
            for propagator in propagators:
                moved = compose(compose(propagator, before), propagator.conj().swapaxes(0, 1))
                covariance = covariance + moved / len(propagators)
            gains = []
            for field in range(disc.observed):
                total = np.abs(covariance[field, field]) + self._noise[field]
                gains.append(covariance[:, field] / total)
                covariance = covariance - gains[-1][:, None] * covariance[field]
            history.append(np.stack(gains, axis=1))
        return history


def _propagators(stepper: Stepper) -> list[Blocks]:
    """What a frame does to each mode.

    Where a wave's speed varies, short modes have no one phase, and a velocity inferred from a
    wrong phase grows without bound. So several speeds are averaged over.
    """
    disc, linear = stepper.equation.discretisation, [stepper.linear]
    if disc.hidden and np.abs(spread := blocks(disc, stepper.spread)).max() > 0.1:
        linear = [stepper.linear + share * spread for share in (-0.9, -0.4, 0.3, 0.9)]
    return [phi_functions(each)[1][0].copy() for each in linear]


def _power(modes: np.ndarray) -> PerMode:
    return (modes * modes.conj()).real


def _above(power: PerMode, count: int, noise: np.ndarray) -> PerMode:
    """Each mode's mean `power` beyond what noise could plausibly give, from its sum."""
    return np.maximum(power / count - noise * (1 + 3 / np.sqrt(count)), 1e-3 * noise)


def _diagonal(entries: PerMode) -> Blocks:
    return np.einsum("fg,f...->fg...", np.eye(len(entries)), entries)
