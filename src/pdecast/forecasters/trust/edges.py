"""The doubt that spreads from an edge whose condition the frames have not shown.

Whatever reaches such an edge may leave, come back, come back upside down, or come in at the other
end. These differ by about the signal at the edge, carried inward at the speed at which it came.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float

from pdecast.forecasters.backtest import Errors, History, per_cell, sizes
from pdecast.forecasters.trust.growth import RECENT
from pdecast.trajectories.grid import Axis, Grid

type Frame = Float[np.ndarray, "field *space"]
type Signal = Float[np.ndarray, "time field *along"]

SHARE, LIKELY_SHARE = 0.9, 0.6
"""How much of that signal counts as error: as a rule, and if the guess is a likely one."""
DEPTHS = (1, 0.4, 0.2)
"""What the outermost cells count for. A fixed end does not move, but those beside it do."""
SHOWN = 3
"""A signal up to so many times the context's is of a kind that the context has shown."""
PASSED = 0.7
"""A signal that falls to this share of its peak is a pulse's, and not a front's."""
TURNS_BACK = 0.9
MOSTLY, WHOLLY = 0.5, 0.9
"""How far a field moves one way: the correlation of its change with its slope."""
FAINT = 1e-5
"""A tail under this share of the later signal tests nothing: any condition lets it be."""


@dataclass(frozen=True)
class EdgeDoubt:
    values: History
    """The forecast, which gives way where a guess is about as likely to be wrong as right."""
    cells: History
    """How far each value might be from what other conditions would give."""
    warnings: list[str]

    @classmethod
    def of(
        cls, values: History, errors: Errors, context: History, misses: Frame, grid: Grid
    ) -> "EdgeDoubt":
        """For a forecast with these `errors`, whose backtest had these `misses`."""
        result, cells, warnings = values, np.zeros(values.shape), []
        noticed, recent = np.maximum(errors, 1e-3 * sizes(values)), context[-RECENT:]
        for index, axis in enumerate(grid.axes):
            if (axis.periodic and not axis.inferred) or len(axis.points) < 4 * len(DEPTHS):
                continue
            if not (ends := list(_from_ends(index, values, context, misses))):
                continue
            way = _way(recent, index)
            is_likely = _likely_periodic(axis, way)
            doubt = np.fmax.reduce([part for part, _ in ends])
            doubt *= LIKELY_SHARE if is_likely else SHARE
            cells, matters = np.fmax(cells, doubt), (sizes(doubt) > noticed).any(axis=1)
            if matters.any():
                warnings.append(_warning(axis, int(matters.argmax()) + 1))
            if is_likely:
                continue
            if axis.periodic and abs(way) > WHOLLY:
                flowed = _flowed_out(result, context[-1], index, int(np.sign(way)))
                has_reached = np.logical_or.accumulate(sizes(doubt) > errors)
                result = np.where(per_cell(has_reached, result), flowed, result)
            else:  # A front that meets an end stays, whatever the end is like.
                is_pulse = np.any([each for _, each in ends], axis=0) | _comes_and_goes(recent)
                result = _faded(result, context[-1], doubt * per_cell(is_pulse, doubt))
        cells = np.fmax(cells, np.abs(result - values) / 2)
        return cls(result, np.where(np.isnan(values), np.nan, cells), warnings)


def _faded(values: History, last: Frame, doubt: History) -> History:
    """Back to the last frame, in the cells whose change is no greater than the doubt."""
    change = values - last
    with np.errstate(invalid="ignore"):
        share = doubt**2 / np.maximum(change**2, doubt**2)
    return np.where(share > 0, values - share * change, values)


def _flowed_out(values: History, last: Frame, axis: int, way: int) -> History:
    """A periodic forecast without what has come round: the end upstream stays as it is."""
    path = np.moveaxis(np.concatenate([last[None], values]), 2 + axis, -1)[..., ::way]
    has_entered = np.arange(path.shape[-1]) < _travelled(path)[1:, None]
    zone = np.expand_dims(has_entered, tuple(range(1, path.ndim - 1))) & ~np.isnan(path[1:])
    upstream = path[:1, ..., :1]
    lines = np.where(zone & ~np.isnan(upstream), upstream, path[1:])
    return np.moveaxis(lines[..., ::way], -1, 2 + axis)


def _way(frames: History, axis: int) -> float:
    """1 if the field only moves up the axis, −1 if only down it, and 0 if both ways alike."""
    change, slope = np.gradient(np.nan_to_num(frames), axis=(0, 2 + axis))
    return float(
        -np.vdot(change, slope) / (np.linalg.norm(change) * np.linalg.norm(slope) + 1e-300)
    )


