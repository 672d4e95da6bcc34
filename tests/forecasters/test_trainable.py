import pytest
import torch

from builders import unit_grid
from pdecast.forecasters.trainable import Batch, floored_nrmse
from pdecast.scores import nrmse


def loss(predicted, target, context=None, typical=1.0):
    context = target[:, None] if context is None else context
    size = torch.full((target.shape[1],), typical)
    batch = Batch(context, target, size, unit_grid((target.shape[2],)))
    return floored_nrmse(predicted, batch).mean()


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_on_ordinary_fields_the_loss_is_the_metric():
    target, predicted = torch.randn(2, 3, 4, 50)
    target[:, 0, :5] = torch.nan
    expected = nrmse(predicted[:, None].numpy(), target[:, None].numpy()).mean()
    assert loss(predicted, target).item() == pytest.approx(expected, rel=1e-5)


def test_a_field_that_has_died_away_does_not_swamp_the_loss():
    target = 1e-6 * torch.randn(1, 1, 50)
    assert loss(target.roll(1, 2), target) < 1e-3
    just_died = torch.stack([torch.randn(1, 1, 50), target], dim=1)
    assert loss(target + 0.01, target, context=just_died) < 0.2


def test_zero_and_masked_fields_give_finite_gradients():
    target = torch.zeros(1, 2, 8)
    target[0, 1, 0] = torch.nan
    change = torch.zeros(1, 2, 8, requires_grad=True)
    value = loss(target + change, target, typical=0.0)
    value.backward()
    assert value == 0
    assert change.grad.isfinite().all()
