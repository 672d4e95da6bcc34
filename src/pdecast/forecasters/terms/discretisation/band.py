"""The band of modes to which a spectral solver kept its products, as by the two-thirds rule."""

from dataclasses import dataclass
from functools import reduce

import numpy as np
from jaxtyping import Float
from scipy import fft

from pdecast.forecasters.terms.frames import NormalisedFrames

CLIFF = 100
"""By this factor the amplitudes must fall at the band's edge."""


@dataclass(frozen=True)
class Band:
    edge: float
    """As a share of the highest wavenumber on each axis."""
    round: bool = False
    before: bool = False
    """Whether the factors of a product were cut to it, rather than the product."""
    spares_linear: bool = False
    """Whether the linear part of a reaction was not cut with those factors."""

    @classmethod
    def find(cls, data: NormalisedFrames) -> "Band | None":
        """None unless the frames' spectrum ends abruptly."""
        if data.masked or not all(data.grid.periodic):
            return None
        spectrum = fft.rfftn(data.values[-1, data.moving], axes=range(1, data.values.ndim - 1))
        sizes, cliffs = np.abs(spectrum).max(axis=0).ravel(), []
        for is_round in (False, True):
            radii = frequency_radii(data.grid.shape, is_round).ravel()
            order = np.argsort(radii)
            radii, beyond = radii[order], np.maximum.accumulate(sizes[order][::-1])[::-1]
            edges = np.flatnonzero(np.diff(radii) > 1e-9)
            edges = edges[(radii[edges] > 0.4) & (radii[edges] < 0.9)]
            shell = np.searchsorted(radii, radii[edges] - 1e-9)
            falls = beyond[shell] / (beyond[edges + 1] + 1e-13 * beyond[0] + 1e-300)
            if falls.size and falls.max() > CLIFF:
                edge = edges[falls.argmax()]
                cliffs.append((edge, cls(float(radii[edge] + 1e-10), is_round)))
        return min(cliffs, key=lambda cliff: cliff[0])[1] if cliffs else None

    def cuts_field(self, derivatives: int) -> bool:
        """Whether a term that is linear in a field sees only its modes within the band."""
        return self.before and not (derivatives or self.spares_linear)

    def weights(self, shape: tuple[int, ...]) -> Float[np.ndarray, "*mode"]:
        """One inside the band, and zero outside."""
        return 1.0 * (frequency_radii(shape, self.round) < self.edge)


def frequency_radii(shape: tuple[int, ...], is_round: bool) -> Float[np.ndarray, "*mode"]:
    """How far out each mode lies, as a share of the highest wavenumber on an axis."""
    *whole, last = shape
    along = np.ix_(*(2 * np.abs(fft.fftfreq(count)) for count in whole), 2 * fft.rfftfreq(last))
    return np.sqrt(sum(each**2 for each in along)) if is_round else reduce(np.maximum, along)
