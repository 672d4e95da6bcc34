"""The doubt that spreads from an edge whose condition the frames have not shown.

Whatever reaches such an edge may leave, come back, come back upside down, or come in at the other
end. These differ by about the signal at the edge, carried inward at the speed at which it came.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from pdecast.forecasters.norms import Errors, History, per_cell, sizes
from pdecast.forecasters.trust.growth import RECENT
from pdecast.scores import blocks
from pdecast.trajectories.grid import Axis, Grid

type Frame = Float[np.ndarray, "field *space"]
type Lines = Float[np.ndarray, "field *along cell"]
"""A frame with one of its axes put last."""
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
    cells: History
    """How far each value might be from what other conditions would give."""
    warnings: list[str]

    @classmethod
    def raised(
        cls, values: History, errors: Errors, context: History, misses: Frame, grid: Grid
    ) -> "EdgeDoubt":
        """On a forecast with these `errors`, whose backtest had these `misses`.

        Its `values` give way, in place, where a guess is about as likely to be wrong as right.
        """
        edges = [
            _Edge(axis, index, ends, values, context)
            for index, axis in enumerate(grid.axes)
            if (axis.inferred or not axis.periodic) and len(axis.points) >= 4 * len(DEPTHS)
            if (ends := list(_ends(index, values, context, misses)))
        ]
        if not edges:
            return cls(np.broadcast_to(0.0, values.shape), [])
        cells, noticed = np.zeros(values.shape), np.maximum(errors, 1e-3 * sizes(values))
        for lead, frame in enumerate(values):
            before = frame.copy()
            for edge in edges:
                cells[lead] = np.fmax(cells[lead], edge.give_way(frame, lead, errors[lead]))
            cells[lead] = np.maximum(cells[lead], np.abs(frame - before) / 2)
        warnings = [
            _warning(edge.axis, int(matters.argmax()) + 1)
            for edge in edges
            if (matters := (edge.doubts > noticed).any(axis=1)).any()
        ]
        return cls(cells, warnings)


class _End(NamedTuple):
    side: slice
    """Puts the cells of an axis in order from this end."""
    signal: Signal
    has_passed: Bool[np.ndarray, "lead field"]
    """Whether the signal's peak has."""


