from dataclasses import replace

import numpy as np
import pytest
import torch

from builders import noise, tiny_model, tiny_settings, unit_grid
from pdecast.errors import PdecastError
from pdecast.forecasters.icnpde.model import Icnpde
from pdecast.forecasters.icnpde.settings import IcnpdeSettings
from pdecast.forecasters.trainable import Batch, Signature
from pdecast.forecasters.transformer.attention import RelativeBias
from pdecast.scores import nrmse
from pdecast.trajectories.contract import stack_fields

LINE = unit_grid((13,), ["u"], name="line")
PLANE = unit_grid((8, 6), ["u", "v"], [True, False], name="plane")
BOX = unit_grid((4, 5, 3), ["a", "b", "c"], False, name="box")

DEPARTURES = {
    "hypernetwork": replace(tiny_settings().hypernetwork, reads_change=True, correlations=True),
    "frames": 3,
    "zero_sum": True,
    "context_units": True,
}
either_way = pytest.mark.parametrize("changes", [{}, DEPARTURES], ids=["published", "improved"])


def context_on(grid, batch=2):
    return stack_fields(noise(batch, 4, grid))


@either_way
@pytest.mark.parametrize("gradients", ["checkpoint", "adjoint"])
def test_one_model_learns_in_one_two_and_three_dimensions(gradients, changes):
    model = tiny_model(LINE, PLANE, BOX, gradients=gradients, **changes).eval()
    for grid in (LINE, PLANE, BOX):
        frames = torch.as_tensor(stack_fields(noise(2, 5, grid)))
        model.loss(
            Batch(frames[:, :4], frames[:, 4], torch.ones(len(grid.fields)), grid)
        ).backward()
        forecast = model.forecast(context_on(grid), 3, grid)
        assert forecast.values.shape == (2, 3, len(grid.fields), *grid.shape)
        assert np.isfinite(forecast.values).all()
    assert [name for name, weight in model.named_parameters() if not weight.grad.any()] == []


@either_way
def test_samples_of_a_batch_do_not_affect_each_other(changes):
    model, context = tiny_model(PLANE, **changes), context_on(PLANE)
    together, alone = model.forecast(context, 2, PLANE), model.forecast(context[1:], 2, PLANE)
    np.testing.assert_allclose(together.values[1:], alone.values, atol=1e-5)
    assert not np.allclose(*together.diagnostics["theta"])


@either_way
def test_the_forecast_does_not_depend_on_each_fields_units(changes):
    model, context = tiny_model(PLANE, **changes), context_on(PLANE).astype(float)
    scale, offset = np.array([1e-9, 3.0])[:, None, None], np.array([0, 1e7])[:, None, None]
    converted = model.forecast(scale * context + offset, 3, PLANE).values
    np.testing.assert_allclose(
        (converted - offset) / scale, model.forecast(context, 3, PLANE).values, atol=1e-5
    )


@either_way
def test_constant_fields_stay_constant_and_masks_stay_masked(changes):
    context = context_on(BOX)
    context[:, :, 0], context[:, :, 1], context[:, :, 2, 0] = 0, 0.3, np.nan
    values = tiny_model(BOX, **changes).forecast(context, 3, BOX).values
    assert not values[:, :, 0].any()
    np.testing.assert_allclose(values[:, :, 1], 0.3, rtol=1e-6)
    assert np.array_equal(np.isnan(values), np.isnan(context[:, :3]))


def test_a_rollout_slides_its_context_unless_theta_is_emitted_once():
    model, context = tiny_model(LINE), context_on(LINE)
    sliding = model.forecast(context, 2, LINE).values
    slid = np.concatenate([context[:, 1:], sliding[:, :1]], axis=1)
    np.testing.assert_array_equal(sliding[:, 1:], model.forecast(slid, 1, LINE).values)
    once = tiny_model(LINE, emit="once").forecast(context, 2, LINE).values
    np.testing.assert_array_equal(once[:, 0], sliding[:, 0])
    assert not np.array_equal(once[:, 1], sliding[:, 1])


@pytest.mark.parametrize("later", [0, 2, 5])
def test_pushforward_adds_the_error_of_the_rollout_as_far_as_there_are_frames(later):
    model, frames = tiny_model(LINE, pushforward=3).eval(), stack_fields(noise(2, 5 + later, LINE))
    errors = nrmse(model.forecast(frames[:, :4], 1 + later, LINE).values, frames[:, 4:]).mean(0)
    frames, ahead = torch.as_tensor(frames).double(), min(later, 3)
    loss = model.loss(Batch(frames[:, :4], frames[:, 4], torch.ones(1), LINE, frames[:, 5:]))
    expected = errors[0] + (errors[ahead] / (1 + ahead) if ahead else 0)
    assert loss.item() == pytest.approx(expected, rel=1e-4)


def test_stencils_of_zero_sum_do_not_see_a_constant():
    stencils = tiny_model(PLANE, **DEPARTURES).forecast(context_on(PLANE), 1, PLANE)
    stencils = stencils.diagnostics["stencils"]
    assert np.abs(stencils.sum((-2, -1))).max() < 1e-5 * np.abs(stencils).max()


@either_way
def test_a_swap_with_its_own_context_is_no_swap(changes):
    model, context = tiny_model(PLANE, **changes), context_on(PLANE)
    own = model.forecast(context, 1, PLANE).values
    np.testing.assert_array_equal(model.forecast_swapped(context, context, 1, PLANE).values, own)
    assert not np.array_equal(
        model.forecast_swapped(context, context[::-1].copy(), 1, PLANE).values, own
    )


def test_fields_are_matched_by_name_not_by_order():
    model, context = tiny_model(BOX), context_on(BOX)
    shuffled = replace(BOX, fields=("c", "a", "b"), dataset="a file")
    np.testing.assert_array_equal(
        model.forecast(context[:, :, [2, 0, 1]], 1, shuffled).values,
        model.forecast(context, 1, BOX).values[:, :, [2, 0, 1]],
    )


def test_data_that_no_layers_fit_is_refused():
    with pytest.raises(PdecastError, match=r"no layers for fields u, v .* trained on fields u on"):
        tiny_model(LINE).forecast(context_on(PLANE), 1, PLANE)


def test_the_papers_preset_has_about_the_papers_55_million_weights():
    euler = Signature("euler", tuple("abcd"), (True, True))
    model = Icnpde(IcnpdeSettings(), [euler], 16)
    # The paper gives no MLP widths, so its total can be matched only roughly.
    assert sum(weight.numel() for weight in model.parameters()) == pytest.approx(55e6, rel=0.25)


def test_attention_bias_wraps_only_on_periodic_axes():
    bias = RelativeBias(heads=2)
    assert torch.equal(bias(20, True).roll((3, 3), (1, 2)), bias(20, True))
    assert not torch.equal(bias(20, False).roll((3, 3), (1, 2)), bias(20, False))
    assert len(bias(300, False)[0].unique()) == 31


def test_mixed_precision_keeps_theta_in_float32_and_the_forecast_near():
    context = context_on(PLANE)
    exact = tiny_model(PLANE).forecast(context, 1, PLANE)
    mixed = tiny_model(PLANE, precision="mixed").forecast(context, 1, PLANE)
    assert mixed.diagnostics["theta"].dtype == np.float32
    change = np.linalg.norm(exact.values - context[:, -1:])
    assert np.linalg.norm(mixed.values - exact.values) < 0.03 * change
