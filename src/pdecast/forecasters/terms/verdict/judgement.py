"""The outcome for one equation, and the tests that every kind of equation must pass."""

from dataclasses import dataclass, field

import numpy as np

from pdecast.forecasters.terms.equation import PDE
from pdecast.forecasters.terms.fit.regression import Vector
from pdecast.forecasters.terms.verdict.evidence import Evidence, Fit

MOST_UNCERTAIN = 0.01
"""As a share of a coefficient."""
LEAST_UNCERTAIN = 1e-6


@dataclass
class Judgement[Kind: PDE]:
    equation: Kind
    uncertainty: Vector
    """Of each coefficient, as a share of it."""
    doubts: list[str] = field(default_factory=list)
    """Why the equation may not be the frames' own."""
    alternatives: list[Kind] = field(default_factory=list)
    estimated: tuple[str, ...] = ()
    """The profiles that are free in each cell. They could hide other terms."""

    def doubt(self, reason: str, applies: bool | np.bool_ = True) -> None:
        if applies and reason not in self.doubts:
            self.doubts.append(reason)

    def weigh(
        self, evidence: Evidence, fit: Fit, bias: Vector, shown: np.ndarray | bool = True
    ) -> Vector:
        """The uncertainty of the fit's coefficients, which may also be off by `bias`."""
        scatter, stable = evidence.scatter(fit)
        uncertainty = np.clip(np.hypot(scatter, bias), LEAST_UNCERTAIN, 1e3)
        self.doubt("its coefficients differ between parts of the frames", np.any(~stable & shown))
        self.doubt(
            "some term hardly stands out from what is left",
            np.any((uncertainty > MOST_UNCERTAIN) & shown),
        )
        return uncertainty
