"""Development equations whose frames are far apart, or carry the error of coarse time steps."""

import numpy as np

from pdecast.experiments.equations.solvers import (
    CONTEXT,
    STEPS,
    Box,
    FieldValues,
    Reference,
    five_point,
)
from pdecast.trajectories.grid import Axis, Grid


def euler_stepped_burgers() -> Reference:
    """u_t = −u u_x + 0.08 u_xx by central differences, and five Euler steps to a frame."""
    box, h, step = Box(2 * np.pi, 64), 2 * np.pi / 64, 0.02
    states = [0.6 * box.random(15)]
    while len(states) < 5 * (CONTEXT + STEPS):
        u = states[-1]
        slope = (np.roll(u, -1) - np.roll(u, 1)) / (2 * h)
        states.append(u + step * (0.08 * five_point(u, h, "wrap") - u * slope))
    grid = Grid((Axis("x", box.points[0], "periodic"),), 5 * step, ("u",))
    return Reference(np.stack(states[::5])[:, None], grid)


def swept_burgers() -> Reference:
    """u_t = −(3 + u) u_x + 0.02 u_xx, whose main modes turn by 1 to 6 radians in a frame."""
    box = Box(2 * np.pi, 128)
    start, linear = {"u": 0.15 * box.random(16, 5)}, [-3j * box.k[0] - 0.02 * box.k2]
    return box.solve(start, linear, lambda u: [-u * box.d(u)], interval=0.35, substeps=100)


def distant_gray_scott() -> Reference:
    """From a stiff start, with frames six times the reaction's own time apart."""
    box = Box(0.3, 48, 48)
    seed = 0.6 * np.exp(-400 * ((box.x[0] - 0.03) ** 2 + 2 * box.x[1] ** 2))
    seed += 0.5 * np.exp(-900 * ((box.x[0] + 0.05) ** 2 + (box.x[1] - 0.04) ** 2))

    def rates(u: FieldValues, v: FieldValues) -> list[FieldValues]:
        return [0.04 * (1 - u) - u * v**2, u * v**2 - 0.1 * v]

    start, linear = {"u": 1 - seed, "v": seed}, [-2e-5 * box.k2, -1e-5 * box.k2]
    return box.solve(start, linear, rates, interval=60, substeps=60)


EQUATIONS = [euler_stepped_burgers, swept_burgers, distant_gray_scott]
