import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from builders import unit_grid
from pdecast.errors import PdecastError
from pdecast.forecasters.icnpde_fit import model as model_module
from pdecast.forecasters.icnpde_fit.correction import ridge
from pdecast.forecasters.icnpde_fit.model import IcnpdeFit
from pdecast.forecasters.icnpde_fit.ridge import RidgeFit
from pdecast.forecasters.icnpde_fit.settings import IcnpdeFitSettings
from pdecast.forecasters.icnpde_fit.shipped import shipped_model
from pdecast.forecasters.loading import with_partner
from pdecast.forecasters.terms.model import Terms
from pdecast.forecasters.trainable import Batch, Signature
from pdecast.scores import nrmse

LINE = unit_grid((16,))


def untrained(**changes):
    """Built for one field on a line, which must not matter."""
    torch.manual_seed(0)
    return IcnpdeFit(
        IcnpdeFitSettings(**{"tries_terms": False} | changes), [Signature.of(LINE)], 16
    )


def modes(shape, rate, frames=32, fields=1, seed=0):
    """A few long waves, each of which goes as exp(rate(k) t), with k in radians per cell."""
    rng, cells = np.random.default_rng(seed), np.indices(shape).T
    values = np.zeros((frames, fields, *shape))
    for field in np.repeat(range(fields), 6):
        k = 2 * np.pi * rng.integers([1, -2, -2][: len(shape)], 4) / shape
        phase = (cells @ k).T + rng.uniform(0, 2 * np.pi)
        values[:, field] += np.multiply.outer(
            np.exp(rate(k) * np.arange(frames)), np.exp(1j * phase)
        ).real
    return values[None]


def drifting(k):
    return -0.4j * k.sum() - 0.02 * k @ k


def error_of(model, frames, grid):
    forecast = model.forecast(frames[:, :16], frames.shape[1] - 16, grid)
    return nrmse(forecast.values, frames[:, 16:])[0, -1], forecast.diagnostics


@pytest.mark.parametrize(("shape", "fields"), [((64,), 1), ((32, 24), 2), ((16, 16, 16), 1)])
def test_it_follows_exact_advection_and_diffusion_in_any_dimension(shape, fields):
    frames = modes(shape, drifting, fields=fields)
    error, diagnostics = error_of(untrained(), frames, unit_grid(shape, "uv"[:fields]))
    assert error < 0.03
    assert not diagnostics["fell_back"].any()


def test_it_finds_the_velocity_that_a_standing_wave_hides():
    frames = sum(
        modes((64,), lambda k, way=way: way * 0.5j * k[0], seed=way + 1) for way in (-1, 1)
    )
    straight_on = nrmse(2 * frames[:, 15:16] - frames[:, 14:15], frames[:, 16:17])
    model = untrained()
    # As little penalty as the hypernetwork can emit, since the untrained prior knows nothing.
    model.correction.emit[-1].bias.data[-model.correction.sizes[-1] :] = -10
    assert error_of(model, frames[:, :17], unit_grid((64,)))[0] < 0.2 * straight_on


def test_a_stiffer_equation_gets_more_substeps():
    def substeps(diffusivity):
        frames = modes((64,), lambda k: -diffusivity * k @ k, frames=16)
        frames = torch.as_tensor(frames + modes((64,), lambda k: -diffusivity * k @ k, 16, seed=1))
        return RidgeFit.fit(frames, torch.ones_like(frames[:, 0]), [True]).substeps

    assert substeps(0.05) == 1 < substeps(3)


@settings(max_examples=5, derandomize=True, deadline=None)
@given(st.integers(1, 15), st.integers(1, 11), st.permutations(range(3)))
def test_a_forecast_moves_with_its_context_whatever_the_order_of_fields(down, across, order):
    def moved(frames):
        return np.roll(frames, (down, across), (3, 4))[:, :, order]

    grid, model = unit_grid((16, 12), "uvw"), untrained().double()
    context = np.tanh(modes((16, 12), drifting, 16, fields=3))
    plain, shifted = (model.forecast(each, 3, grid).values for each in (context, moved(context)))
    np.testing.assert_allclose(shifted, moved(plain), atol=1e-7)


def test_totals_are_kept_where_the_context_keeps_them():
    frames = np.tanh(3 * modes((32, 24), drifting, 16, fields=2))
    frames -= frames.mean((3, 4), keepdims=True) + np.outer(range(16), [0, 0.05])[..., None, None]
    totals = untrained().forecast(frames, 8, unit_grid((32, 24), "uv")).values.mean((3, 4))[0, -1]
    assert totals == pytest.approx([0, -0.05 * 23], abs=0.2)
    assert abs(totals[0]) < 1e-6


