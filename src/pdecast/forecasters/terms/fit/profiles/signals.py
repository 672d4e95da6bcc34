"""A source's signal in time, continued as a sum of exponentials."""

import numpy as np

from pdecast.forecasters.terms.discretisation.boundaries import Prony
from pdecast.forecasters.terms.expression import ONE, Expression, Function, Time, Values
from pdecast.forecasters.terms.fit.profiles.projection import least_squares
from pdecast.forecasters.terms.fit.regression import Vector
from pdecast.forecasters.terms.fit.weak_form import whitened
from pdecast.forecasters.terms.fit.windows import Windows
from pdecast.forecasters.terms.frames import NormalisedFrames
from pdecast.forecasters.terms.library.base import total

FASTEST_GROWTH = 0.1
"""Per frame. A part that grows faster is more likely to be an error than to go on."""


def exponentials(
    signal: Vector, windows: Windows, data: NormalisedFrames, order: int
) -> Expression:
    """The function of time, of size one, whose integrals over the windows are `signal`.

    The signal is whitened as the rows are, and any constant may have been taken from it.
    """
    whitening = whitened(np.eye(len(signal)), data, order)
    steps = np.diff(np.linalg.solve(whitening, signal))
    clock, fits = Values(()), []
    clock.time = data.grid.interval * windows.times
    # The level of the signal's errors is not known, so each is tried.
    found = (
        Prony.fit(steps, level).rates for level in np.abs(steps).max() * np.logspace(0, -7, 15)
    )
    for rates in {len(rates): rates for rates in found}.values():
        undamped = np.where(rates.imag, 1j * rates.imag, rates)
        for each, numbers in [(undamped, 1.5 * len(rates)), (rates, 2 * len(rates))]:
            parts = _parts(each, data.grid.interval, len(steps))
            columns = np.stack([clock(part) + 0 * clock.time for part in (*parts, ONE)], axis=-1)
            rows = np.column_stack([whitening @ windows.weights @ columns, signal])
            weights, left = least_squares(rows[None])
            fitted = total(float(w) * part for w, part in zip(weights[:-1], parts, strict=True))
            # The signal has few numbers, so each free one must gain much.
            fits.append(((left + 1e-7) * 2.2**numbers, fitted))
    best = min(fits, key=lambda fit: fit[0])[1]
    return best * float(1 / (np.abs(clock(best)).max() + 1e-100))


def _parts(rates: np.ndarray, interval: float, frames: int) -> list[Expression]:
    """Real functions that span the integrals of exp(rate × frame)."""
    t, parts = Time(), []
    still = np.abs(rates) * frames < 0.03
    parts += [t**power for power in range(1, 1 + still.sum())]
    for rate in rates[~still & (rates.imag >= 0)]:
        growth = min(rate.real, FASTEST_GROWTH)
        envelope = Function("exp", float(growth / interval) * t)
        if not 0 < rate.imag < 3:  # A part that alternates from frame to frame is an error.
            parts.append(envelope)
            continue
        waves = [Function(name, float(rate.imag / interval) * t) for name in ("sin", "cos")]
        parts += [envelope * wave if growth else wave for wave in waves]
    return parts
