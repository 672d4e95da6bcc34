"""Fluids that nothing was tuned on. One that prompts a change moves to `development.py`.

Each takes `finer`, which solves the same problem on that many times the points and time steps.
"""

import logging
from dataclasses import replace

import numpy as np

from pdecast.experiments.equations.finite_volumes import by_finite_volumes
from pdecast.experiments.equations.solvers import CONTEXT, STEPS, Box, FieldValues, Reference
from pdecast.imports import optional
from pdecast.trajectories.grid import Axis, Grid


def eddies_3d(finer: int = 1) -> Reference:
    """Incompressible, 3D, without its pressure: u_t = u × ω − ∇p + 0.07 ∇²u."""
    box = Box(2 * np.pi, 32, 32, 32, finer=finer)

    def rest(*u: FieldValues) -> list[FieldValues]:
        return box.solenoidal(*np.cross(u, box.curl(*u), axis=0))

    velocity = box.solenoidal(*(0.55 * box.waves(seed, 2) for seed in (31, 32, 33)))
    start, linear = dict(zip("uvw", velocity, strict=True)), [-0.07 * box.k2] * 3
    return _shuffled(
        box.solve(start, linear, rest, interval=0.07, substeps=2 * finer), "w", "u", "v"
    )


def magnetised_flow(finer: int = 1) -> Reference:
    """2D MHD in a mean field: u_t = B·∇B − u·∇u − ∇p + 0.035 ∇²u, B_t = ∇×(u×B) + 0.05 ∇²B."""
    box = Box(2 * np.pi, 96, 96, finer=finer)

    def rest(u: FieldValues, v: FieldValues, bx: FieldValues, by: FieldValues) -> list[FieldValues]:
        vorticity, current = box.d(v, 0) - box.d(u, 1), box.d(by, 0) - box.d(bx, 1)
        force = box.solenoidal(v * vorticity - by * current, bx * current - u * vorticity)
        return [*force, *_skew_gradient(box, u * by - v * bx)]

    u, v = _skew_gradient(box, 0.3 * box.waves(34, 2))
    bx, by = _skew_gradient(box, 0.2 * box.waves(35, 2))
    flow = box.solve(
        {"u": u, "v": v, "bx": bx + 0.4, "by": by},
        [-0.035 * box.k2] * 2 + [-0.05 * box.k2] * 2,
        rest,
        interval=0.08,
        substeps=6 * finer,
    )
    return _shuffled(flow, "by", "u", "bx", "v")


