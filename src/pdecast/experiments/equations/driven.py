"""Development equations with sources, coefficients and inputs, whether stored or not."""

from dataclasses import replace

import numpy as np

from pdecast.experiments.equations.solvers import (
    CONTEXT,
    STEPS,
    Box,
    FieldValues,
    Reference,
    by_lines,
    five_point,
)


def shoaling_waves() -> Reference:
    """η_t = −(H u)_x, u_t = −η_x, with the depth H stored as a static field."""
    box = Box(12, 192)
    depth, pulse = 1 - 0.6 / np.cosh(2 * box.x[0]) ** 2, np.exp(-3 * (box.x[0] + 1.5) ** 2)
    solution = box.solve(
        {"eta": pulse, "u": pulse},
        [0, 0],
        lambda eta, u: [-box.d(depth * u), -box.d(eta)],
        interval=0.1,
        substeps=20,
    )
    return replace(solution, grid=replace(solution.grid, static={"H": depth}))


def gusts() -> Reference:
    """c_t = −(v c)_x + 0.01 c_xx, with a given wind v that obeys no equation."""
    box, interval = Box(2 * np.pi, 96), 0.06

    def wind(t: float) -> FieldValues:
        return 0.4 + 0.3 * np.cos(box.x[0] - t**2) + 0.2 * np.sin(2 * box.x[0]) * np.sin(6 * t)

    solution = by_lines(
        {"c": 1 + 0.3 * box.random(10)},
        lambda t, c: [0.01 * box.d(c, 0, 2) - box.d(wind(t) * c)],
        box.points,
        interval=interval,
        boundary="periodic",
    )
    given = np.stack([wind(interval * frame) for frame in range(CONTEXT + STEPS)])
    return replace(solution, grid=replace(solution.grid, given={"v": given}))


def stirred_burgers() -> Reference:
    """u_t = −u u_x + 0.05 u_xx + s(x), with a random source that is not stored."""
    box = Box(2 * np.pi, 128)
    start, source = {"u": 0.5 * box.random(11)}, 0.5 * box.random(12, 6)
    return box.solve(
        start, [-0.05 * box.k2], lambda u: [source - u * box.d(u)], interval=0.05, substeps=20
    )


def flickering_lamp() -> Reference:
    """T_t = 0.01 ∇²T + (1 + cos 9t) s(x, y) between closed walls, with s not stored."""
    x = (np.arange(32) + 0.5) / 32
    lamp = 3 * np.exp(-50 * ((x[:, None] - 0.3) ** 2 + (x - 0.6) ** 2))
    return by_lines(
        {"T": 0 * lamp},
        lambda t, u: [0.01 * five_point(u, 1 / 32) + (1 + np.cos(9 * t)) * lamp],
        [x, x],
        interval=0.05,
    )


def layered_rod() -> Reference:
    """u_t = (D u_x)_x by finite volumes, with a diffusivity D that is not stored."""
    faces = np.linspace(0, 1, 81)
    x, diffusivity = (faces[1:] + faces[:-1]) / 2, 0.01 + 0.007 * np.tanh(10 * faces[1:-1] - 4)
    return by_lines(
        {"u": np.cos(3 * np.pi * x) + 0.5 * np.cos(7 * np.pi * x)},
        lambda t, u: [80**2 * np.diff(np.pad(diffusivity * np.diff(u), 1))],
        [x],
        interval=0.03,
        skip=2,
    )


def lens() -> Reference:
    """u_tt = c² u_xx, given neither the velocity nor the speed c."""
    box = Box(2 * np.pi, 128)
    start, speed = {"u": box.random(13, 4), "_v": 0 * box.k2}, 1 + 0.15 * box.random(14, 5)
    return box.solve(
        start, [0, 0], lambda u, v: [v, speed**2 * box.d(u, 0, 2)], interval=0.08, substeps=20
    )


EQUATIONS = [shoaling_waves, gusts, stirred_burgers, flickering_lamp, layered_rod, lens]
