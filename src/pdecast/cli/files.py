"""The commands that take a user's own file: `inspect`, `forecast` and `explain`."""

import json
import sys
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from pdecast.errors import PdecastError

File = Annotated[Path, Parameter(help="A file, a Zarr store, or a folder of solver output.")]
AsJson = Annotated[bool, Parameter(name="--json", negative="", help="Print JSON.")]
MoreTerms = Annotated[
    str | None,
    Parameter(
        allow_leading_hyphen=True,
        help='More candidate terms for the equation, such as `"u_x/x, sin(x)*u"`.',
    ),
]


@Parameter(name="*", group="Reading the file")
@dataclass(frozen=True, kw_only=True)
class ReadingOptions:
    every: int = 1
    """Use every n-th frame."""
    fields: str | None = None
    """The fields to use, such as u,v. By default all."""
    time_axis: str | None = None
    """The time axis, by name or by position from 0."""
    axes: str | None = None
    """A name for each stored axis, such as trajectory,time,x,field."""
    dt: float | None = None
    """The time between stored frames, in place of the file's times."""
    dx: str | None = None
    """The grid spacing, or one per axis, in place of the file's coordinates."""
    periodic: str | None = None
    """The periodic axes, such as x,y, or all, or none. By default they are detected."""

    @property
    def keywords(self) -> Any:
        """For the Python API."""
        typed = {key: value for key, value in asdict(self).items() if value is not None}
        return typed | {"frames": parse_slice(typed["frames"]) if typed.get("frames") else None}


@Parameter(name="*", group="Reading the file")
@dataclass(frozen=True, kw_only=True)
class Input(ReadingOptions):
    frames: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None
    """The context, as a Python slice such as 33:49. By default the last 16 frames."""
    trajectory: int | None = None
    """Which of several trajectories to use. By default the first."""
    given: str | None = None
    """Fields that are inputs, such as a,b. They are read at the forecast's times too."""


@Parameter(name="*", group="With --method llm")
@dataclass(frozen=True, kw_only=True)
class LlmOptions:
    model: str | None = None
    """A language model's name on the Hugging Face Hub, or its folder. By default SmolLM2-360M."""
    decoder: Literal["median", "greedy", "sample"] | None = None
    """How each value is chosen. By default the median; greedy is faster."""
    intervals: Annotated[bool, Parameter(negative="")] = False
    """Also write NAME_low and NAME_high, each value's 90% interval."""


DEFAULTS, NO_OPTIONS = Input(), LlmOptions()


def inspect(file: File, /, *, picking: Input = DEFAULTS, as_json: AsJson = False) -> None:
    """Show what is understood of a file: its fields, times, axes and edges."""
    from pdecast.api import forecasting, summary

    found = forecasting.inspect(file, **picking.keywords)
    print(_json(found) if as_json else summary.of_file(found))


def forecast(
    file: File,
    /,
    *,
    steps: int = 16,
    method: str = "auto",
    checkpoint: Path | None = None,
    terms: MoreTerms = None,
    out: Path | None = None,
    plot: Path | None = None,
    picking: Input = DEFAULTS,
    llm: LlmOptions = NO_OPTIONS,
) -> None:
    """Predict a file's next frames, and say how far to trust them.

    Parameters
    ----------
    steps
        How many frames to predict.
    method
        One of auto, terms, icnpde_fit, llm, dmd, seasonal, linear and persistence, or the
        checkpoint's method.
    checkpoint
        The folder of a training run. With auto, its model is one more candidate.
    out
        The .nc or .zarr to write. By default NAME_forecast.nc, in the current folder.
    plot
        A .png or .gif to draw the forecast in.
    """
    from pdecast.api import forecasting, output, summary

    context = forecasting.context_of(file, steps, **picking.keywords)
    destination = output.Destination(out or output.default_out(file), plot)
    destination.check(file)
    prediction = forecasting.predict(context, steps, method, checkpoint, terms=terms, **asdict(llm))
    destination.write(prediction)
    print(summary.of_forecast(prediction))
    print(f"\nWrote {destination.out}" + (f" and {plot}" if plot else ""))


def explain(
    file: File, /, *, terms: MoreTerms = None, picking: Input = DEFAULTS, as_json: AsJson = False
) -> None:
    """Print the equation that a file's frames follow, if one fits."""
    from pdecast.api import forecasting, summary

    context = forecasting.context_of(file, **picking.keywords)
    found = forecasting.explain(context, terms=terms)
    print(summary.of_context(context), end="\n\n", file=sys.stderr if as_json else sys.stdout)
    data = {
        key: getattr(found, key)
        for key in ("equations", "unexplained", "constraints", "without_equation")
    }
    order = {"time_order": found.time_order} if found.time_order > 1 else {}
    caveats = {
        key: True for key in ("between_fronts", "one_riemann_problem") if getattr(found, key)
    }
    print(_json(data | order | caveats) if as_json else found)


def parse_slice(text: str) -> slice:
    try:
        start, stop, *step = (int(part) if part.strip() else None for part in text.split(":"))
        return slice(start, stop, *step)
    except (ValueError, TypeError):
        raise PdecastError(f"--frames takes a slice such as 33:49 or -16:, not {text!r}") from None


def _json(data: dict[str, Any]) -> str:
    return json.dumps(data, indent=2)
