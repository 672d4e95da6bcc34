"""What every forecasting method looks like from outside."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Protocol, Self, runtime_checkable

import numpy as np
from jaxtyping import Bool, Float, Int

from pdecast.scores import Frames
from pdecast.trajectories.grid import Grid

type PerLead = Float[np.ndarray, "batch lead"]


@dataclass(frozen=True)
class Forecast:
    """The predicted frames, and whatever else the method knows of each member of the batch."""

    values: Frames
    """In the context's units, and without the context."""
    _: KW_ONLY
    method: Sequence[str] | None = None
    """The candidate that did best in the backtest."""
    skill: Float[np.ndarray, " batch"] | None = None
    """1 − its error / persistence's error, in the backtest."""
    shares: Sequence[Mapping[str, Float[np.ndarray, " lead"]]] | None = None
    """Each candidate's part in the forecast."""
    frames_used: Sequence[Mapping[str, int]] | None = None
    """How many of the context's last frames each method read."""
    expected_error: PerLead | None = None
    """The NRMSE to expect."""
    field_errors: Float[np.ndarray, "batch lead field"] | None = None
    """The same for each field."""
    spread: Frames | None = None
    """How far an ensemble's members are from each value, as a root mean square."""
    warnings: Sequence[Sequence[str]] | None = None
    """What went wrong on the way, in words."""
    low: Frames | None = None
    high: Frames | None = None
    """The ends of each value's 90% interval."""
    language_model: Sequence[str] | None = None
    step_error: Float[np.ndarray, " batch"] | None = None
    """The NRMSE of a fitted equation's one-frame predictions within the context."""
    held: Int[np.ndarray, " batch"] | None = None
    """How many last frames repeat an earlier one, for want of an equation that stays finite."""
    is_fluid: Bool[np.ndarray, " batch"] | None = None
    """Whether that equation is an incompressible flow's or a conservation law."""
    by_terms: PerLead | None = None
    """The share of a blend that is by `terms`."""
    damped: PerLead | None = None
    """The share of the cells on which a limiter acted."""
    fell_back: PerLead | None = None
    """Whether that has by then taken over half of any cell's change."""
    theta: Float[np.ndarray, "batch weight"] | None = None
    """The operator's weights that were emitted for the first step. The next two are its parts."""
    stencils: Float[np.ndarray, "batch filter input *offset"] | None = None
    pointwise: Float[np.ndarray, "batch weight"] | None = None

    @property
    def diagnostics(self) -> dict[str, Any]:
        """The fields that are set, by name, without `values`."""
        return {k: v for k, v in vars(self).items() if v is not None and k != "values"}

    @classmethod
    def concatenate(cls, members: Sequence[Self]) -> Self:
        if len(members) == 1:
            return members[0]

        def joined(name: str) -> Any:
            parts = [getattr(each, name) for each in members]
            if isinstance(parts[0], np.ndarray):
                return np.concatenate(parts)
            return [item for part in parts for item in part]

        return cls(joined("values"), **{name: joined(name) for name in members[0].diagnostics})


class Forecaster(Protocol):
    def forecast(self, context: Frames, steps: int, grid: Grid) -> Forecast:
        """Continue each member of the batch for `steps` frames."""
        ...


@runtime_checkable
class EmitsTheta(Protocol):
    """A method that reads the weights θ of its solver from the context."""

    def forecast_swapped(self, context: Frames, donor: Frames, steps: int, grid: Grid) -> Forecast:
        """Continue `context` with the θ that it reads from `donor`."""
        ...
