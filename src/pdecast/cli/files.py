"""The commands `inspect` and `forecast`."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from pdecast.cli.options import DEFAULTS, AsJson, File, Input, MoreTerms, json_text
from pdecast.progress import doing, shown


@Parameter(name="*", group="With --method llm")
@dataclass(frozen=True, kw_only=True)
class LlmOptions:
    model: str | None = None
    """A language model's name on the Hugging Face Hub, or its folder. By default SmolLM2-360M."""
    decoder: Literal["median", "greedy", "sample"] | None = None
    """How each value is chosen. By default the median; greedy is faster."""


NO_OPTIONS = LlmOptions()


def inspect(file: File, /, *, picking: Input = DEFAULTS, as_json: AsJson = False) -> None:
    """Show what is understood of a file: its fields, times, axes and edges."""
    from pdecast.api import opening, summary

    found = opening.inspect(file, **picking.keywords)
    print(json_text(found) if as_json else summary.of_file(found))


def forecast(
    file: File,
    /,
    *,
    steps: int = 16,
    method: str = "auto",
    checkpoint: Path | None = None,
    terms: MoreTerms = None,
    intervals: Annotated[bool, Parameter(negative="")] = False,
    equation: Path | None = None,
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
    intervals
        With auto or llm, also write NAME_low and NAME_high, each value's 90% interval.
    equation
        The file from `explain --save`. It is solved in place of any method, from one frame.
    out
        The .nc or .zarr to write. By default NAME_forecast.nc, in the current folder.
    plot
        A .png or .gif to draw the forecast in.
    """
    from pdecast.api import forecasting, opening, output, summary

    destination = output.Destination(out or output.default_out(file), plot)
    options = {"terms": terms, "intervals": intervals, **asdict(llm)}
    with shown("reading the frames"):
        if equation:
            forecasting.check_alone(method, checkpoint=checkpoint, **options)
            destination.check(file)
            prediction = forecasting.solved(equation, file, steps, **picking.keywords)
        else:
            context = opening.context_of(file, steps, **picking.keywords)
            destination.check(file)
            prediction = forecasting.predict(context, steps, method, checkpoint, **options)
        doing("writing the forecast")
        destination.write(prediction)
        text = summary.of_forecast(prediction)
    print(text)
    print(f"\nWrote {destination.out}" + (f" and {plot}" if plot else ""))
