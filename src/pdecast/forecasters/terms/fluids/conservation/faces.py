"""What happens at the face between two cells: the states on its sides, and the flux through it."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from pdecast.forecasters.terms.fluids.conservation.jit import Lanes

type Fields = list[Lanes]

PROBE = 0.1
"""The step of a difference of fluxes, as a share of the jump at the face."""


def weno(*cells: Lanes) -> Lanes:
    """At the face after the third of five cells, by WENO-Z (Borges et al., 2008)."""
    p, q, r, s = (b - a for a, b in pairwise(cells))
    left = 13 / 3 * (q - p) ** 2 + ((3 * q - p) ** 2 + 1e-12)
    middle = 13 / 3 * (r - q) ** 2 + ((q + r) ** 2 + 1e-12)
    right = 13 / 3 * (s - r) ** 2 + ((3 * r - s) ** 2 + 1e-12)
    uneven = abs(left - right)
    wl, wm, wr = 1 + uneven / left, 1 + uneven / middle, 1 + uneven / right
    rise = wl * (5 / 6 * q - 1 / 3 * p) + wm * (q + 2 * r) + wr * (2 * r - 0.5 * s)
    return cells[2] + rise / (wl + 6 * wm + 3 * wr)


def hll(
    flux: Callable[[Fields], Fields], left: Fields, right: Fields, slow: Lanes, fast: Lanes,
    sharpness: Lanes | None,
) -> Fields:  # fmt: skip
    """The flux of Harten, Lax and van Leer, for speeds on either side of zero.

    It damps a wave of speed λ by the line that meets |λ| at the slowest and the fastest speed,
    which smears what a gas merely carries. A `sharpness` of one bends that into the parabola that
    also meets |λ| at the speed of the gas (Castro and Fernández-Nieto, 2012). That takes the
    flux's Jacobian A only times a vector, which a difference gives for any law.
    """
    of_left, of_right, per_range = flux(left), flux(right), 1 / (fast - slow)
    jumps = [b - a for a, b in zip(left, right, strict=True)]
    once = [b - a for a, b in zip(of_left, of_right, strict=True)]
    plain = [
        own + slow * per_range * (fast * jump - change)
        for own, jump, change in zip(of_left, jumps, once, strict=True)
    ]
    if sharpness is None:
        return plain

    speed = (of_left[0] + of_right[0]) / (left[0] + right[0])  # The first field is the density.
    against = np.where(speed > 0, slow, fast)
    share = sharpness * against * per_range / (against - speed)
    applies = (slow < speed) & (speed < fast) & (sharpness > 0)
    middle = [a + 0.5 * jump for a, jump in zip(left, jumps, strict=True)]
    ahead, behind = (
        flux([each + step * change for each, change in zip(middle, once, strict=True)])
        for step in (PROBE / 2 * per_range, -PROBE / 2 * per_range)
    )
    twice = [(a - b) * ((fast - slow) * (1 / PROBE)) for a, b in zip(ahead, behind, strict=True)]
    # Add `share` times (A − slow)(fast − A) times the jump.
    return [
        np.where(applies, own + share * ((slow + fast) * one - slow * fast * jump - two), own)
        for own, jump, one, two in zip(plain, jumps, once, twice, strict=True)
    ]
