"""Estimate the true state from noisy frames, or frames that hide a velocity.

A Kalman filter runs in each mode. The whole equation moves the estimate, and its linear part
moves the uncertainty.
"""

import numpy as np
from jaxtyping import Complex, Float

from pdecast.forecasters.terms.equation import Blocks
from pdecast.forecasters.terms.exponential import compose, phi_functions
from pdecast.forecasters.terms.integrator import Integrator
from pdecast.forecasters.terms.record import Series

MODEL_ERROR = 1e-3
"""The variance that the equation is taken to add per frame, as a share of the change's."""


class Tracker:
    def __init__(self, integrator: Integrator, states: Series, first: int) -> None:
        """Follow `states`, which are the record's from frame `first` on."""
        self.integrator, self.first = integrator, first
        space = self.space = integrator.space
        self._observed = space.to_modes(states)
        self._noise = space.record.per_field(space.record.noise[space.origins] ** 2)

        signal = _above(self._observed, self._noise)
        self._start = self._observed[:1] * (signal / (signal + self._noise))
        self._gains = self._find_gains(signal)

    def run(
        self, substeps: int, nudges: Float[np.ndarray, "batch entry"] | None = None
    ) -> tuple[Float[np.ndarray, "batch time field *space"], Series]:
        """Each later frame as predicted from those before it, and the first member's states."""
        space, batch = self.space, 1 if nudges is None else len(nudges)
        state, predictions = np.repeat(space.to_cells(self._start), batch, axis=0), []
        estimates = [state[0]]
        for index, gains in enumerate(self._gains):
            now = np.full(batch, float(self.first + index))
            state = self.integrator.advance(state, now, substeps, nudges)
            predictions.append(state[:, : space.observed])
            modes = space.to_modes(state)
            for field, gain in enumerate(gains):
                modes += gain * (self._observed[index + 1, field] - modes[:, field])[:, None]
            state = space.to_cells(modes)
            estimates.append(state[0])
        return np.stack(predictions, axis=1), np.stack(estimates)

    def _find_gains(self, signal: np.ndarray) -> list[list[Complex[np.ndarray, "field *mode"]]]:
        space = self.space
        propagator = phi_functions(self.integrator.linear)[1][0]
        if propagator.shape[1] == 1:
            propagator = _diagonal(propagator[:, 0])

        seen = space.record.per_field(np.arange(len(signal)) < space.observed)
        change = _above(np.diff(self._observed, axis=0), 2 * self._noise)[space.origins]
        # With a hidden velocity, the equation's errors enter through that.
        added = MODEL_ERROR * change * np.where(seen & space.hidden, 1e-4, 1)
        doubt = signal * self._noise / (signal + self._noise)
        covariance = _diagonal(np.where(seen, doubt, change)).astype(propagator.dtype)

        history = []
        for _ in self._observed[1:]:
            spread = compose(propagator, covariance + _diagonal(added))
            covariance = compose(spread, propagator.conj().swapaxes(0, 1))
            covariance += _diagonal(1e-4 * added)
            gains = []
            for field in range(space.observed):
                total = np.abs(covariance[field, field]) + self._noise[field]
                gains.append(covariance[:, field] / total)
                covariance = covariance - gains[-1][:, None] * covariance[field]
            history.append(gains)
        return history


def _above(modes: np.ndarray, noise: np.ndarray) -> Float[np.ndarray, "field *mode"]:
    """Each mode's power beyond what noise could plausibly give."""
    power = np.mean(np.abs(modes) ** 2, axis=0)
    return np.maximum(power - noise * (1 + 3 / np.sqrt(len(modes))), 1e-3 * noise)


def _diagonal(entries: Complex[np.ndarray, "field *mode"]) -> Blocks:
    return np.einsum("fg,f...->fg...", np.eye(len(entries)), entries)
