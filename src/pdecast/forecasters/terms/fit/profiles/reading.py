"""Read profiles from what the other terms leave, and fill them in where the frames show nothing."""

from functools import reduce
from operator import add

import numpy as np
from jaxtyping import Bool, Float
from scipy import ndimage, sparse
from scipy.sparse.linalg import cg

from pdecast.forecasters.terms.discretisation.base import Discretisation
from pdecast.forecasters.terms.fit.regression import Matrix
from pdecast.forecasters.terms.fit.weak_form import whitened
from pdecast.forecasters.terms.frames import NormalisedFrames, nearest_valid
from pdecast.trajectories.grid import Grid

type Profile = Float[np.ndarray, "*space"]
type Integrals = Float[np.ndarray, "window *space"]


def read(
    residual: Integrals, carriers: list[Integrals], valid: Bool[np.ndarray, "*space"], grid: Grid
) -> list[Profile]:
    """In each cell, the multiples of the carriers that add up to the residual."""
    columns = np.moveaxis(np.stack([*carriers, residual], axis=-1), 0, -2) * valid[..., None, None]
    # A stiff start spoils the first windows, which then count less.
    basis = np.linalg.qr(columns[..., :-1])[0]
    left = columns[..., -1:] - basis @ (basis.mT @ columns[..., -1:])
    by_window = np.mean(left**2, axis=tuple(range(valid.ndim)))
    triangle = np.linalg.qr(columns / np.sqrt(by_window + np.median(by_window) + 1e-60), mode="r")
    error = _error(triangle)

    # Back substitution, so that each profile makes up for how the later ones were filled in.
    profiles: list[Profile] = []
    for row in reversed(range(len(carriers))):
        known = sum(triangle[..., row, -2 - i] * each for i, each in enumerate(profiles))
        pivot = triangle[..., row, row]
        profile = (triangle[..., row, -1] - known) / np.where(pivot, pivot, np.inf)
        profiles.append(_filled(profile, np.abs(pivot) / error, grid))
    return profiles[::-1]


def read_through_noise(
    residual: Integrals,
    signals: Matrix,
    disc: Discretisation,
    field: int,
    stiffness: Float[np.ndarray, "*mode"],
    data: NormalisedFrames,
) -> list[Profile]:
    """The sources that follow the `signals`, in those of the field's modes that stand out.

    Noise enters the residual through the frames' differences, and through the linear terms,
    which multiply each mode by its `stiffness`.
    """
    order, count = disc.time_order, len(residual)
    whitening = whitened(np.eye(count), data, order)
    profiles = []
    for weights in np.linalg.pinv(whitening @ signals) @ whitening:
        on_frames = weights @ np.diff(np.eye(count + order), order, axis=0)
        variance = data.noise[field] ** 2 * (
            on_frames @ on_frames + weights @ weights * stiffness**2
        )
        state = np.zeros((1, len(disc.origins), *disc.grid.shape))
        state[0, field] = np.tensordot(weights, residual, axes=1)
        modes = disc.to_modes(state)
        power = np.abs(modes[0, field]) ** 2 / variance + 1e-100
        # A mode stands out alone if noise hardly reaches it among so many, or with its neighbours.
        alone = 1 - (np.log(state[0, 0].size) * (1 if disc.cyclic else 2) / power) ** 2
        together = 1 - 1.3 / ndimage.median_filter(
            power, 7 if disc.rank == 1 else 5, mode="nearest"
        )
        modes *= np.maximum(np.maximum(alone, together), 0)
        profiles.append(disc.to_cells(modes)[0, field])
    return profiles


def _error(triangle: Float[np.ndarray, "*space column column"]) -> Profile:
    """That of each cell's equations, from the triangular factor of its carriers and residual."""
    sizes, left = np.linalg.norm(triangle, axis=-2), np.abs(triangle[..., -1, -1]) / 2
    carriers, residual = sizes[..., :-1], sizes[..., -1]
    # Derivatives carry errors from cell to cell, near and far.
    error = ndimage.maximum_filter(left, 3) + 1e-2 * left.mean() + 1e-8 * residual.max() + 1e-60
    # Where faint carriers explain little they are rounding errors, and would bias any estimate.
    is_faint = np.any(carriers < 1e-3 * carriers.max(axis=tuple(range(left.ndim))), axis=-1)
    return np.where(is_faint & (error > 3e-3 * residual), np.inf, error)


def _filled(profile: Profile, precision: Profile, grid: Grid) -> Profile:
    """The likeliest one, if it is everywhere as smooth as where it is known well."""
    values, precision = profile.ravel(), precision.ravel()
    if not (significant := np.abs(values) * precision > 10).any():
        return np.zeros_like(profile)
    size = np.quantile(np.abs(values[significant]), 0.9)
    known, weights = significant | (precision * size > 10), precision**2
    prior = sparse.csr_array((len(values), len(values)))
    # Third differences bridge a gap, and a little of the first levels it out far from any data.
    for order, share in [(3, 1.0), (1, 0.01)]:
        differences = _differences(grid, order)
        inside = abs(differences) @ ~known == 0
        typical = np.mean((differences @ values)[inside] ** 2) if inside.any() else size**2
        prior += share / (typical + (1e-4 * size) ** 2) * (differences.T @ differences)
    doubtful = weights < 1e4 * prior.diagonal()
    if not doubtful.any():
        return profile
    # Conjugate gradients from the nearest known values: a direct solver is too slow in 3D.
    nearest = values[nearest_valid(known.reshape(1, *profile.shape)).ravel()]
    filled, matrix = (
        np.where(doubtful, nearest, values),
        (prior + sparse.diags_array(weights)).tocsr(),
    )
    scale = sparse.diags_array(matrix.diagonal()[doubtful] ** -0.5)
    missing = scale @ (weights * values - matrix @ filled)[doubtful]
    filled[doubtful] += (
        scale
        @ cg(scale @ matrix[doubtful][:, doubtful] @ scale, missing, rtol=1e-10, maxiter=500)[0]
    )
    # A guess keeps to the range seen, so that a diffusivity stays positive.
    filled = np.clip(filled, values[known].min(), values[known].max())
    doubt = 3 / (precision + 1e-100)
    return np.clip(filled, values - doubt, values + doubt).reshape(profile.shape)


def _differences(grid: Grid, order: int) -> sparse.csr_array:
    """Along each axis in turn, of a flattened profile."""
    cells, blocks = np.arange(np.prod(grid.shape)).reshape(grid.shape), []
    identity = sparse.eye_array(cells.size, format="csr")
    for axis, periodic in enumerate(grid.periodic):
        count = grid.shape[axis]
        starts = np.arange(count if periodic else max(count - order, 0))
        weights = np.diff(np.eye(order + 1), order)[:, 0]
        taken = (cells.take(starts + i, axis, mode="wrap").ravel() for i in range(order + 1))
        blocks.append(reduce(add, (w * identity[at] for w, at in zip(weights, taken, strict=True))))
    return sparse.vstack(blocks, format="csr")
