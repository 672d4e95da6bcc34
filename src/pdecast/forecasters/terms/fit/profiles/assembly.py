"""Put an equation together from its constant terms and its profiles, which become static fields."""

from collections import defaultdict
from itertools import count
from operator import itemgetter

import numpy as np
from scipy import fft

from pdecast.forecasters.terms.equation import FittedEquation
from pdecast.forecasters.terms.evaluator import Evaluator
from pdecast.forecasters.terms.expression import (
    ONE,
    Coordinate,
    Expression,
    Function,
    Product,
    Static,
)
from pdecast.forecasters.terms.fit.profiles.groups import Group
from pdecast.forecasters.terms.fit.profiles.reading import (
    Integrals,
    Profile,
    read,
    read_through_noise,
)
from pdecast.forecasters.terms.fit.profiles.separation import Separated, Separation
from pdecast.forecasters.terms.library.base import total
from pdecast.forecasters.terms.solve.stepper import Stepper
from pdecast.trajectories.grid import Grid

MOST_HARMONICS = 8


def assemble(separation: Separation, parts: list[Separated]) -> FittedEquation:
    """From each moving field's part. Profiles are in physical units, named `source` or `coef`."""
    data, disc, windows = separation.data, separation.disc, separation.windows
    values = Evaluator(disc, windows.states, windows.times)

    def integrals(term: Expression) -> Integrals:
        return np.tensordot(windows.weights, values.cells(term), axes=1)

    entries = {
        (target, separation.terms[index]): part.coefficients[index]
        for target, part in zip(disc.targets, parts, strict=True)
        for index in np.flatnonzero(part.coefficients)
    }
    constant, static = FittedEquation.of(disc, entries), dict[str, Profile]()
    for field, target, part in zip(data.moving, disc.targets, parts, strict=True):
        if not part.carriers:
            continue
        given = (c * integrals(term) for (rate, term), c in entries.items() if rate == target)
        residual = windows.changes(itemgetter(field)) - sum(given)
        carriers = [integrals(carrier) for carrier in part.carriers]
        if data.noisy:
            signals = np.stack([each.reshape(len(each), -1)[:, 0] for each in carriers], axis=-1)
            stiffness = np.abs(Stepper(constant, windows.states[-1:]).linear[target]).sum(axis=0)
            profiles = read_through_noise(residual, signals, disc, field, stiffness, data)
        else:
            profiles = read(residual, carriers, data.valid[field], data.grid)
        unit = data.grid.interval**disc.time_order / data.scale[field]
        for carrier, profile in zip(part.carriers, profiles, strict=True):
            stem = "source" if Group((carrier,)).is_source else "coef"
            name = _new_name(stem, data.grid, list(static))
            static[name], entries[target, Static(name) * carrier] = profile / unit, unit
    return FittedEquation.of(disc.with_static(static), entries)


def in_harmonics(equation: FittedEquation, stored: Grid) -> FittedEquation | None:
    """With sines and cosines for the profiles, not `stored`, that are a few. None if none is."""
    entries, grid = defaultdict[tuple[int, Expression], float](float), equation.discretisation.grid
    for (target, term), coefficient in zip(equation.entries, equation.coefficients, strict=True):
        parts = [(1.0, term)]
        match term:
            case Product((Static(name), *carrier)) if name not in stored.static:
                waves = harmonics(grid.static[name], grid)
                parts = [(size, wave * Product(tuple(carrier))) for size, wave in waves] or parts
        for size, part in parts:
            entries[target, part] += coefficient * size
    if tuple(entries) == equation.entries:
        return None
    return FittedEquation.of(equation.discretisation, entries)


def harmonics(profile: Profile, grid: Grid) -> list[tuple[float, Expression]]:
    """The strongest ones with their amplitudes, if they are few and the rest are far weaker."""
    axes = [
        2 * np.pi * fft.fftfreq(len(a.points), a.spacing if len(a.points) > 1 else 1)
        for a in grid.axes
    ]
    waves = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes))
    corner = np.array([axis.points[0] for axis in grid.axes])
    modes = fft.fftn(profile, norm="forward").ravel() * np.exp(-1j * waves @ corner)
    # Of each pair of opposite waves, the one whose first wavenumber is positive stands for both.
    modes *= 1 + np.sign(waves[np.arange(len(waves)), np.argmax(waves != 0, axis=1)])
    amplitudes = np.concatenate([modes.real, -modes.imag])
    order = np.argsort(-np.abs(amplitudes))[: MOST_HARMONICS + 1]
    sizes = np.abs(amplitudes[order])
    gaps = sizes[:-1] / (sizes[1:] + 1e-3 * sizes[0])
    found: list[tuple[float, Expression]] = []
    for index in order[: 1 + gaps.argmax()] if gaps.max() > 10 else ():
        is_sine, wave = divmod(index, len(waves))
        phase = [float(k) * Coordinate(axis) for axis, k in enumerate(waves[wave]) if k]
        term = Function("sin" if is_sine else "cos", total(phase)) if phase else ONE
        found.append((amplitudes[index], term))
    return found


def _new_name(stem: str, grid: Grid, others: list[str]) -> str:
    taken = {*grid.fields, *grid.static, *grid.given, *others}
    names = (f"{stem}{number if number > 1 else ''}" for number in count(1))
    return next(name for name in names if name not in taken)