def test_masks_constant_fields_and_units_are_kept():
    grid, context = (
        unit_grid((16, 12), "uv", [False, True]),
        modes((16, 12), drifting, 16, fields=2),
    )
    context[:, :, 1], context[:, :, 0, 2, 3] = 7, np.nan
    plain, scaled = (untrained().forecast(c, 2, grid).values for c in (context, 2**20 * context))
    np.testing.assert_allclose(scaled / 2**20, plain, atol=1e-6)
    assert (np.isnan(plain) == np.isnan(context[:, :2])).all()
    assert (plain[:, :, 1] == 7).all()


def test_a_constant_field_does_not_hold_the_others_back():
    frames = modes((32, 24), drifting, fields=2)
    frames[:, :, 1] = 7
    error, diagnostics = error_of(untrained(), frames, unit_grid((32, 24), "uv"))
    assert error < 0.015
    assert not diagnostics["damped"].any()


def test_a_runaway_is_limited_and_says_so():
    noise = np.random.default_rng(0).normal(1, 0.05, (16, 1, 32))
    growing = modes((32,), lambda k: 0.2 - 0.3j * k[0], 16) * noise
    forecast = untrained().forecast(growing, 32, unit_grid((32,)))
    # Unchecked, it would grow 600-fold.
    assert np.abs(forecast.values).max() < 3 * np.abs(growing).max()
    assert forecast.diagnostics["fell_back"][0, [0, -1]].tolist() == [0, 1]
    assert forecast.diagnostics["damped"][0, -1] > 0


@pytest.mark.parametrize("shown", [4, 5, 16])
def test_it_is_exact_where_terms_is(shown):
    frames, grid = modes((64,), drifting), unit_grid((64,))
    context, truth = frames[:, 16 - shown : 16], frames[:, 16:]
    blend = with_partner(untrained(tries_terms=True))
    ours, theirs = (each.forecast(context, 16, grid) for each in (blend, Terms()))
    assert nrmse(ours.values, truth).max() < 1.5 * nrmse(theirs.values, truth).max() < 1e-4
    assert ours.diagnostics["by_terms"].min() > 0.9


def test_the_shipped_weights_beat_new_ones_on_a_shock():
    x, t = (np.arange(64) + 0.5) / 64, np.arange(20)[:, None, None]
    # Burgers' sawtooth, by Cole and Hopf: a decaying ramp with a front that drifts through it.
    away, age = (x - 0.006 * t) % 1 - 0.5, 1 + 0.02 * t
    frames = (0.3 + (away - np.tanh(away / (0.012 * age)) / 2) / age)[None]
    shipped, new = (
        error_of(each, frames, unit_grid((64,)))[0] for each in (shipped_model(), untrained())
    )
    assert shipped < new


def test_the_solve_is_scikit_learns_ridge_around_the_prior():
    from sklearn.linear_model import Ridge

    design, target, prior = (
        torch.randn(50, 4).double(),
        torch.randn(50).double(),
        torch.ones(4).double(),
    )
    ours = ridge(*(each[None, None] for each in (design, target, prior, 0.3 * prior)))
    theirs = Ridge(alpha=0.3 * 50, fit_intercept=False).fit(design, target - design @ prior)
    np.testing.assert_allclose(ours[0, 0], 1 + theirs.coef_)


def test_training_through_the_solve_reaches_every_weight_and_lowers_the_loss():
    frames = torch.as_tensor(np.abs(modes((16,), drifting, 19)))
    batch = Batch(frames[:, :16], frames[:, 16], torch.ones(1), LINE, later=frames[:, 17:])
    model = untrained(unroll=3)
    optimiser, losses = torch.optim.Adam(model.parameters(), 1e-2), []
    for _ in range(25):
        optimiser.zero_grad()
        losses.append(model.loss(batch))
        losses[-1].backward()
        optimiser.step()
    assert all(weight.grad.abs().sum() > 0 for weight in model.parameters())
    assert min(losses) < losses[0] - np.log(1.5)


def test_training_on_a_large_grid_sees_a_box_of_it(monkeypatch):
    monkeypatch.setattr(model_module, "MOST_TRAINING_CELLS", 200)
    grid, frames = unit_grid((40, 12)), torch.as_tensor(modes((40, 12), drifting, 9))
    model, seen = untrained(), []
    model.correction.fluxes.register_forward_hook(lambda _, given, out: seen.append(out.shape[2:4]))
    assert model.loss(Batch(frames[:, :-1], frames[:, -1], torch.ones(1), grid)).isfinite()
    assert set(seen) == {(16, 12)}


def test_too_short_a_context_is_refused():
    with pytest.raises(PdecastError, match="needs 4 frames"):
        untrained().forecast(np.ones((1, 3, 1, 16)), 1, LINE)