def _warning(axis: Axis, lead: int) -> str:
    guess = "whose condition is a guess"
    if axis.periodic:
        guess = f"which were only guessed to join; if they do, give --periodic {axis.name}"
    return f"from t+{lead} the field reaches the ends of {axis.name}, {guess}"


def _likely_periodic(axis: Axis, way: float) -> bool:
    """Whether a guess of periodic has more for it than that the ends are quiet.

    A grid for Fourier modes stops a step short of a round length, and one between walls spans it.
    Cell centres and indices could be either; a field that mostly moves one way then speaks for it.
    """

    def digits(length: float) -> int:
        return min(
            next(n for n in range(9) if abs(float(f"{each:.{n}e}") / each - 1) < 1e-6)
            for each in (length, length / np.pi)
        )

    span = float(np.ptp(axis.points))
    if not axis.periodic:
        return False
    is_centred = abs(axis.points[0] / axis.spacing % 1 - 0.5) < 0.01
    if is_centred or (axis.points[0] in (0, 1) and axis.spacing == 1):
        return abs(way) > MOSTLY
    return digits(span + axis.spacing) <= digits(span)


def _comes_and_goes(frames: History) -> Bool[np.ndarray, " field"]:
    """Whether cells turn back, as they do when a pulse passes."""
    net, swing = (sizes(each[None])[0] for each in (frames[-1] - frames[0], np.ptp(frames, axis=0)))
    return net < TURNS_BACK * swing


def _from_ends(
    axis: int, values: History, context: History, misses: Frame
) -> Iterator[tuple[History, Bool[np.ndarray, "lead field"]]]:
    """The doubt from each end that has any, and whether its signal's peak has passed."""
    path = np.moveaxis(np.concatenate([context[-1:], values]), 2 + axis, -1)
    past, missed = np.moveaxis(context, 2 + axis, -1), np.moveaxis(misses, 1 + axis, -1)
    for side in (np.s_[:], np.s_[::-1]):
        signal = _untested(*(each[..., side][..., : len(DEPTHS)] for each in (path, past, missed)))
        if signal.any():
            strength = sizes(signal[1:])
            has_passed = strength < PASSED * np.maximum.accumulate(strength)
            doubt = np.moveaxis(_carried(signal, path)[..., side], -1, 2 + axis)
            yield doubt, np.logical_or.accumulate(has_passed)


def _untested(
    path: Float[np.ndarray, "time field *along depth"],
    past: Float[np.ndarray, "frame field *along depth"],
    misses: Float[np.ndarray, "field *along depth"],
) -> Signal:
    """The edge's departure from its last frame, as far as the backtest has not vouched for it."""
    swing, error = (
        np.nan_to_num(each).reshape(len(each), -1, len(DEPTHS)).max(axis=1)
        for each in (np.ptp(past, axis=0), SHOWN * np.sqrt(misses))
    )
    # An edge that moved, and was followed closely, is known to that closeness.
    unknown = np.max(np.minimum(error, swing) / (swing + 1e-300), axis=1)
    departure = np.nan_to_num(np.abs(path - path[:1]))
    shape = (-1, *[1] * (path.ndim - 3))
    excess = departure - SHOWN * swing.max(axis=1).reshape(*shape, 1)
    signal = np.max(DEPTHS * excess, axis=-1, initial=0)
    is_faint = swing.max(axis=1).reshape(shape) <= FAINT * signal
    return np.where(is_faint, 1, unknown.reshape(shape)) * signal


def _carried(
    signal: Signal, path: Float[np.ndarray, "time field *along cell"]
) -> Float[np.ndarray, "lead field *along cell"]:
    """Each cell has what was at the edge as long ago as the forecast takes to move that far."""
    travelled = _travelled(path)
    sent = travelled[1:, None] - np.arange(path.shape[-1])
    times = np.interp(sent, travelled, np.arange(len(travelled)))
    before = np.minimum(times.astype(int), len(signal) - 2)
    history = np.moveaxis(signal, 0, -1)
    carried = history[..., before] + (times - before) * np.diff(history)[..., before]
    return np.moveaxis(carried, -2, 0)


def _travelled(path: Float[np.ndarray, "time field *along cell"]) -> Float[np.ndarray, " time"]:
    """In cells, by the change of each frame over its slope."""
    change, slope = sizes(np.diff(path, axis=0)), sizes(np.diff(path[1:], axis=-1))
    speeds = np.max(change / np.where(slope > 0, slope, np.inf), axis=1, initial=1e-3)
    return np.append(0, np.cumsum(speeds))
