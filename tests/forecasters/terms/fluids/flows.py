"""Incompressible flows, by plain solvers that share nothing with the one under test."""

from functools import cache

import numpy as np
from scipy import fft

from pdecast.imports import optional
from pdecast.trajectories.grid import Axis, Grid

FRAMES = 48


def packed(fields, interval, points, boundary="periodic"):
    axes = tuple(Axis(name, x, boundary) for name, x in zip("xyz", points, strict=False))
    return np.stack(list(fields.values()), axis=1), Grid(axes, interval, tuple(fields))


def runge_kutta(rate, state, interval, substeps, skip=0):
    h, states = interval / substeps, [state]
    while len(states) < skip + FRAMES:
        for _ in range(substeps):
            a = rate(state)
            b = rate(state + h / 2 * a)
            c = rate(state + h / 2 * b)
            state = state + h / 6 * (a + 2 * b + 2 * c + rate(state + h * c))
        states.append(state)
    return np.stack(states[skip:])


class Torus:
    def __init__(self, count, rank=2):
        self.space = tuple(range(-rank, 0))
        self.points = [2 * np.pi * np.arange(count) / count] * rank
        self.x = np.meshgrid(*self.points, indexing="ij")
        self.k = np.array(np.meshgrid(*[fft.fftfreq(count, 1 / count)] * rank, indexing="ij"))
        self.k2 = np.sum(self.k**2, axis=0)
        self.kept = np.all(np.abs(self.k) < count / 3, axis=0)

    def apply(self, symbol, u):
        return fft.ifftn(symbol * fft.fftn(u, axes=self.space), axes=self.space).real

    def d(self, u, axis):
        return self.apply(1j * self.k[axis], u)

    def laplacian(self, u):
        return self.apply(-self.k2, u)

    def inverse(self, u):
        return self.apply(-1 / np.where(self.k2, self.k2, np.inf), u)

    def random(self, seed, *shape):
        white = np.random.default_rng(seed).standard_normal((*shape, *self.k2.shape))
        u = self.apply(self.kept * self.k2 * np.exp(-self.k2 / 3), white)
        return u / u.std()

    def bracket(self, stream, u):
        """Advection of u by the velocity (−stream_y, stream_x)."""
        return self.apply(
            self.kept, self.d(stream, 0) * self.d(u, 1) - self.d(stream, 1) * self.d(u, 0)
        )

    def curl(self, u):
        return np.stack([self.d(u[b], a) - self.d(u[a], b) for a, b in [(1, 2), (2, 0), (0, 1)]])


@cache
def in_a_plane(buoyancy=0.0, tension=0.0, forcing=0.0, interval=0.1):
    """With ν = 0.02, and a scalar s of diffusivity 0.03 that is buoyant or a magnetic potential."""
    box = Torus(48)
    force = forcing * np.exp(np.cos(box.x[0]) + np.sin(2 * box.x[1]))
    force = box.apply(box.kept, force - force.mean())

    def rate(state):
        (w, s), stream = state, box.inverse(state[0])
        pushed = buoyancy * box.d(s, 0) + tension * box.bracket(s, box.laplacian(s)) + force
        diffused = np.array([0.02, 0.03])[:, None, None] * box.laplacian(state)
        return diffused - box.bracket(stream, state) + np.stack([pushed, 0 * w])

    start = np.stack([1.5 * box.random(0), 0.3 * box.random(1)])
    w, s = runge_kutta(rate, start, interval, round(interval / 0.025)).swapaxes(0, 1)
    psi = box.inverse(w)
    u, v = -box.d(psi, 1), box.d(psi, 0)
    strain = box.d(u, 0) ** 2 + 2 * box.d(u, 1) * box.d(v, 0) + box.d(v, 1) ** 2
    p = box.inverse(buoyancy * box.d(s, 1) - box.apply(box.kept, strain))
    fields = {"u": u, "v": v, "p": p, "w": w, "psi": psi, "s": s}
    return fields | {"Bx": -box.d(s, 1), "By": box.d(s, 0)}, interval, box.points


@cache
def in_space():
    """With ν = 0.05, rotating about z with a Coriolis parameter of 0.5."""
    box = Torus(16, rank=3)

    def rate(u):
        spin = box.curl(u) + np.array([0, 0, 0.5])[:, None, None, None]
        force = box.apply(box.kept, np.cross(u, spin, axis=0))
        pressure = box.inverse(sum(box.d(force[a], a) for a in range(3)))
        return force - np.stack([box.d(pressure, a) for a in range(3)]) + 0.05 * box.laplacian(u)

    u = runge_kutta(rate, 0.3 * box.curl(box.random(2, 3)), 0.05, 1).swapaxes(0, 1)
    fields = dict(zip(("u", "v", "w", "a", "b", "c"), [*u, *box.curl(u)], strict=True))
    return fields, 0.05, box.points


