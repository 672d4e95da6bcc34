"""Tell from a few frames whether an axis is periodic, and whether it repeats its end point.

Join the two ends into a seam. On a periodic axis the seam is a place like any other, so a
polynomial extrapolates across it as well as it does just inside. At a wall it meets a jump, a
kink or a jump in curvature. A wall that it cannot see, because the solution is symmetric about it,
is one across which a periodic forecast is right too.
"""

import math
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

type GridLines = Float[np.ndarray, "time line cell"]
type PredictionErrors = Float[np.ndarray, "place time"]

ORDERS = (1, 2, 3, 4, 6)
# How many places inside each end show what an ordinary extrapolation error is.
NEIGHBOURS = 4
# A seam is broken when its error is this many times theirs. High orders, whose errors vary more
# from cell to cell, need twice their order.
BROKEN = 4.0
# Below this share of a field's range, what happens at the seam does not matter.
NEGLIGIBLE = 1e-7
# Enough lines along the axis to judge it by.
MAX_LINES = 64


@dataclass(frozen=True)
class Seam:
    periodic: bool
    repeats_end: bool
    quiet: bool = False
    """The ends are flat, or hold only noise, so the frames cannot tell."""


def find_seam(frames: Float[np.ndarray, "time field *space"], axis: int) -> Seam:
    """Judge space axis number `axis`, whose points are evenly spaced."""
    fields = _fields_as_lines(frames, axis)
    if frames.shape[2 + axis] > ORDERS[-1] + NEIGHBOURS and not any(map(_ends_never_meet, fields)):
        for repeats in _readings(fields):
            verdicts = [_is_broken(lines[..., :-1] if repeats else lines) for lines in fields]
            if not any(verdicts):
                return Seam(True, repeats, quiet=all(each is None for each in verdicts))
    return Seam(periodic=False, repeats_end=False)


def repeats_end(frames: Float[np.ndarray, "time field *space"], axis: int) -> bool:
    """Whether the last point of an axis that is known to be periodic is its first one again."""
    return frames.shape[2 + axis] > NEIGHBOURS and _readings(_fields_as_lines(frames, axis))[0]


def _readings(fields: list[GridLines]) -> list[bool]:
    """Whether the end point is a repeat: the answers that are possible, the likelier first."""
    if not fields:
        return [False]
    first, second, last_but_one, last = (
        np.concatenate([lines[..., cell] for lines in fields], axis=1) for cell in (0, 1, -2, -1)
    )
    gap = _rms(last - first, axis=1)
    step = np.minimum(_rms(second - first, axis=1), _rms(last - last_but_one, axis=1))
    # Frame by frame, so that one passing front does not decide. Neighbours score a half.
    sloped = gap + step > 0
    if not sloped.any() or np.mean(gap[sloped] / (gap + step)[sloped]) > 0.25:
        return [False]
    # Cell centres on either side of a mirror are equal too, but then so are the next two in.
    if _rms(last_but_one - second) > max(10 * _rms(gap), _rms(step) / 2):
        return [True]
    # The smoother reading wins. In a close call, ends that agree to the last bit are a copy, as
    # a solver's mirror images seldom do.
    exact = all((lines == lines[..., ::-1]).all(axis=(0, 1))[1:16].any() for lines in fields)
    benefit = 1 if gap.any() or exact else 3
    kept, dropped = (
        sum(_rms(_errors(lines[..., :end], 3)[0]) for lines in fields) for end in (None, -1)
    )
    return [True, False] if dropped < benefit * kept else [False, True]


def _fields_as_lines(frames: Float[np.ndarray, "time field *space"], axis: int) -> list[GridLines]:
    """The fields that vary, each scaled to a range of one."""
    fields = []
    for field in np.moveaxis(frames, (1, 2 + axis), (0, -1)):
        lines = field.reshape(len(field), -1, field.shape[-1])
        lines = lines[:, :: math.ceil(lines.shape[1] / MAX_LINES)]
        lines = np.where(np.isfinite(lines), lines, np.nan)
        low, high = np.fmin.reduce(lines, axis=None), np.fmax.reduce(lines, axis=None)
        if high > low:
            fields.append((lines - low) / (high - low))
    return fields


def _ends_never_meet(lines: GridLines) -> bool:
    return bool(np.isnan(lines[..., 0] + lines[..., -1]).all())


