"""From a solver's grid to a coarser one over the same domain."""

import numpy as np
import xarray as xr
from jaxtyping import Float

from pdecast.errors import PdecastError
from pdecast.trajectories.contract import space_dims
from pdecast.trajectories.grid import Sampling


def subsample(dataset: xr.Dataset, shape: tuple[int, ...], sampling: Sampling) -> xr.Dataset:
    """Block means keep conserved totals; spectral truncation keeps every mode that fits."""
    dims = space_dims(dataset)
    check_subsampling(tuple(dataset.sizes[dim] for dim in dims), shape, sampling)
    for dim, cells in zip(dims, shape, strict=True):
        if cells == dataset.sizes[dim]:
            continue
        if sampling == "cell_means":
            blocks = dataset.coarsen({dim: dataset.sizes[dim] // cells})
            dataset = blocks.reduce(np.mean, keep_attrs=True)
        else:
            dataset = _truncate_axis(dataset, dim, cells)
    return dataset


def check_subsampling(fine: tuple[int, ...], coarse: tuple[int, ...], sampling: Sampling) -> None:
    if len(fine) != len(coarse):
        raise PdecastError(f"the grid needs {len(fine)} numbers, one for each axis")
    for before, after in zip(fine, coarse, strict=True):
        if after > before:
            raise PdecastError(f"{after} cells are more than the {before} that there are")
        if sampling == "cell_means" and before % after:
            raise PdecastError(f"{before} cells do not divide into {after} equal blocks")


def _truncate_axis(dataset: xr.Dataset, dim: str, cells: int) -> xr.Dataset:
    fine = dataset[dim].values
    period = (fine[1] - fine[0]) * len(fine)
    points = fine[0] + period * np.arange(cells) / cells
    fields = {
        name: (field.dims, _truncate(field.values, field.dims.index(dim), cells), field.attrs)
        for name, field in dataset.data_vars.items()
    }
    return (
        dataset.drop_dims(dim)
        .assign(fields)
        .assign_coords({dim: (dim, points, dataset[dim].attrs)})
    )


def _truncate(values: Float[np.ndarray, "..."], axis: int, cells: int) -> Float[np.ndarray, "..."]:
    spectrum = np.fft.rfft(values, axis=axis, norm="forward")
    # The Nyquist mode is left out: a grid can hold its cosine but not its sine.
    kept = spectrum.take(np.arange((cells + 1) // 2), axis=axis)
    return np.fft.irfft(kept, n=cells, axis=axis, norm="forward")
