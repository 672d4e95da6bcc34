"""A checkpoint refuses frames at another interval or spacing, and says what to do."""

from dataclasses import replace
from pkgutil import resolve_name

import numpy as np
import pytest

from builders import unit_grid
from pdecast.errors import PdecastError
from pdecast.forecasters.methods import METHODS
from pdecast.forecasters.trainable import Signature
from pdecast.forecasters.weights import load_model, save_weights
from short_runs import TINY

GRID = replace(unit_grid((16,)), interval=6.0, time_unit="hours")


def stretched(cells, factor):
    (axis,) = unit_grid((cells,)).axes
    return replace(GRID, axes=(replace(axis, points=factor * axis.points),))


@pytest.fixture
def forecast(tmp_path):
    def through_a_file(name, grid):
        model = resolve_name(METHODS[name].forecaster)(TINY[name], [Signature.of(GRID)], 4)
        save_weights(METHODS[name], model, tmp_path / "weights.safetensors")
        context = np.random.default_rng(0).normal(size=(1, 4, 1, *grid.shape))
        return load_model(tmp_path)[1].forecast(context, 1, grid).values

    return through_a_file


@pytest.mark.parametrize("name", [name for name in TINY if name != "icnpde_fit"])
@pytest.mark.parametrize(
    ("grid", "message"),
    [
        (replace(GRID, interval=12.0), "6 hours apart, and these are 12 hours .* --dt, or adapt"),
        (replace(GRID, interval=2.0), "3 times as far apart, with --every"),
        (replace(GRID, time_unit="days"), "these are 6 days apart"),
        (stretched(32, 1), "spacing of 0.0625, and this grid has 0.03125.* --dx"),
        (stretched(16, 2), "this grid has 0.125"),
    ],
)
def test_another_resolution_is_refused(forecast, name, grid, message):
    with pytest.raises(PdecastError, match=message):
        forecast(name, grid)


@pytest.mark.parametrize(
    ("name", "grid"),
    [
        ("fno", replace(GRID, interval=0.25, time_unit="days")),
        ("fno", replace(GRID, interval=6.001, time_unit="")),
        ("unet", stretched(32, 2)),
        ("icnpde_fit", replace(stretched(32, 1), interval=1.0)),
    ],
)
def test_what_a_model_does_not_depend_on_is_accepted(forecast, name, grid):
    assert np.isfinite(forecast(name, grid)).all()


def test_an_fno_refuses_a_larger_box_at_its_own_spacing(forecast):
    with pytest.raises(PdecastError, match="trained on 16 cells, and this grid has 32"):
        forecast("fno", stretched(32, 2))


def test_of_two_data_sets_with_the_same_fields_the_one_at_the_files_resolution_serves():
    slow = replace(GRID, interval=12.0, dataset="slow")
    model = resolve_name(METHODS["unet"].forecaster)(
        TINY["unet"], [*map(Signature.of, (GRID, slow))], 4
    )
    assert model.dataset_index(replace(slow, dataset="a file")) == 1
