"""Equations that nothing was tuned on. One that prompts a change moves to `development.py`."""

import numpy as np

from pdecast.experiments.equations.solvers import Box, FieldValues, Reference, by_lines, five_point


def gardner() -> Reference:
    """Dispersive: u_t = −(6u + 3u²) u_x − u_xxx."""
    box = Box(60, 256, finer=2)
    return box.solve(
        {"u": 0.3 * box.random(11, 6)},
        [1j * box.k[0] ** 3],
        lambda u: [-(6 * u + 3 * u**2) * box.d(u)],
        interval=0.15,
        substeps=150,
    )


def zakharov_kuznetsov() -> Reference:
    """Dispersive, 2D: u_t = −u u_x − ∇²u_x."""
    box = Box(40, 64, 64)
    start, linear = {"u": 0.5 * box.random(12, 4)}, [1j * box.k[0] * box.k2]
    return box.solve(start, linear, lambda u: [-u * box.d(u)], interval=0.25, substeps=25)


def benjamin_bona_mahony() -> Reference:
    """Dispersive, and not a sum of the library's terms: u_t − u_xxt = −u_x − u u_x."""
    box = Box(80, 256)
    smoothed = -1j * box.k[0] / (1 + box.k2)
    start = {"u": 0.4 * box.random(13, 6)}
    return box.solve(
        start, [smoothed], lambda u: [box.apply(smoothed, u**2 / 2)], interval=0.3, substeps=20
    )


def extended_fisher() -> Reference:
    """Fourth order, between closed walls: u_t = −0.1 u_xxxx + u_xx + u − u³."""
    x = 0.25 * (np.arange(160) + 0.5)

    def rates(t: float, u: FieldValues) -> list[FieldValues]:
        return [five_point(u - 0.1 * five_point(u, 0.25), 0.25) + u - u**3]

    start = {"u": 0.2 * np.cos(0.47 * x) + 0.1 * np.sin(1.1 * x)}
    return by_lines(start, rates, [x], interval=0.1, skip=1, method="LSODA")


def thin_film() -> Reference:
    """Fourth order, and not a sum of the library's terms: h_t = −(h³ h_xxx)_x."""
    box = Box(20, 128)
    return box.solve(
        {"h": 1 + 0.1 * box.random(14, 4)},
        [-(box.k2**2)],
        lambda h: [box.d((1 - h**3) * box.d(h, 0, 3))],
        interval=0.05,
        substeps=200,
    )


def ginzburg_landau() -> Reference:
    """Complex, chaotic: u_t = u + (1 + 2i) u_xx − (1 − 1.2i) |u|² u."""
    box = Box(64, 256)
    return box.solve(
        {"u": 0.5 * (box.random(15, 6) + 1j * box.random(16, 6))},
        [1 - (1 + 2j) * box.k2],
        lambda u: [-(1 - 1.2j) * abs(u) ** 2 * u],
        interval=0.2,
        substeps=40,
        skip=50,
    )


def gross_pitaevskii() -> Reference:
    """Complex, in a trap: i u_t = −u_xx/2 + x² u/2 + 2 |u|² u."""
    box = Box(20, 256)
    x = box.x[0]
    return box.solve(
        {"u": np.exp(-((x - 1) ** 2) / 2 + 0.5j * x)},
        [-0.5j * box.k2],
        lambda u: [-1j * (x**2 / 2 + 2 * abs(u) ** 2) * u],
        interval=0.08,
        substeps=80,
    )


def swift_hohenberg() -> Reference:
    """2D pattern, fourth order: u_t = 0.3 u − (1 + ∇²)² u + 0.5 u² − u³."""
    box = Box(16 * np.pi, 96, 96)
    return box.solve(
        {"u": 0.1 * box.random(17, 10)},
        [0.3 - (1 - box.k2) ** 2],
        lambda u: [0.5 * u**2 - u**3],
        interval=0.5,
        substeps=25,
        skip=2,
    )