class _Edge:
    """The ends of one axis that a forecast reaches. It takes that forecast's frames in turn."""

    def __init__(
        self, axis: Axis, index: int, ends: list[_End], values: History, context: History
    ) -> None:
        self.axis, self._index, self._ends = axis, 1 + index, ends
        recent, self._last = context[-RECENT:], np.moveaxis(context[-1], 1 + index, -1)
        self._travelled, self._way = _travelled(values, context[-1], index), _way(recent, index)
        self._is_likely = _likely_periodic(axis, self._way)
        self._is_pulse = np.any([end.has_passed for end in ends], axis=0) | _comes_and_goes(recent)
        self._low, self._high = (np.moveaxis(f(recent, 0), 1 + index, -1) for f in (np.min, np.max))
        self._quiet = np.mean([self._last[..., end.side][..., :1] for end in ends], axis=0)
        self._has_reached = np.zeros(values.shape[1], bool)
        self.doubts = np.zeros(values.shape[:2])
        """Their size at each lead."""

    def give_way(self, frame: Frame, lead: int, errors: Float[np.ndarray, " field"]) -> Frame:
        """Changes `frame` where this edge puts it in doubt, and returns that doubt."""
        lines = np.moveaxis(frame, self._index, -1)
        doubt = np.fmax.reduce([self._carried(end, lead) for end in self._ends])
        doubt *= LIKELY_SHARE if self._is_likely else SHARE
        self.doubts[lead] = sizes(doubt[None])[0]
        if self._is_likely:
            pass
        elif self.axis.periodic and abs(self._way) > WHOLLY:
            self._has_reached |= self.doubts[lead] > errors
            self._flow_out(lines[..., :: int(np.sign(self._way))], lead)
        else:  # A front that meets an end stays, whatever the end is like.
            self._fade(lines, doubt * per_cell(self._is_pulse[[lead]], doubt[None])[0])
        return np.moveaxis(doubt, -1, self._index)

    def _carried(self, end: _End, lead: int) -> Lines:
        """Each cell has what was at the end as long ago as the forecast takes to move that far."""
        sent = self._travelled[1 + lead] - np.arange(len(self.axis.points))
        times = np.interp(sent, self._travelled, np.arange(len(self._travelled)))
        before = np.minimum(times.astype(int), len(end.signal) - 2)
        early, late = (np.moveaxis(end.signal[each], 0, -1) for each in (before, before + 1))
        return (early + (times - before) * (late - early))[..., end.side]

    def _fade(self, lines: Lines, doubt: Lines) -> None:
        """To the quiet ends' level, in the cells that are no farther from it than the doubt.

        A cell stays within the values that it has had, so a sloping background is kept.
        """
        self._low, self._high = np.minimum(self._low, lines), np.maximum(self._high, lines)
        quiet = np.where(np.isnan(self._quiet), self._last, self._quiet)
        excess = lines - np.clip(quiet, self._low, self._high)
        with np.errstate(invalid="ignore"):
            share = doubt**2 / np.maximum(excess**2, doubt**2)
        np.subtract(lines, share * excess, out=lines, where=share > 0, casting="same_kind")

    def _flow_out(self, downstream: Lines, lead: int) -> None:
        """A periodic forecast loses what has come round: the end upstream stays as it is."""
        upstream = self._last[..., [0 if self._way > 0 else -1]]
        has_entered = np.arange(downstream.shape[-1]) < self._travelled[1 + lead]
        zone = has_entered & per_cell(self._has_reached[None], downstream[None])[0]
        np.copyto(downstream, upstream, where=zone & ~np.isnan(downstream + upstream))


def _way(frames: History, axis: int) -> float:
    """1 if the field only moves up the axis, −1 if only down it, and 0 if both ways alike."""
    product, changes, slopes = 0.0, 0.0, 0.0
    for now, frame in enumerate(frames):
        near = frames[max(now - 1, 0) : now + 2]
        change = np.nan_to_num(np.subtract(near[-1], near[0], dtype=np.float64)) / (len(near) - 1)
        slope = np.gradient(np.nan_to_num(frame.astype(np.float64)), axis=1 + axis)
        product += np.vdot(change, slope)
        changes, slopes = changes + np.vdot(change, change), slopes + np.vdot(slope, slope)
    return float(-product / (np.sqrt(changes) * np.sqrt(slopes) + 1e-300))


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


def _ends(axis: int, values: History, context: History, misses: Frame) -> Iterator[_End]:
    """Those that have any doubt."""
    for side in (np.s_[:], np.s_[::-1]):
        later, past, missed = (
            np.moveaxis(each, 2 + axis, -1)[..., side][..., : len(DEPTHS)].astype(np.float64)
            for each in (values, context, misses[None])
        )
        if (signal := _untested(np.concatenate([past[-1:], later]), past, missed[0])).any():
            strength = sizes(signal[1:])
            has_passed = strength < PASSED * np.maximum.accumulate(strength)
            yield _End(side, signal, np.logical_or.accumulate(has_passed))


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


def _travelled(values: History, last: Frame, axis: int) -> Float[np.ndarray, " time"]:
    """In cells from the last frame on, by the change of each frame over its slope."""
    change = np.concatenate([sizes(values[:1], last), sizes(values[1:], values[:-1])])
    slope = np.concatenate([sizes(np.diff(values[each], axis=2 + axis)) for each in blocks(values)])
    speeds = np.max(change / np.where(slope > 0, slope, np.inf), axis=1, initial=1e-3)
    return np.append(0, np.cumsum(speeds))
