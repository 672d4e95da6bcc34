"""Conservation laws, by Clawpack, by characteristics, or by a plain scheme on many cells."""

from dataclasses import replace
from functools import cache
from itertools import islice

import numpy as np
from flows import FRAMES, packed
from scipy.optimize import newton

from pdecast.sources.simulate.clawpack import evolve, import_clawpack
from pdecast.sources.simulate.euler import Euler
from pdecast.trajectories.grid import Axis, Grid


def centres(count):
    return (np.arange(count) + 0.5) / count


def coarsened(fields, factor):
    return {k: q.reshape(FRAMES, -1, factor).mean(axis=-1) for k, q in fields.items()}


def _by_clawpack(riemann_solver, start, interval, boundary, **constants):
    pyclaw, riemann = import_clawpack()
    grid = Grid((Axis("x", centres(start.shape[1]), boundary),), interval, ())
    solver = pyclaw.ClawSolver1D(getattr(riemann, riemann_solver))
    return np.stack(list(islice(evolve(solver, start, grid, **constants), FRAMES)), axis=1)


@cache
def tube(boundary="periodic", gamma=1.4, cells=200, interval=0.008):
    """Three slabs of gas, on a grid four times finer."""
    x = centres(4 * cells)
    slabs = np.array([[1.0, 0.2, 1.0], [0.3, -0.3, 0.2], [0.7, 0.0, 0.6]])
    rho, u, p = slabs[np.searchsorted([0.3, 0.75], x)].T
    start = np.stack([rho, rho * u, p / (gamma - 1) + rho * u**2 / 2])
    q = _by_clawpack("euler_with_efix_1D", start, interval, boundary, gamma=gamma)
    rho, m, E = coarsened(dict(enumerate(q)), 4).values()
    p = (gamma - 1) * (E - m**2 / rho / 2)
    fields = {"rho": rho, "m": m, "E": E, "u": m / rho, "p": p, "T": p / rho / 287}
    return fields, interval, [centres(cells)], boundary


@cache
def channel(boundary="periodic", current=0.0, interval=0.004):
    """Shallow water with g = 9.81, whose smooth hump breaks into bores."""
    x = centres(800)
    h = 1 + 0.4 * np.exp(-(((x - 0.4) / 0.12) ** 2))
    q = _by_clawpack(
        "shallow_roe_with_efix_1D", np.stack([h, current * h]), interval, boundary, grav=9.81
    )
    h, m = coarsened(dict(enumerate(q)), 4).values()
    return {"h": h, "m": m, "u": m / h}, interval, [centres(200)], boundary


def ringing():
    """Weak sound of many wavelengths, which crosses a seventh of the box in a frame."""
    x, waves = centres(800), np.arange(1, 9)[:, None]
    phases = np.random.default_rng(0).uniform(0, 7, (3, 8, 1))
    rho, u, p = 0.01 * np.sin(2 * np.pi * waves * x + phases).sum(axis=1) + [[1], [0], [1]]
    start = np.stack([rho, rho * u, 1.5 * p + rho * u**2 / 2])
    q = _by_clawpack("euler_with_efix_1D", start, 0.11, "periodic", gamma=5 / 3)
    rho, m, E = coarsened(dict(enumerate(q)), 4).values()
    fields = {"rho": rho, "u": m / rho, "p": (E - m**2 / rho / 2) / 1.5}
    return packed(fields, 0.11, [centres(200)])


@cache
def quadrants():
    """20 frames of a gas in a plane, as means over 24 cells a side of a solution on 96."""
    fine = Euler().grid((96, 96), 0.04)
    frames = np.stack(list(islice(Euler().run(0, 1, fine).frames, 20)))
    return frames.reshape(20, 4, 24, 4, 24, 4).mean((3, 5)), Euler().grid((24, 24), 0.04)


def by_rusanov(flux, start, speed, interval, factor, source=None):
    """Periodic, with limited slopes and Heun's steps. `flux(q, axis)` gives a stack."""
    q = np.stack(list(start.values()))
    rank, cells = q.ndim - 1, q.shape[1]
    substeps = int(2.2 * rank * speed * interval * cells) + 1

    def rate(q):
        total = source(q) if source else 0
        for axis in range(1, 1 + rank):
            back, ahead = q - np.roll(q, 1, axis), np.roll(q, -1, axis) - q
            half = np.maximum(back * ahead, 0) * (back + ahead) / ((back + ahead) ** 2 + 1e-30)
            left, right = q + half, np.roll(q - half, -1, axis)
            faces = flux(left, axis - 1) + flux(right, axis - 1) - speed * (right - left)
            total = total - cells * (faces - np.roll(faces, 1, axis)) / 2
        return total

    frames, h = [q], interval / substeps
    while len(frames) < FRAMES:
        for _ in range(substeps):
            q = q + h / 2 * ((first := rate(q)) + rate(q + h * first))
        frames.append(q)
    split = np.reshape(frames, (FRAMES, len(q), *[cells // factor, factor] * rank))
    means = split.mean(axis=tuple(range(3, 2 + 2 * rank, 2))).swapaxes(0, 1)
    return packed(dict(zip(start, means, strict=True)), interval, [centres(cells // factor)] * rank)


def over_a_bed():
    """Shallow water with g = 1 over the bed b, which the grid holds as a static field."""
    x = centres(800)
    bed, slope = 0.1 * np.sin(2 * np.pi * x), 0.2 * np.pi * np.cos(2 * np.pi * x)
    frames, grid = by_rusanov(
        lambda q, _: np.stack([q[1], q[1] ** 2 / q[0] + q[0] ** 2 / 2]),
        {"h": 1 - bed + 0.5 * (abs(x - 0.4) < 0.15), "m": 0 * x},
        speed=1.6,
        interval=0.015,
        factor=4,
        source=lambda q: np.stack([0 * x, -q[0] * slope]),
    )
    return frames, replace(grid, static={"b": bed.reshape(-1, 4).mean(axis=1)})


def onto_a_dry_bed():
    """Ritter's exact dam break with g = 1, as means over 200 cells."""
    speed = np.clip((centres(3200) - 0.35) / (0.006 * np.arange(4, 4 + FRAMES)[:, None]), -1, 2)
    h = (2 - speed) ** 2 / 9
    fields = coarsened({"h": h, "m": h * 2 / 3 * (1 + speed)}, 16)
    return packed(fields, 0.006, [centres(200)], "open")


def breaking_wave(cells=128):
    """Inviscid Burgers from 0.5 + sin x, exactly, at points. It breaks at frame 20."""
    x, t = 2 * np.pi * np.arange(cells) / cells, 0.05 * np.arange(FRAMES)[:, None]
    place = (x - 0.5 * t + np.pi) % (2 * np.pi) - np.pi
    # Up to the shock, which stays at ±π, the characteristics come from the same side of zero.
    foot = newton(lambda s: s + t * np.sin(s) - place, place / (1 + t), lambda s: 1 + t * np.cos(s))
    return packed({"u": 0.5 + np.sin(foot)}, 0.05, [x])
