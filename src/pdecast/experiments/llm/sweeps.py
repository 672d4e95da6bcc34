"""Sweeps: families of tasks that differ in one thing. Every experiment is a setting of one."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from annotated_types import Ge

from pdecast.experiments.llm.tasks import Spacing, Task
from pdecast.settings import Count, Natural, Positive, Settings

AtLeastTwo = Annotated[int, Ge(2)]
_UP_TO_40 = list(range(2, 41, 2))
_ROLLOUT = {"vary": "step", "n_t": 25, "shown": 16, "steps": 10, "starts": 20, "repeats": 20}
PRESETS: dict[str, dict[str, Any]] = {
    "nt_sweep": {"vary": "N_T", "values": _UP_TO_40},
    "nx_sweep": {"vary": "N_X", "values": _UP_TO_40, "n_t": 50},
    "rollout": _ROLLOUT,
    "rollout_single_ic": _ROLLOUT | {"first_start": 1, "starts": 1},
    "conservation": _ROLLOUT | {"equations": ["heat_neumann_01"], "repeats": 1},
    "rollout_chebyshev": _ROLLOUT | {"spacing": "chebyshev"},
    "rollout15": _ROLLOUT | {"final_time": 1.0, "n_t": 50, "shown": 31, "steps": 15},
    "fixed_step": {"vary": "context", "values": _UP_TO_40, "n_t": 40},
}


@dataclass(frozen=True, kw_only=True)
class Design(Settings):
    """The tasks of a sweep, for any equation."""

    vary: Literal["N_T", "N_X", "context", "step"]
    """N_T lengthens the context by shrinking the time step; `context` does so at a fixed step,
    always predicting the last frame. `step` is a rollout."""
    values: tuple[AtLeastTwo, ...] = ()
    n_x: AtLeastTwo = 14
    n_t: AtLeastTwo = 25
    final_time: Positive = 0.5
    spacing: Spacing = "even"
    shown: AtLeastTwo = 16
    """The frames that a rollout is given."""
    steps: Count = 10
    """The frames that it predicts."""
    starts: Count = 50
    first_start: Natural = 0

    def __post_init__(self) -> None:
        if (self.vary == "step") == bool(self.values):
            raise ValueError("values go with every sweep but a rollout, whose `vary` is step")
        if self.vary == "step" and self.shown + self.steps > self.n_t + 1:
            raise ValueError(f"shown and steps come to more than the {self.n_t + 1} frames of n_t")
        if self.vary == "context" and max(self.values) > self.n_t:
            raise ValueError(f"values cannot exceed n_t, which is {self.n_t}")

    @property
    def start_numbers(self) -> range:
        return range(self.first_start, self.first_start + self.starts)

    def tasks(self, equation: str) -> dict[int, Task]:
        """By the value that is varied or, for a rollout, by its length."""
        return {x: self._task(equation, x) for x in sorted(self.values) or [self.steps]}

    def is_pictured(self, x: int, start: int) -> bool:
        """The authors picture start 1, and contexts of 2, 5 and 20 frames."""
        wanted = [max(self.values, default=0)] if self.vary == "N_X" else [2, 5, 20]
        values = self.values or [self.steps]
        nearest = {min(values, key=lambda value: abs(value - each)) for each in wanted}
        return x in nearest and start == (1 if 1 in self.start_numbers else self.first_start)

    def _task(self, equation: str, x: int) -> Task:
        n_t = x if self.vary == "N_T" else self.n_t
        shown = {"step": range(self.shown), "context": range(n_t - x, n_t)}
        return Task(
            equation=equation,
            n_x=x if self.vary == "N_X" else self.n_x,
            n_t=n_t,
            final_time=self.final_time,
            spacing=self.spacing,
            shown=shown.get(self.vary, range(n_t)),
            steps=x if self.vary == "step" else 1,
        )
