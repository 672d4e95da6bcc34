"""The equations on which the term fit and the expected error were tuned."""

from dataclasses import replace

import numpy as np
from numpy.polynomial import chebyshev

from pdecast.experiments.equations import coarse, driven
from pdecast.experiments.equations.solvers import Box, FieldValues, Reference, by_lines, five_point


def burgers() -> Reference:
    """u_t = −u u_x + 0.01 u_xx on 1024 points, with steep fronts."""
    box = Box(2 * np.pi, 1024)
    start = {"u": 0.5 * box.random(0)}
    return box.solve(
        start, [-0.01 * box.k2], lambda u: [-u * box.d(u)], interval=0.05, substeps=40, skip=10
    )


def unresolved_shocks() -> Reference:
    """u_t = −u u_x + 0.004 u_xx on too few points for its shocks."""
    box = Box(2 * np.pi, 256, finer=8)
    start = {"u": 0.5 * box.random(1) + 0.3}
    return box.solve(
        start, [-4e-3 * box.k2], lambda u: [-u * box.d(u)], interval=0.05, substeps=40, skip=20
    )


def korteweg_de_vries() -> Reference:
    """u_t = −6 u u_x − u_xxx: two solitons, the taller moving a third of its width per frame."""
    box = Box(50, 256, finer=2)
    tall, low = (c / 2 / np.cosh(c**0.5 / 2 * (box.x[0] - at)) ** 2 for c, at in [(3, -10), (1, 0)])
    return box.solve(
        {"u": tall + low},
        [1j * box.k[0] ** 3],
        lambda u: [-6 * u * box.d(u)],
        interval=0.2,
        substeps=400,
    )


def kawahara() -> Reference:
    """u_t = −u u_x − u_xxx + u_xxxxx."""
    box = Box(100, 128)
    start, linear = {"u": 0.5 * box.random(9, 6)}, [1j * (box.k[0] ** 3 + box.k[0] ** 5)]
    return box.solve(start, linear, lambda u: [-u * box.d(u)], interval=0.3, substeps=200)


def kuramoto_sivashinsky() -> Reference:
    """u_t = −u u_x − u_xx − u_xxxx, chaotic, with frames a whole time unit apart."""
    box = Box(22 * np.pi, 256)
    start, linear = {"u": box.random(2, 8)}, [box.k2 - box.k2**2]
    return box.solve(start, linear, lambda u: [-u * box.d(u)], interval=1, substeps=100, skip=30)


def schrodinger() -> Reference:
    """i u_t = −u_xx/2 − |u|² u: a breather."""
    box = Box(30, 256, finer=2)
    start = {"u": 2 / np.cosh(box.x[0]) + 0j}
    return box.solve(
        start, [-0.5j * box.k2], lambda u: [1j * abs(u) ** 2 * u], interval=0.04, substeps=80
    )


def cahn_hilliard() -> Reference:
    """u_t = ∇²(u³ − u − ∇²u) in 2D."""
    box = Box(40, 64, 64)
    return box.solve(
        {"u": 0.3 * box.random(3, 5)},
        [box.k2 - box.k2**2],
        lambda u: [box.apply(-box.k2, u**3)],
        interval=0.5,
        substeps=50,
        skip=10,
    )


def gray_scott() -> Reference:
    """Spots that divide, from five-point stencils on 128 × 128, with frames 20 time units apart."""
    box = Box(128, 128, 128)
    seeds = 1 / (1 + np.exp(-4 * (box.random(4, 6) - 1)))

    def rates(t: float, u: FieldValues, v: FieldValues) -> list[FieldValues]:
        return [
            0.16 * five_point(u, 1, "wrap") - u * v**2 + 0.035 * (1 - u),
            0.08 * five_point(v, 1, "wrap") + u * v**2 - 0.095 * v,
        ]

    start = {"u": 1 - seeds / 2, "v": seeds / 4}
    return by_lines(start, rates, box.points, interval=20, skip=5, boundary="periodic")


def fitzhugh_nagumo() -> Reference:
    """PDEBench's diffusion-reaction on 128 × 128 cells, from its stiff start in white noise."""
    x = (np.arange(128) + 0.5) / 64 - 1

    def rates(t: float, u: FieldValues, v: FieldValues) -> list[FieldValues]:
        return [
            1e-3 * five_point(u, 1 / 64) + u - u**3 - 5e-3 - v,
            5e-3 * five_point(v, 1 / 64) + u - v,
        ]

    u, v = np.random.default_rng(5).standard_normal((2, 128, 128))
    return by_lines({"u": u, "v": v}, rates, [x, x], interval=0.05)


def vorticity() -> Reference:
    """Two-dimensional Navier-Stokes flow, given its vorticity alone."""
    box = Box(2 * np.pi, 64, 64)

    def transport(w: FieldValues) -> list[FieldValues]:
        stream = box.apply(1 / np.maximum(box.k2, 1), w)
        return [box.d(stream, 0) * box.d(w, 1) - box.d(stream, 1) * box.d(w, 0)]

    start = {"w": 2 * box.random(6)}
    return box.solve(start, [-0.01 * box.k2], transport, interval=0.2, substeps=10)


def porous_medium() -> Reference:
    """u_t = (u²)_xx between closed walls that lie on the end points."""
    x = np.linspace(-2, 2, 129)
    start = {"u": 0.05 + np.exp(-8 * (x - 0.5) ** 2)}
    return by_lines(
        start,
        lambda t, u: [five_point(u**2, 1 / 32, "reflect")],
        [x],
        interval=0.01,
        method="LSODA",
    )


