"""Reference solvers. They share no code and no time stepper with the term fit that they test."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from jaxtyping import Float, Inexact
from scipy import fft
from scipy.integrate import solve_ivp

from pdecast.trajectories.grid import Axis, Boundary, Grid

type FieldValues = Inexact[np.ndarray, "*space"]
type Rates = Callable[..., Sequence[Any]]

CONTEXT, STEPS = 16, 32


@dataclass(frozen=True)
class Reference:
    frames: Float[np.ndarray, "time field *space"]
    grid: Grid


class Box:
    """A periodic box, solved by Fourier modes and Runge-Kutta steps with an integrating factor."""

    def __init__(self, length: float, *shape: int, finer: int = 1) -> None:
        """The solution is computed on `finer` times the points that are stored."""
        self.finer, self.length = finer, length
        counts = [finer * count for count in shape]
        self.points = [length * (np.arange(count) / count - 0.5) for count in counts]
        self.x = np.meshgrid(*self.points, indexing="ij")
        waves = (2 * np.pi * fft.fftfreq(count, length / count) for count in counts)
        self.k = np.meshgrid(*waves, indexing="ij")
        self.k2 = np.sum(np.square(self.k), axis=0)

    def apply(self, symbol: Any, u: FieldValues) -> FieldValues:
        result = fft.ifftn(symbol * fft.fftn(u))
        return result if np.iscomplexobj(u) else result.real

    def d(self, u: FieldValues, axis: int = 0, order: int = 1) -> FieldValues:
        return self.apply((1j * self.k[axis]) ** order, u)

    def random(self, seed: int, modes: float = 3) -> FieldValues:
        """A smooth field of unit deviation, with about `modes` waves across the box."""
        white = np.random.default_rng(seed).standard_normal(self.k2.shape)
        u = self.apply(np.exp(-self.k2 * (self.length / (2 * np.pi * modes)) ** 2), white)
        return (u - u.mean()) / u.std()

    def waves(self, seed: int, highest: int) -> FieldValues:
        """Of unit deviation, with up to `highest` waves across the box; alike on any grid."""
        numbers = np.rint(np.array(self.k) * self.length / (2 * np.pi))
        inside = (self.k2 > 0) & (np.sum(numbers**2, axis=0) <= highest**2)
        modes = np.zeros(self.k2.shape, complex)
        modes[inside] = np.random.default_rng(seed).standard_normal((inside.sum(), 2)) @ [1, 1j]
        u = fft.ifftn(modes).real
        return u / u.std()

    def curl(self, *vector: FieldValues) -> list[FieldValues]:
        modes = np.cross(self.k, [fft.fftn(each) for each in vector], axis=0)
        return [fft.ifftn(1j * each).real for each in modes]

    def solenoidal(self, *vector: FieldValues) -> list[FieldValues]:
        """Without its gradient part."""
        pairs = list(zip(self.k, map(fft.fftn, vector), strict=True))
        potential = sum(k * modes for k, modes in pairs) / np.where(self.k2 > 0, self.k2, 1)
        return [fft.ifftn(modes - k * potential).real for k, modes in pairs]

    def solve(
        self,
        start: dict[str, FieldValues],
        linear: Sequence[Any],
        rest: Rates,
        *,
        interval: float,
        substeps: int,
        skip: int = 0,
        context: int = CONTEXT,
    ) -> Reference:
        """Each field obeys û_t = linear û + the transform of its `rest`."""
        space = tuple(range(1, 1 + len(self.k)))
        u = np.stack(list(start.values()))
        cast = np.asarray if np.iscomplexobj(u) else np.real
        h = interval / substeps
        half = np.exp(h / 2 * np.stack([symbol + 0 * self.k2 for symbol in linear]))

        def kick(modes: FieldValues) -> FieldValues:
            rates = np.broadcast_arrays(*rest(*cast(fft.ifftn(modes, axes=space))), u[0])[:-1]
            return h * fft.fftn(rates, axes=space)

        modes, frames = fft.fftn(u, axes=space), [u]
        while len(frames) < skip + context + STEPS:
            for _ in range(substeps):
                a = kick(modes)
                b = kick(half * (modes + a / 2))
                c = kick(half * modes + b / 2)
                d = kick(half * (half * modes + c))
                modes = half * (half * (modes + a / 6) + (b + c) / 3) + d / 6
            frames.append(cast(fft.ifftn(modes, axes=space)))
            modes = fft.fftn(frames[-1], axes=space)
        stored = np.s_[:: self.finer]
        values = np.stack(frames[skip:])[:, :, *[stored] * len(space)]
        points = [axis[stored] for axis in self.points]
        return _reference(values, list(start), points, "periodic", interval)


def by_lines(
    start: dict[str, FieldValues],
    rates: Rates,
    points: Sequence[Float[np.ndarray, " cell"]],
    *,
    interval: float,
    skip: int = 0,
    method: str = "DOP853",
    boundary: Boundary = "wall",
) -> Reference:
    """Integrate `rates(t, *fields)`, which holds its own discretisation, to a tight tolerance."""
    u = np.stack(list(start.values()))
    times = interval * np.arange(skip, skip + CONTEXT + STEPS)
    result = solve_ivp(
        lambda t, flat: np.ravel(rates(t, *flat.reshape(u.shape))),
        (0, times[-1]),
        u.ravel(),
        method,
        times,
        rtol=1e-10,
        atol=1e-12,
    )
    return _reference(result.y.T.reshape(-1, *u.shape), list(start), points, boundary, interval)


def five_point(u: FieldValues, spacing: float, edge: str = "edge") -> FieldValues:
    """The usual Laplacian. NumPy's padding mode `edge` gives no flux through cell faces."""
    padded = np.pad(u, 1, mode=edge)  # type: ignore[call-overload]
    total = reduce(np.add, (np.roll(padded, s, axis) for s in (1, -1) for axis in range(u.ndim)))
    return (total[*[np.s_[1:-1]] * u.ndim] - 2 * u.ndim * u) / spacing**2


def _reference(
    values: FieldValues,
    names: list[str],
    points: Sequence[FieldValues],
    boundary: Boundary,
    interval: float,
) -> Reference:
    """A field whose name starts with an underscore is hidden from the forecaster."""
    shown = [index for index, name in enumerate(names) if not name.startswith("_")]
    values, names = values[:, shown], [names[index] for index in shown]
    if np.iscomplexobj(values):
        values = np.concatenate([values.real, values.imag], axis=1)
        names = [f"{name}_{part}" for part in ("real", "imag") for name in names]
    axes = tuple(Axis(name, axis, boundary) for name, axis in zip("xyz", points, strict=False))
    return Reference(values, Grid(axes, interval, tuple(names)))
