import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from builders import noise, unit_grid
from pdecast.errors import PdecastError
from pdecast.trajectories.contract import check_contract
from pdecast.trajectories.subsample import subsample


@given(st.lists(st.tuples(st.integers(2, 4), st.integers(1, 3)), min_size=1, max_size=3))
def test_block_means_keep_totals_and_land_on_cell_centres(axes):
    coarse_shape = tuple(cells for cells, _ in axes)
    fine = noise(2, 3, unit_grid([cells * factor for cells, factor in axes]))
    coarse = subsample(fine, coarse_shape, "cell_means")
    check_contract(coarse)
    space = list("xyz"[: len(axes)])
    np.testing.assert_allclose(coarse["u"].mean(space), fine["u"].mean(space), atol=1e-6)
    for axis in unit_grid(coarse_shape).axes:
        np.testing.assert_allclose(coarse[axis.name], axis.points)


@pytest.mark.parametrize("shape", [(8, 12), (7, 9)])
def test_truncation_keeps_the_modes_that_fit_and_aliases_none(shape):
    def resolved(data):
        return 1 + np.sin(6 * np.pi * data["x"] + 1) * np.cos(8 * np.pi * data["y"])

    fine = noise(1, 2, unit_grid((32, 20)))
    fine["u"] = 0 * fine["u"] + resolved(fine) + np.cos(2 * np.pi * 11 * fine["x"])
    coarse = subsample(fine, shape, "spectral")
    check_contract(coarse)
    assert coarse["u"].shape[2:] == shape
    assert abs(coarse["u"] - resolved(coarse)).max() < 1e-12


@pytest.mark.parametrize(("cells", "sampling"), [(5, "cell_means"), (24, "spectral")])
def test_a_grid_that_cannot_be_reached_is_refused(cells, sampling):
    with pytest.raises(PdecastError, match=str(cells)):
        subsample(noise(1, 2, unit_grid((12,))), (cells,), sampling)