def _is_broken(lines: GridLines) -> bool | None:
    """Whether the seam stands out, or None if nothing happens near it."""
    floor, noise = max(NEGLIGIBLE, _rounding_step(lines)), _noise(lines)
    if lines.shape[1] > 1 and any(_is_the_largest_jump(lines, n, floor) for n in ORDERS):
        return True
    active = False
    while True:
        level = max(noise, floor)
        errors = {order: _errors(lines, order) for order in ORDERS}
        if any(_stands_out(*errors[order], level, max(BROKEN, 2 * order)) for order in ORDERS):
            return True
        active |= any(inside.max() > BROKEN * level for _, inside in errors.values())
        # Averaging cells lifts a kink out of noise. Where there is more than noise, it would
        # make a thin but smooth layer look like a kink.
        only_noise = errors[ORDERS[-1]][1].max() < BROKEN * level
        if not only_noise or noise <= floor or lines.shape[-1] < 8 * NEIGHBOURS:
            return False if active else None
        lines, noise = _coarsened(lines), noise / math.sqrt(2)


def _is_the_largest_jump(lines: GridLines, order: int, floor: float) -> bool:
    """A rough field cannot be extrapolated anywhere, but over many lines its jumps even out."""
    wrapped = np.concatenate([lines[..., -order:], lines], axis=-1)
    jumps = np.median(_rms(np.diff(wrapped, order), axis=1), axis=0)
    return bool(jumps[:order].max() > np.clip(order, 2, BROKEN) * max(jumps[order:].max(), floor))


def _stands_out(
    across: PredictionErrors, inside: PredictionErrors, noise: float, factor: float
) -> bool:
    # Pooling frames shows a lasting break that is hardly above the noise.
    typical_across, typical_inside = (np.median(each, axis=-1).max() for each in (across, inside))
    signal = math.sqrt(max(typical_inside**2 - noise**2, 0))
    if typical_across > max(factor * signal, noise * (1 + 5 / math.sqrt(across.shape[-1]))):
        return True
    # Something may reach a wall in a few frames only. A sharp front that crosses a periodic seam
    # breaks it too, but then moves on, and is as sharp inside just before or after.
    seam, ordinary = across.max(axis=0), np.maximum(inside.max(axis=0), noise)
    broken = seam > factor * ordinary
    lively = np.maximum(seam, ordinary) > factor * noise
    lasting = (broken[1:] & broken[:-1]).any()
    unmatched = (seam > factor * ordinary.max()).any()
    return bool(lasting and (unmatched or broken.sum() > 0.6 * lively.sum()))


def _errors(lines: GridLines, order: int) -> tuple[PredictionErrors, PredictionErrors]:
    """Extrapolation errors across the seam and just inside it, from both sides.

    They are scaled so that white noise gives its own spread.
    """
    sides = (lines, lines[..., ::-1])
    reach = order + NEIGHBOURS
    ends = np.stack([np.concatenate([s[..., -1:], s[..., :reach]], axis=-1) for s in sides])
    errors = _rms(np.diff(ends, order), axis=2) / math.sqrt(math.comb(2 * order, order))
    return errors[..., 0], np.concatenate(errors[..., 1:].swapaxes(1, 2))


def _noise(lines: GridLines) -> float:
    """The spread of white noise, from differences of so high an order that little else is left."""
    order = min(ORDERS[-1], lines.shape[-1] - 1)
    sizes = np.abs(np.diff(lines, order)) / math.sqrt(math.comb(2 * order, order))
    sizes = sizes[np.isfinite(sizes)]
    return 1.48 * float(np.median(sizes)) if sizes.size else 0.0


def _rounding_step(lines: GridLines) -> float:
    """The step of values that were rounded so far that they are often flat, and show no noise."""
    steps = np.abs(np.diff(lines))
    smallest = float(steps.min(where=steps > 0, initial=np.inf))
    return smallest if smallest < 0.01 and (steps == 0).mean() > 0.1 else 0.0


def _coarsened(lines: GridLines) -> GridLines:
    """Average pairs of cells. An odd cell is dropped from the middle, far from the seam."""
    if lines.shape[-1] % 2:
        lines = np.delete(lines, lines.shape[-1] // 2, axis=-1)
    return (lines[..., ::2] + lines[..., 1::2]) / 2


def _rms(values: np.ndarray, axis: int | None = None) -> np.ndarray:
    """Masked cells are left out, and where there are no others the result is zero."""
    counted = np.maximum(np.isfinite(values).sum(axis=axis), 1)
    return np.sqrt(np.nansum(values**2, axis=axis) / counted)
