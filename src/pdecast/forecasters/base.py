"""What every forecasting method looks like from outside."""

from dataclasses import dataclass, field
from typing import Any, Protocol, runtime_checkable

from pdecast.scores import Frames
from pdecast.trajectories.grid import Grid


@dataclass(frozen=True)
class Forecast:
    values: Frames
    """The predicted frames only, in the context's units."""
    diagnostics: dict[str, Any] = field(default_factory=dict)
    """Whatever else the method knows, with one entry per batch member under each name."""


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
