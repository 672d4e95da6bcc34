"""Solutions known in closed form, which no solver of ours has touched."""

from dataclasses import dataclass

import numpy as np
import pytest
from numpy.polynomial import chebyshev

from pdecast.scores import nrmse
from pdecast.trajectories.grid import Axis, Grid


@dataclass
class Exact:
    frames: np.ndarray
    grid: Grid

    @property
    def context(self):
        return self.frames[None, :16]

    def errors(self, forecast):
        return nrmse(forecast.values, self.frames[None, 16 : 16 + forecast.values.shape[1]])[0]


def sampled(formula, interval, boundary, *points, fields=("u",)):
    t, *space = np.meshgrid(interval * np.arange(48), *points, indexing="ij")
    frames = np.reshape(formula(t, *space), (len(fields), *t.shape)).swapaxes(0, 1)
    axes = tuple(Axis(name, axis, boundary) for name, axis in zip("xyz", points, strict=False))
    return Exact(frames, Grid(axes, interval, fields))


def circle(count, length=2 * np.pi):
    return np.linspace(-length / 2, length / 2, count, endpoint=False)


def cole_hopf(t, x):
    """u_t = −u u_x + 0.1 u_xx."""
    modes = [(k, a * np.exp(-0.1 * k**2 * t), k * x + k) for k, a in [(1, 0.6), (2, 0.25)]]
    heat = 1 + sum(size * np.cos(phase) for _, size, phase in modes)
    return 0.2 * sum(k * size * np.sin(phase) for k, size, phase in modes) / heat


def two_solitons(t, x):
    """u_t = −6 u u_x − u_xxx."""
    t = t - 0.1
    top = 3 + 4 * np.cosh(2 * x - 8 * t) + np.cosh(4 * x - 64 * t)
    return 12 * top / (3 * np.cosh(x - 28 * t) + np.cosh(3 * x - 36 * t)) ** 2


def breather(t, x):
    """i u_t = −u_xx / 2 − |u|² u."""
    top = 4 * np.exp(0.5j * t) * (np.cosh(3 * x) + 3 * np.exp(4j * t) * np.cosh(x))
    u = top / (np.cosh(4 * x) + 4 * np.cosh(2 * x) + 3 * np.cos(4 * t))
    return [u.real, u.imag]


def modes(shape, course):
    return lambda t, x: sum(course(k * np.pi, t) * shape(k * np.pi * x) / k for k in (1, 2, 3, 5))


def decay(k, t):
    return np.exp(-0.05 * k**2 * t)


def plate(t, x, y):
    """u_t = 0.1 u_xx + 0.03 u_yy − u_y."""
    waves = [(1, 0), (0, 1), (1, 2), (3, -1), (2, 2), (0, 3), (4, 1)]
    return sum(
        np.exp(-(0.1 * a * a + 0.03 * b * b) * t) * np.cos(a * x + b * (y - t) + a)
        for a, b in waves
    )


def heated_end(t, x):
    """u_t = u_xx in a window on a half-line, so that both ends move."""
    return sum(np.exp(-k * x) * np.cos(2 * k * k * t - k * x) for k in (1, 2))


ENDS, CENTRES = np.linspace(0, 1, 65), (np.arange(64) + 0.5) / 64
SOLUTIONS = {
    "burgers": lambda: sampled(cole_hopf, 0.1, "periodic", circle(128)),
    "solitons": lambda: sampled(two_solitons, 0.004, "periodic", circle(384, 30)),
    "breather": lambda: sampled(
        breather, 0.02, "periodic", circle(512, 40), fields=("u_real", "u_imag")
    ),
    "fourth order": lambda: sampled(
        modes(np.sin, lambda k, t: np.exp(-1e-4 * k**4 * t)), 0.1, "periodic", circle(1024, 2)
    ),
    "cold ends": lambda: sampled(modes(np.sin, decay), 0.02, "wall", ENDS),
    "cold faces": lambda: sampled(modes(np.sin, decay), 0.02, "wall", CENTRES),
    "closed faces": lambda: sampled(modes(np.cos, decay), 0.02, "wall", CENTRES),
    "chebyshev": lambda: sampled(modes(np.sin, decay), 0.02, "wall", chebyshev.chebpts1(96)),
    "long wall": lambda: sampled(modes(np.sin, decay), 0.02, "wall", np.linspace(0, 1, 5000)),
    "heated end": lambda: sampled(heated_end, 0.05, "wall", ENDS),
    "string": lambda: sampled(modes(np.sin, lambda k, t: np.cos(k * t)), 0.03, "wall", ENDS),
    "plate": lambda: sampled(plate, 0.1, "periodic", circle(24), circle(20)),
}


@pytest.fixture
def exact(request):
    """Burgers, or the solution that an indirect parameter names."""
    return SOLUTIONS[getattr(request, "param", "burgers")]()
