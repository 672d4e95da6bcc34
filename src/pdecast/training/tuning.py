"""Choosing a learning rate, by the validation error of a short run at each of a few."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pdecast.training.loop import DivergedError
from pdecast.training.runs import Course


def best_rate(
    folder: Path,
    course: Course,
    rates: Sequence[float],
    train: Callable[[Path, Course], dict[str, Any]],
) -> dict[str, Any]:
    """The best `learning_rate`, and in `errors` each rate's error, or None where it diverged."""
    errors: list[float | None] = []
    for rate in rates:
        trial = replace(course, training=replace(course.training, learning_rate=rate))
        try:
            summary = train(folder / f"rate-{rate:g}", trial)
            errors.append(None if summary["diverged_at"] else summary["best_error"])
        except DivergedError:
            errors.append(None)
    lowest, rate = min(zip((math.inf if e is None else e for e in errors), rates, strict=True))
    if lowest == math.inf:
        raise DivergedError(f"{course.method.name} diverged at all of tuning.rates; lower them")
    return {"learning_rate": rate, "errors": errors, "outcome": rate}