def brusselator() -> Reference:
    """2D pattern, between closed walls: u_t = ∇²u + 3 − 10u + u²v, v_t = 8∇²v + 9u − u²v."""
    x = 0.5 * (np.arange(64) + 0.5)

    def rates(t: float, u: FieldValues, v: FieldValues) -> list[FieldValues]:
        return [
            five_point(u, 0.5) + 3 - 10 * u + u**2 * v,
            8 * five_point(v, 0.5) + 9 * u - u**2 * v,
        ]

    u, v = 3 + 0.3 * np.random.default_rng(18).standard_normal((2, 64, 64))
    return by_lines({"u": u, "v": v}, rates, [x, x], interval=0.1, skip=5)


def keller_segel() -> Reference:
    """2D pattern: n_t = ∇²n − 4∇·(n∇c) + n(1 − n), c_t = ∇²c + n − c."""
    box = Box(24, 64, 64)

    def rest(n: FieldValues, c: FieldValues) -> list[FieldValues]:
        return [-4 * sum(box.d(n * box.d(c, a), a) for a in (0, 1)) + n * (1 - n), n]

    start = {"n": 1 + 0.2 * box.random(19, 4), "c": 1 + 0.2 * box.random(20, 4)}
    return box.solve(start, [-box.k2, -1 - box.k2], rest, interval=0.15, substeps=15)


def klein_gordon() -> Reference:
    """Wave, given the displacement alone: u_tt = u_xx − u − u³."""
    box = Box(30, 256)
    start = {"u": 0.8 * box.random(21, 4), "_v": 0.5 * box.random(22, 4)}
    return box.solve(
        start, [0, 0], lambda u, v: [v, box.d(u, 0, 2) - u - u**3], interval=0.2, substeps=40
    )


def telegraph() -> Reference:
    """Wave, 2D, between closed walls, given the displacement alone: u_tt = 2∇²u − u_t/2 − 3u."""
    x, y = (0.05 * (np.arange(count) + 0.5) for count in (72, 48))
    pulse = np.exp(-6 * ((x[:, None] - 2.4) ** 2 + 2 * (y - 1) ** 2))

    def rates(t: float, u: FieldValues, v: FieldValues) -> list[FieldValues]:
        return [v, 2 * five_point(u, 0.05) - v / 2 - 3 * u]

    return by_lines({"u": pulse, "_v": 0 * pulse}, rates, [x, y], interval=0.06, skip=3)


def boussinesq() -> Reference:
    """Wave, fourth order, given the displacement alone: u_tt = u_xx − u_xxxx + (u²)_xx."""
    box = Box(80, 128)

    def rest(u: FieldValues, v: FieldValues) -> list[FieldValues]:
        return [v, box.apply(-box.k2, u + u**2) - box.d(u, 0, 4)]

    start = {"u": 0.12 * box.random(23, 6), "_v": 0 * box.k2}
    return box.solve(start, [0, 0], rest, interval=0.5, substeps=100)


def kardar_parisi_zhang() -> Reference:
    """Interface growth, 2D, with no forcing: h_t = 0.1 ∇²h + |∇h|²/2."""
    box = Box(2 * np.pi, 96, 96)
    return box.solve(
        {"h": 0.2 * box.random(24)},
        [-0.1 * box.k2],
        lambda h: [(box.d(h, 0) ** 2 + box.d(h, 1) ** 2) / 2],
        interval=0.05,
        substeps=10,
    )


def anisotropic_transport() -> Reference:
    """3D: u_t = −u_x + 0.5 u_z + 0.05 u_xx + 0.02 u_xy + 0.01 u_yy + 0.03 u_zz."""
    box = Box(2 * np.pi, 24, 24, 24)
    x, y, z = box.k
    linear = -1j * x + 0.5j * z - 0.05 * x**2 - 0.02 * x * y - 0.01 * y**2 - 0.03 * z**2
    return box.solve({"u": box.random(25, 2.5)}, [linear], lambda u: [0], interval=0.1, substeps=1)


EQUATIONS = [
    gardner,
    zakharov_kuznetsov,
    benjamin_bona_mahony,
    extended_fisher,
    thin_film,
    ginzburg_landau,
    gross_pitaevskii,
    swift_hohenberg,
    brusselator,
    keller_segel,
    klein_gordon,
    telegraph,
    boussinesq,
    kardar_parisi_zhang,
    anisotropic_transport,
]
