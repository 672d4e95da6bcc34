"""Ask which axis is which, where an array can be read in more than one way."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, product

import numpy as np
import xarray as xr

from pdecast.sources.readers.names import Role, is_placeholder

# Without coordinates, an axis this short is as likely to count components as grid points.
MAX_COMPONENTS = 5
# One this short could still count them.
MAX_CHANNELS = 16
MAX_READINGS = 3
# Enough cells along each axis to judge it by.
BLOCK = 128
# Bounds on the correlation between neighbours along an axis.
UNRELATED, SMOOTH = 0.4, 0.7


def readings(
    sizes: Mapping[str, int], roles: Mapping[str, Role | None], time: str, unknown: Sequence[str]
) -> str:
    """The `--axes` for the likeliest roles of the `unknown` axes."""
    options = [_possible_roles(sizes[dim], dim == unknown[0]) for dim in unknown]
    guesses = (dict(zip(unknown, each, strict=True)) for each in product(*options))
    named = (_axes(sizes, {**roles, **guess, time: "time"}) for guess in guesses)
    found = list(islice(filter(None, named), MAX_READINGS)) or ["trajectory,time,x,field"]
    return " or ".join(f"--axes {each}" for each in found)


def _possible_roles(length: int, is_first: bool) -> list[Role]:
    roles: list[Role] = ["trajectory", "space"] if is_first else ["space"]
    if length <= MAX_COMPONENTS:
        return ["field", *roles]
    return [*roles, "field"] if length <= MAX_CHANNELS else roles


def _axes(sizes: Mapping[str, int], roles: Mapping[str, Role | None]) -> str | None:
    long = [roles[dim] or "space" for dim in sizes if sizes[dim] > 1]
    if not 1 <= long.count("space") <= 3 or long.count("field") > 1 or long.count("trajectory") > 1:
        return None
    spare = (name for name in "xyzabc" if name not in sizes)

    def names() -> Iterator[str]:
        for place, dim in enumerate(sizes):
            role = roles[dim] or "space"
            if sizes[dim] == 1 and role != "time":
                yield f"unused{place}"
            elif role == "space":
                yield next(spare) if is_placeholder(dim) else dim
            else:
                yield role

    return ",".join(names())


def likely_batch(array: xr.Variable, time: str, unknown: Sequence[str]) -> str | None:
    """Among unlabelled axes, one that may well count runs or fields, and not points."""
    others = [dim for dim in array.dims if dim != time]
    # (batch, channel, x), with one channel.
    if len(others) > 2 and others[0] == unknown[0] and array.sizes[others[1]] == 1:
        return unknown[0]
    middle = {dim: length // 2 for dim, length in array.sizes.items()}
    block = {
        dim: slice(max(middle[dim] - BLOCK // 2, 0), middle[dim] + BLOCK // 2) for dim in unknown
    }
    values = array.isel({**middle, **block}).values.real.astype(float)
    if not np.isfinite(values).all():
        return None
    correlations = {
        dim: [1 - _squared_step(values, axis, lag) / (2 * spread) for lag in (1, 2)]
        for axis, dim in enumerate(unknown)
        # Along stripes there is only noise.
        if (spread := values.var(axis=axis, ddof=1).mean()) > 0.1 * values.var()
    }
    if max((near for near, _ in correlations.values()), default=0) < SMOOTH:
        return None
    # In a wave that is four cells long, only the next neighbours but one are related.
    unrelated = (
        d for d, (near, far) in correlations.items() if abs(near) < UNRELATED and far > -SMOOTH
    )
    return next(unrelated, None)


def _squared_step(values: np.ndarray, axis: int, lag: int) -> float:
    values = values.swapaxes(0, axis)
    return float(np.mean((values[lag:] - values[:-lag]) ** 2))