@cache
def between_slippery_walls():
    """A periodic flow that is odd about x = 0 and y = 0, seen on the nodes of a quarter."""
    box = Torus(64)
    w = box.random(3)
    for axis in (0, 1):
        w = w - np.roll(np.flip(w, axis), 1, axis)

    def rate(w):
        return 0.02 * box.laplacian(w) - box.bracket(box.inverse(w), w)

    w = runge_kutta(rate, 2 * w / w.std(), 0.1, 4)
    psi = box.inverse(w)
    fields = {"u": -box.d(psi, 1), "v": box.d(psi, 0), "w": w, "psi": psi}
    quarter = {name: each[:, :33, :33] for name, each in fields.items()}
    return quarter, 0.1, [box.points[0][:33]] * 2, "wall"


@cache
def in_a_cavity():
    """No slip, ν = 0.01, and a lid that moves as 16 x²(1 − x)². Second order, on 97² nodes."""
    x = np.linspace(0, 1, 97)
    h, lid = x[1], 16 * x**2 * (1 - x) ** 2
    rates = -((2 * np.sin(np.pi * x[1:-1] / 2) / h) ** 2)

    def completed(inner):
        psi = np.pad(fft.idstn(fft.dstn(inner, 1) / (rates[:, None] + rates), 1), 1)
        w = np.pad(inner, 1)
        w[[0, -1]], w[:, [0, -1]] = 2 * psi[[1, -2]] / h**2, 2 * psi[:, [1, -2]] / h**2  # Thom.
        w[:, -1] -= 2 * lid / h
        v, u = np.gradient(psi, h)
        u, v = np.pad(-u[1:-1, 1:-1], 1), np.pad(v[1:-1, 1:-1], 1)
        u[:, -1] = lid
        return u, v, w, psi

    def rate(inner):
        u, v, w, _ = completed(inner)
        along_x, along_y = np.gradient(w, h)
        around = w[2:, 1:-1] + w[:-2, 1:-1] + w[1:-1, 2:] + w[1:-1, :-2]
        return 0.01 * (around - 4 * inner) / h**2 - (u * along_x + v * along_y)[1:-1, 1:-1]

    states = runge_kutta(rate, np.zeros((95, 95)), 0.05, 16, skip=6)
    fields = np.array([completed(each) for each in states]).swapaxes(0, 1)[..., ::3, ::3]
    return dict(zip(("u", "v", "w", "psi"), fields, strict=True)), 0.05, [x[::3]] * 2, "wall"


@cache
def in_a_heated_layer():
    """By Dedalus on Fourier × Chebyshev: ν = κ = 0.01, no slip, and a fixed flux of heat below."""
    d3 = optional("dedalus.public")
    coords = d3.CartesianCoordinates("x", "z")
    dist = d3.Distributor(coords, dtype=np.float64)
    along = d3.RealFourier(coords["x"], 32, (0, 2), dealias=1.5)
    across = d3.ChebyshevT(coords["z"], 24, (0, 1), dealias=1.5)
    p, b = (dist.Field(bases=(along, across)) for _ in range(2))
    u = dist.VectorField(coords, bases=(along, across))
    gauge, b1, b2 = dist.Field(), dist.Field(bases=along), dist.Field(bases=along)
    u1, u2 = (dist.VectorField(coords, bases=along) for _ in range(2))
    up = coords.unit_vector_fields(dist)[1]

    def lift(tau):
        return d3.Lift(tau, across.derivative_basis(1), -1)

    shear, slope = d3.grad(u) + up * lift(u1), d3.grad(b) + up * lift(b1)
    problem = d3.IVP([p, b, u, gauge, b1, b2, u1, u2])
    for equation in [
        (d3.trace(shear) + gauge, 0),
        (d3.dt(b) - 0.01 * d3.div(slope) + lift(b2), -u @ d3.grad(b)),
        (d3.dt(u) - 0.01 * d3.div(shear) + d3.grad(p) - b * up + lift(u2), -u @ d3.grad(u)),
        ((up @ slope)(z=0), -1),
        (b(z=1), 0),
        (u(z=0), 0),
        (u(z=1), 0),
        (d3.integ(p), 0),
    ]:
        problem.add_equation(equation)
    solver, (x, z) = problem.build_solver(d3.RK443), dist.local_grids(along, across)
    b["g"] = 1 - z + 0.1 * np.cos(np.pi * z / 2) * (np.cos(np.pi * x) + np.sin(2 * np.pi * x))
    frames = []
    for _ in range(4 + FRAMES):
        for _ in range(5):
            solver.step(0.04)
        for field in (u, p, b):
            field.change_scales(1)
        frames.append(np.stack([*u["g"], p["g"], b["g"]]))
    axes = Axis("x", x.ravel(), "periodic"), Axis("z", z.ravel(), "wall")
    return np.stack(frames[4:]), Grid(axes, 0.2, ("u", "w", "p", "b"))


def stored(flow, names):
    """The frames and the grid of a file that holds only these fields."""
    fields, *rest = flow
    return packed({name: fields[name] for name in names.split()}, *rest)
