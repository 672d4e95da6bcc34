"""Take from the HLL flux its damping of what a gas merely carries: contacts and shear layers.

HLL damps a wave of speed λ by the line that meets |λ| at the slowest and the fastest speed. This
bends it into the parabola that also meets |λ| at the speed of the gas (Castro and Fernández-Nieto,
2012). That takes the flux's Jacobian A only times a vector, which a difference gives for any law.
"""

import numpy as np

from pdecast.forecasters.terms.fluids.conservation.kernels import Flat, PerFace, compiled

type Sides = tuple[Flat, Flat, Flat, Flat]
"""The conserved fields at each cell's high and low faces, and then their fluxes."""

PROBE = 0.1
"""The step of that difference, as a share of the jump at the face."""


@compiled
def contact_share(sides: Sides, slow: PerFace, fast: PerFace, stride: int) -> PerFace:
    """Half the parabola's leading coefficient. The first field is the density."""
    high, low, of_high, of_low = sides
    left, right, of_left, of_right = high[0], low[0, stride:], of_high[0], of_low[0, stride:]
    share = np.zeros_like(slow)
    for i in range(len(slow)):
        speed = (of_left[i] + of_right[i]) / (left[i] + right[i])
        if slow[i] < speed < fast[i]:
            against = slow[i] if speed > 0 else fast[i]
            share[i] = against / ((against - speed) * (fast[i] - slow[i]))
    return share


@compiled
def probes(sides: Sides, slow: PerFace, fast: PerFace, stride: int) -> tuple[Flat, Flat]:
    """Two states around each face's mean, which differ by a multiple of the jump in flux."""
    high, low, of_high, of_low = sides
    ahead, behind, number = high.copy(), high.copy(), high.dtype.type
    for field in range(len(high)):
        left, right, plus, minus = high[field], low[field, stride:], ahead[field], behind[field]
        of_left, of_right = of_high[field], of_low[field, stride:]
        for i in range(len(slow)):
            middle = number(0.5) * (left[i] + right[i])
            step = number(PROBE / 2) * (of_right[i] - of_left[i]) / (fast[i] - slow[i])
            plus[i], minus[i] = middle + step, middle - step
    return ahead, behind


@compiled
def sharpen(
    flux: Flat, share: PerFace, sides: Sides, of_ahead: Flat, of_behind: Flat,
    slow: PerFace, fast: PerFace, stride: int,
) -> None:  # fmt: skip
    """Add `share` times (A − slow)(fast − A) times the jump, from the fluxes of the `probes`."""
    high, low, of_high, of_low = sides
    number = flux.dtype.type
    for field in range(len(flux)):
        left, right, out = high[field], low[field, stride:], flux[field]
        of_left, of_right = of_high[field], of_low[field, stride:]
        plus, minus = of_ahead[field], of_behind[field]
        for i in range(len(slow)):
            jump, once = right[i] - left[i], of_right[i] - of_left[i]
            twice = (plus[i] - minus[i]) * (fast[i] - slow[i]) * number(1 / PROBE)
            added = (slow[i] + fast[i]) * once - slow[i] * fast[i] * jump - twice
            out[i] += share[i] * added if share[i] else number(0)
