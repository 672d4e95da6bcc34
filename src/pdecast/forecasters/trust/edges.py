"""The doubt that spreads from an edge whose condition the frames have not shown.

Whatever reaches such an edge may leave, come back, come back upside down, or come in at the other
end. These differ by about the signal at the edge, carried inward at the speed at which it came.
"""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from pdecast.forecasters.backtest import History, sizes
from pdecast.trajectories.grid import Axis, Grid

type Misses = Float[np.ndarray, "field *space"]

SHARE, LIKELY_SHARE = 0.9, 0.6
"""How much of that signal counts as error: as a rule, and if the guess is a likely one."""
DEPTH = 3
"""The cells of an edge. A fixed end does not move, but those beside it do."""
SHOWN = 3
"""A signal up to so many times the context's is of a kind that the context has shown."""


@dataclass(frozen=True)
class EdgeDoubt:
    cells: History
    """How far each value might be from what other conditions would give."""
    against: Errors
    """The part that counts against the forecast: that from guesses that are not likely."""
    warnings: list[str]

    @classmethod
    def of(
        cls, values: History, errors: Errors, context: History, misses: Misses, grid: Grid
    ) -> "EdgeDoubt":
        """For a forecast with these `errors`, whose backtest had these `misses`."""
        cells, against, warnings = np.zeros(values.shape), np.zeros(errors.shape), []
        noticed = np.maximum(errors, 1e-3 * sizes(values))
        for index, axis in enumerate(grid.axes):
            if (axis.periodic and not axis.inferred) or len(axis.points) < 4 * DEPTH:
                continue
            is_likely = _likely_periodic(axis)
            part = _along(index, values, context, misses) * (LIKELY_SHARE if is_likely else SHARE)
            cells, against = np.hypot(cells, part), np.hypot(against, 0 if is_likely else sizes(part))
            if (matters := (sizes(part) > noticed).any(axis=1)).any():
                warnings.append(_warning(axis, int(matters.argmax()) + 1))
        return cls(cells, against, warnings)


def _warning(axis: Axis, lead: int) -> str:
    guess = "whose condition is a guess"
    if axis.periodic:
        guess = f"which were only guessed to join; if they do, give --periodic {axis.name}"
    return f"from t+{lead} the field reaches the ends of {axis.name}, {guess}"


def _along(axis: int, values: History, context: History, misses: Misses) -> History:
    doubt = np.zeros(values.shape)
    path = np.moveaxis(np.concatenate([context[-1:], values]), 2 + axis, -1)
    past, lines = np.moveaxis(context, 2 + axis, -1), np.moveaxis(doubt, 2 + axis, -1)
    missed = np.sqrt(np.moveaxis(misses, 1 + axis, -1))
    for side in (np.s_[:], np.s_[::-1]):
        signal = _untested(*(each[..., side][..., :DEPTH] for each in (path, past, missed)))
        if signal.any():
            np.maximum(lines[..., side], _carried(signal, path), out=lines[..., side])
    return np.where(np.isnan(values), np.nan, doubt)


def _likely_periodic(axis: Axis) -> bool:
    """A guess of periodic is a good one on a grid that is laid out as for Fourier modes.

    Its points are no cell centres, and do not span a round length from end to end.
    """

    def digits(length: float) -> int:
        return min(
            next(n for n in range(9) if abs(float(f"{each:.{n}e}") / each - 1) < 1e-6)
            for each in (length, length / np.pi)
        )

    span = float(np.ptp(axis.points))
    is_centred = abs(axis.points[0] / axis.spacing % 1 - 0.5) < 0.01
    return axis.periodic and not is_centred and digits(span + axis.spacing) <= digits(span)


def _untested(
    path: Float[np.ndarray, "time field *along depth"],
    past: Float[np.ndarray, "frame field *along depth"],
    missed: Float[np.ndarray, "field *along depth"],
) -> Float[np.ndarray, "time field *along"]:
    """The edge's departure from its last frame, as far as the backtest has not vouched for it."""
    departure = np.nan_to_num(np.abs(path - path[:1])).max(axis=-1)
    swing, error = (
        np.nan_to_num(each).reshape(len(each), -1, DEPTH).max(axis=1)
        for each in (np.ptp(past, axis=0), SHOWN * missed)
    )
    # An edge that moved, and was followed closely, is known to that closeness.
    unknown = np.minimum(np.max(error / (swing + 1e-300), axis=1), 1)
    unknown[swing.max(axis=1) == 0] = 1
    shape = (-1, *[1] * (departure.ndim - 2))
    excess = np.maximum(departure - SHOWN * swing.max(axis=1).reshape(shape), 0)
    return unknown.reshape(shape) * excess


def _carried(
    signal: Float[np.ndarray, "time field *along"],
    path: Float[np.ndarray, "time field *along cell"],
) -> Float[np.ndarray, "lead field *along cell"]:
    change, slope = sizes(np.diff(path, axis=0)), sizes(np.diff(path[1:], axis=-1))
    moves = (change > 0) & (slope > 0)
    speeds = np.max(change / (slope + 1e-300), axis=1, where=moves, initial=1e-3)
    travelled = np.append(0, np.cumsum(speeds))
    sent = travelled[1:, None] - np.arange(path.shape[-1])
    times = np.interp(sent, travelled, np.arange(len(travelled)))
    before = np.minimum(times.astype(int), len(signal) - 2)
    history = np.moveaxis(signal, 0, -1)
    carried = history[..., before] + (times - before) * np.diff(history)[..., before]
    return np.moveaxis(carried, -2, 0)
