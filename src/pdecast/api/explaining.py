"""`pdecast.explain`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, Unpack

import numpy as np
import xarray as xr

from pdecast.api.opening import Data, Reading, checked_slice, opened, paths_in
from pdecast.api.prediction import with_user_terms
from pdecast.api.preprocess.context import Context
from pdecast.api.preprocess.earlier import lengthened
from pdecast.api.preprocess.inputs import prepare_with_inputs
from pdecast.errors import PdecastError
from pdecast.progress import shown
from pdecast.sources.readers.choices import Choices
from pdecast.sources.readers.listing import matches
from pdecast.sources.readers.segments import Join
from pdecast.sources.readers.series import separate_runs

if TYPE_CHECKING:
    from pdecast.api.equation import Equation

type Trajectories = int | Sequence[int] | Literal["all"] | None

MOST_RUNS = 16


@shown("reading the frames")
def explain(
    data: Data | Sequence[Data],
    *,
    terms: str | Sequence[str] | None = None,
    trajectory: Trajectories = None,
    frames: slice | None = None,
    every: int = 1,
    given: str | Sequence[str] = (),
    join: Join | None = None,
    **reading: Unpack[Reading],
) -> "Equation":
    """Fit an equation, in the data's own names and units, and say whether the data identify it.

    Parameters
    ----------
    data
        What `pdecast.open` takes or returns. Or a list of separate runs, to be fitted together.
    terms
        More candidates, such as "u_x/x, sin(x)*u".
    trajectory
        One of several trajectories, or a list of them, or "all". By default the first.
    frames
        A slice of the stored frames. By default the last 16, and earlier ones if they are noisy.
    every, given, join, fields, time_axis, axes, shape, dt, dx, periodic
        As for `pdecast.inspect`.

    Returns
    -------
    pdecast.Equation
        With `equations`, `verdict`, `uncertainty` and `alternatives`. It can be solved and saved.
    """
    runs = contexts_of(data, trajectory, frames, every, given, join, **reading)
    return explain_contexts(runs, terms)


@shown("fitting an equation")
def explain_contexts(runs: list[Context], terms: str | Sequence[str] | None) -> "Equation":
    from pdecast.api.equation import Equation  # SymPy is slow to import.
    from pdecast.forecasters.terms.together import explain_together

    model = with_user_terms(terms, runs[0].grid) if terms else None
    found = explain_together([(each.frames, each.grid) for each in runs], model)
    return Equation.labelled(found, runs[0])


def contexts_of(
    data: Any,
    trajectory: Trajectories = None,
    frames: slice | None = None,
    every: int = 1,
    given: str | Sequence[str] = (),
    join: Join | None = None,
    **reading: Unpack[Reading],
) -> list[Context]:
    """One for each run. Of too many, the first say enough, and a note says so."""
    choices = Choices.parse(**reading, given=given)
    sources = _separate(list(data) if isinstance(data, Iterator) else data, choices, join)
    if len(sources) == 1 or not isinstance(trajectory, str | None):
        datasets = [opened(data, choices, join)]
    else:
        datasets = [opened(each, choices) for each in sources[: MOST_RUNS + 1]]
    picked = [(each, index) for each in datasets for index in _indices(trajectory, each)]

    def prepared(walls: set[str]) -> Iterator[Context]:
        for each, index in picked[:MOST_RUNS]:
            stated = {name: each[name].assign_attrs(boundary="wall") for name in walls}
            picks = (checked_slice(frames), every, index, choices.given)
            yield lengthened(prepare_with_inputs(each.assign_coords(stated), *picks))

    contexts = list(prepared(set()))
    first = contexts[0]
    for other in contexts:
        if _kind(other) != _kind(first):
            raise PdecastError(f"one run has {_kind(first)}, and another {_kind(other)}")
    # The ends of one run may join up by chance, as those of a whole sine between walls do.
    axes = [axis for each in contexts for axis in each.grid.axes if axis.inferred]
    if walls := {a.name for a in axes if a.periodic} & {a.name for a in axes if not a.periodic}:
        contexts = list(prepared(walls))
    if len(contexts) > 1:
        which = "the first " if len(picked) > MOST_RUNS else ""
        note = f"{which}{len(contexts)} runs are fitted together; this is the first"
        contexts[0] = replace(contexts[0], notes=(*first.notes, note))
    return contexts


def _separate(data: Any, choices: Choices, join: Join | None) -> list[Any]:
    if (paths := paths_in(data)) is not None:
        return separate_runs(paths, choices, join) if len(matches(paths)) > 1 else [data]
    is_list = isinstance(data, list | tuple) and join != "time"
    return list(data) if is_list and (join or any(map(_is_run, data))) else [data]


def _is_run(item: Any) -> bool:
    """Other items of a list are frames."""
    is_series = isinstance(item, xr.DataArray) and not {"time", "t"}.isdisjoint(item.dims)
    return is_series or isinstance(item, xr.Dataset | Mapping)


def _indices(trajectory: Trajectories, dataset: xr.Dataset) -> Sequence[int | None]:
    if isinstance(trajectory, str) and trajectory == "all":
        return range(dataset.sizes["trajectory"])
    if trajectory is None:
        return [None]
    indices = np.ravel(trajectory)
    if not (indices.size and indices.dtype.kind in "iu"):
        raise PdecastError(f"--trajectory takes all, or numbers such as 0,2,5, not {trajectory!r}")
    return list(dict.fromkeys(indices.tolist()))


def _kind(context: Context) -> str:
    names = (axis.name for axis in context.grid.axes)
    return f"{', '.join(context.grid.fields)} over {', '.join(names)}"