def varying_wind() -> Reference:
    """u_t = −(1 + sin(x)/2) u_x + 0.02 u_xx."""
    box = Box(2 * np.pi, 128)
    wind = 1 + np.sin(box.x[0]) / 2
    start = {"u": box.random(7)}
    return box.solve(
        start, [-0.02 * box.k2], lambda u: [-wind * box.d(u)], interval=0.1, substeps=40
    )


def plucked_string() -> Reference:
    """u_tt = u_xx with fixed ends, given the displacement alone."""
    x = np.linspace(0, 1, 201)
    inside = (x > 0) & (x < 1)
    start = {"u": np.exp(-100 * (x - 0.4) ** 2) * inside, "_v": 0 * x}
    return by_lines(start, lambda t, u, v: [v, five_point(u, 0.005) * inside], [x], interval=0.03)


def drum() -> Reference:
    """Wave, 2D, clamped and damped, given the displacement alone: u_tt = u_xx + u_yy − 0.3 u_t."""
    x = np.linspace(0, 1, 65)
    inside = np.pad(np.ones((63, 63)), 1)
    bump = np.exp(-60 * ((x[:, None] - 0.4) ** 2 + (x - 0.55) ** 2)) * inside

    def rates(t: float, u: FieldValues, v: FieldValues) -> list[FieldValues]:
        return [v, (five_point(u, 1 / 64) - 0.3 * v) * inside]

    return by_lines({"u": bump, "_v": 0 * bump}, rates, [x, x], interval=0.03)


def sine_gordon() -> Reference:
    """u_tt = u_xx − sin u, given the displacement alone."""
    box = Box(40, 256)
    start = {"u": 2 * box.random(8, 4), "_v": 0 * box.k2}
    return box.solve(
        start, [0, 0], lambda u, v: [v, box.d(u, 0, 2) - np.sin(u)], interval=0.4, substeps=40
    )


def driven_rod() -> Reference:
    """u_t = 0.1 u_xx, with one end heated periodically and the other cooled (Robin)."""
    x, h = np.linspace(0, 1, 101, retstep=True)

    def rates(t: float, u: FieldValues) -> list[FieldValues]:
        rate = 0.1 * five_point(u, h, "reflect")
        rate[0], rate[-1] = 3 * np.cos(3 * t), rate[-1] - 0.1 * 4 * u[-1] / h
        return [rate]

    return by_lines({"u": np.sin(2.5 * x) ** 2}, rates, [x], interval=0.05, skip=4, method="LSODA")


def outflow() -> Reference:
    """u_t = −u_x + 0.01 u_xx in a window that pulses leave."""
    box = Box(16, 512)
    start = {"u": np.exp(-6 * (box.x[0] + 0.7) ** 2) + np.exp(-6 * (box.x[0] - 1.2) ** 2)}
    whole = box.solve(
        start, [-1j * box.k[0] - 0.01 * box.k2], lambda u: [0], interval=0.05, substeps=1
    )
    axis = replace(whole.grid.axes[0], points=box.points[0][160:320], boundary="open")
    return Reference(whole.frames[..., 160:320], replace(whole.grid, axes=(axis,)))


def chebyshev_burgers() -> Reference:
    """u_t = −u u_x + 0.05 u_xx, zero at the walls, on Gauss points as Dedalus stores it."""
    nodes = np.array([-1, *chebyshev.chebpts1(64), 1])
    to_series = np.linalg.inv(chebyshev.chebvander(nodes, 65))
    first, second = (chebyshev.chebval(nodes, chebyshev.chebder(to_series, m)).T for m in (1, 2))

    def rates(t: float, u: FieldValues) -> list[FieldValues]:
        return [0.05 * second[1:-1, 1:-1] @ u - u * (first[1:-1, 1:-1] @ u)]

    x = nodes[1:-1]
    start = {"u": (1 - x**2) * (0.5 + np.sin(4 * x))}
    return by_lines(start, rates, [x], interval=0.03, skip=2, method="Radau")


def flame_front() -> Reference:
    """u_t = −u_xx − u_xxxx − (u_x² − mean(u_x²))/2."""
    box = Box(60, 160)

    def rest(u: FieldValues) -> list[FieldValues]:
        return [(np.mean(box.d(u) ** 2) - box.d(u) ** 2) / 2]

    start, linear = {"u": box.random(17, 8)}, [box.k2 - box.k2**2]
    return box.solve(start, linear, rest, interval=0.2, substeps=20, skip=100)


def rossby_waves() -> Reference:
    """Vorticity on a β-plane: w_t = −J(ψ, w) − 3 ψ_x + 0.02 ∇²w, with ∇²ψ = w."""
    box = Box(2 * np.pi, 48, 48)

    def transport(w: FieldValues) -> list[FieldValues]:
        stream = box.apply(-1 / np.maximum(box.k2, 1), w)
        return [box.d(stream, 1) * box.d(w, 0) - box.d(stream, 0) * (box.d(w, 1) + 3)]

    return box.solve({"w": box.random(18)}, [-0.02 * box.k2], transport, interval=0.1, substeps=5)


EQUATIONS = [
    burgers,
    unresolved_shocks,
    korteweg_de_vries,
    kawahara,
    kuramoto_sivashinsky,
    schrodinger,
    cahn_hilliard,
    gray_scott,
    fitzhugh_nagumo,
    vorticity,
    porous_medium,
    varying_wind,
    plucked_string,
    drum,
    sine_gordon,
    driven_rod,
    outflow,
    chebyshev_burgers,
    flame_front,
    rossby_waves,
    *driven.EQUATIONS,
    *coarse.EQUATIONS,
]
