"""The constants of the term fit that a study may vary."""

from dataclasses import dataclass
from typing import Annotated

from annotated_types import Ge

from pdecast.settings import Count, Natural, NonNegative, Positive, Settings, Some


@dataclass(frozen=True)
class TermsSettings(Settings):
    most_frames: Annotated[Count, Ge(2)] = 16
    """The search uses so many last frames. If they are noisy, the fit then goes on with all."""
    noise_threshold: Positive = 1e-3
    """Frames count as noisy if their noise is above this share of the change between them."""
    test_modes: Annotated[Count, Ge(2)] = 128
    """The most Fourier modes that the weak form has as test functions."""
    most_terms: Count = 28
    """Where the default optimizer's forward selection stops, in each field's equation."""
    penalty: Positive = 0.05
    """The sparsity penalty: by how much a term must lower the logarithm of the squared error."""
    noisy_penalty: Positive = 0.01
    """The same, in the weak form of noisy frames."""
    penalty_multiplier: Positive = 5.0
    """A second fit with this much more penalty is shorter, and less prone to blow up."""
    gauss_newton_steps: Natural = 8
    good_error: Positive = 3e-5
    """With less of the change unexplained, no other terms are sought."""
    adequate_error: Positive = 1e-3
    """With less, no hidden velocity, varying coefficient or rival equation is sought."""
    negligible_error: Positive = 1e-8
    """An error per frame, in units of the field's size, that is not worth more work."""
    budget: Positive = 2.3
    """The search's work in rough seconds, plus `budget_per_value` for each value in a frame."""
    budget_per_value: NonNegative = 1e-4
    fluid_budget: Positive = 4.0
    """Rough seconds for tuning the equation of a flow or a conservation law through its solver."""
    process_noise: Positive = 1e-3
    """The variance that the Kalman filter adds per frame, as a share of the change's."""
    front_threshold: Positive = 1e-3
    """A sixth difference above this marks a front, in fields of size one."""
    viscosities: Some[NonNegative] = (0.0, 1.0, 4.0, 16.0)
    """Rates per frame at which a failing rollout damps the finest mode, tried in turn."""
    most_unexplained: Positive = 0.2
    """`explain` shows no equation that misses more of the change than this, noise aside."""
