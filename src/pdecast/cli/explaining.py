"""The command `explain`."""

import re
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cyclopts import Parameter

from pdecast.cli.options import AsJson, File, Input, MoreTerms, json_text
from pdecast.errors import PdecastError
from pdecast.progress import shown

ALWAYS = (
    *("equations", "unexplained", "constraints", "without_equation"),
    *("verdict", "uncertainty", "alternatives"),
)
IF_TRUE = ("between_fronts", "between_ends", "one_riemann_problem")


@Parameter(name="*", group="Reading the file")
@dataclass(frozen=True, kw_only=True)
class Runs(Input):
    trajectory: str | None = None  # type: ignore[assignment]
    """One of several trajectories, or several to fit together: 0,2,5 or all. By default the
    first."""

    @property
    def keywords(self) -> Any:
        if not re.fullmatch(r"-?\d+(, ?-?\d+)*", self.trajectory or ""):
            return super().keywords
        return super().keywords | {"trajectory": [*map(int, str(self.trajectory).split(","))]}


DEFAULTS = Runs()


def explain(
    file: File,
    /,
    *,
    terms: MoreTerms = None,
    save: Path | None = None,
    picking: Runs = DEFAULTS,
    as_json: AsJson = False,
) -> None:
    """Print the equation that a file's frames follow, and whether they identify it.

    Parameters
    ----------
    save
        A .json to write the equation to, for `forecast --equation`.
    """
    from pdecast.api import explaining, output, summary

    if save:
        output.check_target(save, "--save", (".json",), file, "equation")
    with shown("reading the frames"):
        runs = explaining.contexts_of(file, **picking.keywords)
        found = explaining.explain_contexts(runs, terms)
    aside = sys.stderr if as_json else sys.stdout
    print(summary.of_context(runs[0]), end="\n\n", file=aside)
    data = {key: getattr(found, key) for key in ALWAYS}
    order = {"time_order": found.time_order} if found.time_order > 1 else {}
    caveats = {key: True for key in IF_TRUE if getattr(found, key)}
    print(json_text(data | order | caveats) if as_json else found)
    if save:
        if not found.equations:
            raise PdecastError(f"there is no equation, so {save} is not written")
        found.save(save)
        print(f"\nWrote {save}", file=aside)
