"""The paper's four trained baselines."""

from pkgutil import resolve_name

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from builders import noise, travelling_waves, unit_grid
from pdecast.forecasters.layers import with_halo
from pdecast.forecasters.methods import METHODS
from pdecast.forecasters.trainable import Batch, Signature
from pdecast.forecasters.weights import load_model, save_weights
from pdecast.scores import nrmse
from pdecast.trajectories.contract import grid_of, stack_fields

SMALL = {
    "avit": {"width": 32, "blocks": 1, "heads": 2, "patch_kernels": (2, 2), "drop_path": 0},
    "unet": {"width": 8, "levels": 2},
    "fno": {"width": 8, "blocks": 2, "modes": 6},
    "diffusion": {"width": 16, "levels": 2, "noise_steps": 12},
}
EULER = Signature("euler", ("density", "momentum_x", "momentum_y", "energy"), (True, True))
each_baseline = pytest.mark.parametrize("name", SMALL)


def build(name, signatures, context=4, **sizes):
    torch.manual_seed(0)
    method = METHODS[name]
    return resolve_name(method.forecaster)(
        resolve_name(method.settings)(**sizes), signatures, context
    )


def small(name, *grids, context=4, **changes):
    return build(name, list(map(Signature.of, grids)), context, **SMALL[name] | changes)


def first_windows(dataset):
    frames = torch.as_tensor(stack_fields(dataset)).double()
    return Batch(frames[:, :4], frames[:, 4], torch.ones(frames.shape[2]), grid_of(dataset))


@pytest.mark.parametrize(
    ("name", "published", "within"),
    [
        ("avit", 116e6, 0.01),
        ("unet", 17.47e6, 0.001),
        ("fno", 19e6, 0.01),
        ("diffusion", 7e6, 0.15),
    ],
)
def test_the_defaults_have_the_published_sizes(name, published, within):
    with torch.device("cpu" if name in ("fno", "diffusion") else "meta"):
        assert build(name, [EULER], 16).weight_count == pytest.approx(published, rel=within)


@each_baseline
@pytest.mark.parametrize("predicts", ["state", "change"])
def test_it_fits_a_small_set(name, predicts):
    waves = travelling_waves(8)
    batch, model = first_windows(waves), small(name, grid_of(waves), predicts=predicts)
    steps = 700 if name == "diffusion" else 150
    optimiser = torch.optim.Adam(model.parameters(), fused=name != "fno")
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 1e-2, total_steps=steps)
    for _ in range(steps):
        optimiser.zero_grad()
        model.loss(batch).backward()
        optimiser.step()
        schedule.step()
    context, target = batch.context.numpy(), batch.target[:, None].numpy()
    error = nrmse(model.forecast(context, 1, batch.grid).values, target).mean()
    # A sampled state keeps some of the noise that it was made from.
    share = 1 if (name, predicts) == ("diffusion", "state") else 0.3
    assert error < share * nrmse(context[:, -1:], target).mean()


@each_baseline
def test_gradients_reach_every_weight_of_a_joint_model(name):
    sets = [
        noise(2, 5, unit_grid((12,), name="line")),
        noise(2, 5, unit_grid((10, 7), "uv", [True, False], "sheet")),
        noise(2, 5, unit_grid((6, 5, 8), periodic=False, name="box")),
    ]
    model = small(name, *map(grid_of, sets))
    sum(model.loss(first_windows(each)) for each in sets).backward()
    assert [n for n, weight in model.named_parameters() if not weight.grad.abs().sum() > 0] == []


@each_baseline
@pytest.mark.parametrize("predicts", ["state", "change"])
def test_a_forecast_keeps_units_masks_and_constant_fields(name, predicts):
    grid = unit_grid((9, 6), "uv")
    context = stack_fields(noise(2, 4, grid)).astype(float)
    context[:, :, 1], context[:, :, 0, 2, 3] = 7, np.nan
    model = small(name, grid, predicts=predicts)
    plain, scaled = (model.forecast(each, 1, grid).values for each in (context, 1e6 * context + 5))
    np.testing.assert_allclose((scaled - 5) / 1e6, plain, rtol=1e-3, atol=1e-3)
    assert (np.isnan(plain) == np.isnan(context[:, :1])).all()
    assert (plain[:, :, 1] == 7).all()


@each_baseline
def test_saved_weights_give_the_same_forecast_from_the_shortest_context(name, tmp_path):
    grid = unit_grid((8, 8))
    model = small(name, grid, context=2, predicts="change")
    context = stack_fields(noise(2, 2, grid))
    save_weights(METHODS[name], model, tmp_path / "weights.safetensors")
    np.testing.assert_array_equal(
        *(each.forecast(context, 2, grid).values for each in (model, load_model(tmp_path)[1]))
    )


@pytest.mark.parametrize("name", ["avit", "unet"])
def test_a_periodic_shift_by_whole_patches_shifts_the_forecast(name):
    grid = unit_grid((16, 12))
    model, context = small(name, grid), stack_fields(noise(1, 4, grid))
    shifted = model.forecast(np.roll(context, 4, -1), 1, grid).values
    expected = np.roll(model.forecast(context, 1, grid).values, 4, -1)
    np.testing.assert_allclose(shifted, expected, atol=1e-5)


@settings(max_examples=30, derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(st.integers(1, 5), st.booleans()), min_size=1, max_size=3), st.integers(0, 6)
)
def test_a_halo_is_what_numpy_pads(axes, reach):
    shape, periodic = zip(*axes, strict=True)
    expected = maps = np.random.default_rng(0).normal(size=(1, 2, *shape))
    for dim, wraps in enumerate(periodic, start=2):
        widths = [(reach * (each == dim),) * 2 for each in range(maps.ndim)]
        expected = np.pad(expected, widths, "wrap" if wraps else "constant")
    np.testing.assert_array_equal(with_halo(torch.as_tensor(maps), reach, periodic), expected)
