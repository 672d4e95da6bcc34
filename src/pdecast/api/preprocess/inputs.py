"""A context together with the inputs of its equation: the static fields and the given ones."""

from collections.abc import Sequence
from dataclasses import replace

import xarray as xr

from pdecast.api.preprocess.context import Context, Known, pick_trajectory, prepare
from pdecast.api.preprocess.given import default_stop, given_fields, with_given
from pdecast.api.preprocess.static import with_static


def prepare_with_inputs(
    dataset: xr.Dataset,
    frames: slice | None,
    every: int,
    trajectory: int | None,
    given: Sequence[str],
    steps: int = 0,
    stop: int | None = None,
    known: Known | None = None,
) -> Context:
    """The fields that are `given` are read for `steps` frames beyond the context.

    Without `frames`, the context ends at `stop`, or else as late as it can.
    """
    if not (inputs := given_fields(dataset, given)):
        return with_static(prepare(dataset, frames, every, trajectory, stop, known))
    if frames or stop:
        context = prepare(dataset, frames, every, trajectory, stop, known)
        return with_static(with_given(context, inputs, steps))
    chosen = pick_trajectory(dataset, trajectory)
    stop = default_stop(chosen, inputs, steps, every)
    context = with_given(prepare(dataset, frames, every, trajectory, stop, known), inputs, steps)
    if stop < dataset.sizes["time"]:
        note = f"the context ends at frame {stop - 1}, as late as --given allows; --frames moves it"
        context = replace(context, notes=(*context.notes, note))
    return with_static(context)