def rising_plumes(finer: int = 1) -> Reference:
    """Boussinesq, between no-slip plates held at b = 1 and 0, on Fourier × Chebyshev points.

    u_t = −u·∇u − ∇p + b ẑ + 0.004 ∇²u, b_t = −u·∇b + 0.0065 ∇²b.
    """
    d3 = optional("dedalus.public")
    logging.getLogger("subsystems").setLevel(logging.WARNING)  # It would print into the table.
    coords = d3.CartesianCoordinates("x", "z")
    dist = d3.Distributor(coords, dtype=np.float64)
    along = d3.RealFourier(coords["x"], 96 * finer, (0, 3), dealias=3 / 2)
    across = d3.ChebyshevT(coords["z"], 32 * finer, (0, 1), dealias=3 / 2)
    b, p = (dist.Field(bases=(along, across)) for _ in range(2))
    u, up = dist.VectorField(coords, bases=(along, across)), coords.unit_vector_fields(dist)[1]
    gauge, tau_b = dist.Field(), [dist.Field(bases=along) for _ in range(2)]
    tau_u = [dist.VectorField(coords, bases=along) for _ in range(2)]
    lifted = [d3.Lift(tau, across.derivative_basis(1), -1) for tau in (*tau_b, *tau_u)]
    grad_b, grad_u = d3.grad(b) + up * lifted[0], d3.grad(u) + up * lifted[2]

    problem = d3.IVP([p, b, u, gauge, *tau_b, *tau_u])
    for equation in [
        (d3.trace(grad_u) + gauge, 0),
        (d3.dt(b) - 0.0065 * d3.div(grad_b) + lifted[1], -u @ d3.grad(b)),
        (d3.dt(u) - 0.004 * d3.div(grad_u) + d3.grad(p) - b * up + lifted[3], -u @ d3.grad(u)),
        *((u(z=wall), 0) for wall in (0, 1)),
        *((b(z=wall), 1 - wall) for wall in (0, 1)),
        (d3.integ(p), 0),
    ]:
        problem.add_equation(equation)
    solver = problem.build_solver(d3.RK443)
    x, z = dist.local_grids(along, across)
    phase = 2 * np.pi * x / 3
    ripple = np.cos(phase) + 0.8 * np.sin(2 * phase + 1) + 0.4 * np.cos(3 * phase + 2)
    b["g"] = 1 - z + 0.06 * ripple * np.sin(np.pi * z)

    interval, substeps, skip, frames = 0.15, 6 * finer, 14, []
    for _ in range(skip + CONTEXT + STEPS):
        for _ in range(substeps):
            solver.step(interval / substeps)
        stored = [each.copy() for each in (b, u)]
        for each in stored:
            each.change_scales(1 / finer)
        frames.append([stored[0]["g"], *stored[1]["g"]])
    x, z = (each.ravel() for each in dist.local_grids(along, across, scales=1 / finer))
    grid = Grid((Axis("x", x, "periodic"), Axis("z", z, "wall")), interval, ("b", "u", "w"))
    return Reference(np.array(frames[skip:]), grid)


def stirred_dye(finer: int = 1) -> Reference:
    """Incompressible, 2D, with an unstored steady force, and a tracer.

    u_t = −u·∇u − ∇p + 0.02 ∇²u − 0.15 u + f(x, y), s_t = −u·∇s + 0.03 ∇²s.
    """
    box = Box(2 * np.pi, 96, 96, finer=finer)
    force = _skew_gradient(box, 0.12 * box.waves(36, 3))

    def rest(u: FieldValues, v: FieldValues, s: FieldValues) -> list[FieldValues]:
        vorticity = box.d(v, 0) - box.d(u, 1)
        momentum = box.solenoidal(force[0] + v * vorticity, force[1] - u * vorticity)
        return [*momentum, -u * box.d(s, 0) - v * box.d(s, 1)]

    u, v = _skew_gradient(box, 0.4 * box.waves(37, 2))
    return box.solve(
        {"u": u, "v": v, "dye": 1 + 0.3 * box.waves(38, 2)},
        [-0.02 * box.k2 - 0.15] * 2 + [-0.03 * box.k2],
        rest,
        interval=0.07,
        substeps=4 * finer,
        skip=4,
    )


def heavy_gas(finer: int = 1) -> Reference:
    """Euler's equations with γ = 1.25 and shocks, stored as density, velocity and pressure."""
    box, gamma = Box(1, 384, finer=16 * finer), 1.25
    rho, u, p = 1 + 0.25 * box.waves(39, 3), 0.35 * box.waves(40, 2), 1 + 0.3 * box.waves(41, 2)
    start = {"rho": rho, "u": rho * u, "p": p / (gamma - 1) + rho * u**2 / 2}
    gas = by_finite_volumes("euler_with_efix_1D", box, start, interval=0.008, skip=14, gamma=gamma)
    rho, momentum, energy = gas.frames.swapaxes(0, 1)
    primitive = [rho, momentum / rho, (gamma - 1) * (energy - momentum**2 / (2 * rho))]
    return _shuffled(replace(gas, frames=np.stack(primitive, axis=1)), "p", "rho", "u")


