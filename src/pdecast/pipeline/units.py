"""Scaling a user's fields so that their errors can be measured."""

import math
from collections.abc import Iterator
from dataclasses import replace

import xarray as xr

from pdecast.trajectories.streams import Stream

type Factors = dict[str, float]


def in_sensible_units(streams: Iterator[Stream]) -> Iterator[Stream]:
    factors = None
    for stream in streams:
        factors = factors or _factors(stream.read(slice(stream.frames - 2, stream.frames)))

        def read(span: slice, stream: Stream = stream, factors: Factors = factors) -> xr.Dataset:
            frames = stream.read(span)
            return frames.assign({name: frames[name] * factor for name, factor in factors.items()})

        yield replace(stream, read=read)


def _factors(two_frames: xr.Dataset) -> Factors:
    """Tiny values would vanish beside the metric's ε. A power of two changes no digit of them.

    A field that is mere round-off, and so new in every frame, is scaled as the largest one is.
    """
    fields = {str(name): each.astype(float) for name, each in two_frames.items()}
    sizes = {name: float(abs(each).max()) for name, each in fields.items()}
    for name, each in fields.items():
        if not (each.diff("time") ** 2).mean() < (each**2).mean():
            sizes[name] = max(sizes.values())
    return {name: 2.0 ** min(100, max(0, -math.frexp(size)[1])) for name, size in sizes.items()}