def crossing_bores(finer: int = 1) -> Reference:
    """Shallow water in 2D with g = 2.6 and shocks, stored as depth and momentum."""
    box = Box(2, 96, 96, finer=4 * finer)
    h = 1 + 0.2 * box.waves(42, 2)
    start = {"h": h, "hu": 0.35 * h * box.waves(43, 2), "hv": 0.35 * h * box.waves(44, 2)}
    water = by_finite_volumes(
        "shallow_roe_with_efix_2D", box, start, interval=0.0125, skip=12, grav=2.6
    )
    return _shuffled(water, "hv", "h", "hu")


def traffic_jam(finer: int = 1) -> Reference:
    """Smooth in the context, with shocks in the forecast: ρ_t = −1.7 (ρ (1 − ρ))_x."""
    box = Box(10, 256, finer=32 * finer)
    start = {"rho": 0.35 + 0.13 * box.waves(45, 2)}
    return by_finite_volumes("traffic_1D", box, start, interval=0.075, umax=1.7, efix=True)


def swell(finer: int = 1) -> Reference:
    """Smooth, irrotational shallow water in 2D with g = 0.8, given the depth alone."""
    box = Box(10, 64, 64, finer=2 * finer)

    def rest(h: FieldValues, potential: FieldValues) -> list[FieldValues]:
        u, v = box.d(potential, 0), box.d(potential, 1)
        return [-box.d(h * u, 0) - box.d(h * v, 1), -(u**2 + v**2) / 2 - 0.8 * (h - 1.5)]

    start = {"h": 1.5 + 0.1 * box.waves(46, 2), "_potential": 0.06 * box.waves(47, 2)}
    return box.solve(start, [0, 0], rest, interval=0.07, substeps=2 * finer)


def chimneys(finer: int = 1) -> Reference:
    """With two unstored sources: c_t = −0.6 c_x + 0.25 c_y + 0.04 ∇²c − 0.3 c² + s(x, y)."""
    box = Box(8, 96, 96, finer=finer)
    x, y = box.x
    source = 1.5 * np.exp(-4 * (x + 1) ** 2 - 7 * (y - 0.5) ** 2)
    source += 0.9 * np.exp(-3 * ((x - 1.2) ** 2 + (y + 1) ** 2))
    return box.solve(
        {"c": 0.6 + 0.2 * box.waves(48, 3)},
        [-0.6j * box.k[0] + 0.25j * box.k[1] - 0.04 * box.k2],
        lambda c: [source - 0.3 * c**2],
        interval=0.08,
        substeps=4 * finer,
    )


def layered_soil(finer: int = 1) -> Reference:
    """With a stored conductivity: θ_t = 0.03 ∇·(K(x, y) ∇θ) − 0.5 θ θ_y."""
    box = Box(2 * np.pi, 80, 80, finer=finer)
    conductivity = 2 * np.exp(0.4 * box.waves(49, 3))

    def rest(theta: FieldValues) -> list[FieldValues]:
        diffusion = sum(box.d(conductivity * box.d(theta, axis), axis) for axis in (0, 1))
        return [0.03 * diffusion - 0.5 * theta * box.d(theta, 1)]

    start = {"theta": 0.8 + 0.25 * box.waves(50, 3)}
    soil = box.solve(start, [0], rest, interval=0.1, substeps=32 * finer**2)
    return replace(soil, grid=replace(soil.grid, static={"K": conductivity[::finer, ::finer]}))


def _skew_gradient(box: Box, stream: FieldValues) -> list[FieldValues]:
    return [box.d(stream, 1), -box.d(stream, 0)]


def _shuffled(reference: Reference, *order: str) -> Reference:
    """In another order, and called a, b, c, so that neither gives a hint."""
    frames = reference.frames[:, [reference.grid.fields.index(name) for name in order]]
    return Reference(frames, replace(reference.grid, fields=tuple("abcd"[: len(order)])))


FLUIDS = [
    eddies_3d,
    magnetised_flow,
    rising_plumes,
    stirred_dye,
    heavy_gas,
    crossing_bores,
    traffic_jam,
    swell,
    chimneys,
    layered_soil,
]
