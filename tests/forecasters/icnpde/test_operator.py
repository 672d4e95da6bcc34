import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from pdecast.forecasters.icnpde.integrate import integrate
from pdecast.forecasters.icnpde.operator import Operator, neighbourhoods
from pdecast.forecasters.icnpde.settings import OperatorSettings
from pdecast.forecasters.trainable import Signature

SMALL = OperatorSettings(width=8, groups=2)


def make(periodic, fields=2, batch=3, settings=SMALL, seed=0):
    """An operator, and its flat θ with different weights for each sample."""
    operator = Operator(settings, Signature("set", tuple("abcd"[:fields]), tuple(periodic)))
    torch.manual_seed(seed)
    draws = [s.centre + s.spread * (2 * torch.rand(batch, s.size) - 1) for s in operator.slots]
    return operator, torch.cat(draws, dim=1).double()


def rate_of(operator):
    return lambda state, theta: operator(state, operator.unpack(theta))


def plain_operator(state, weights, periodic):
    """The specification, for one sample, in ordinary convolutions."""
    dims = len(periodic)
    convolve = getattr(functional, f"conv{dims}d")
    inputs = state[None]
    if not all(periodic):
        interior = tuple(slice(None) if wraps else slice(1, -1) for wraps in periodic)
        mask = torch.ones_like(state[0])
        mask[interior] = 0
        inputs = torch.cat([inputs, mask[None, None]], dim=1)
    padded = inputs
    for axis, wraps in enumerate(periodic):
        pads = [2 * (axis == other) for other in reversed(range(dims)) for _ in range(2)]
        padded = functional.pad(padded, pads, mode="circular" if wraps else "constant")

    def pointwise(x, name):
        return convolve(
            x, weights[f"{name}.weight"][(..., *[None] * dims)], weights[f"{name}.bias"]
        )

    def layer(x, name):
        scale, shift = weights[f"{name}.scale"], weights[f"{name}.shift"]
        return functional.gelu(functional.group_norm(pointwise(x, name), 2, scale, shift))

    stencil = convolve(padded, weights["stencil.weight"], weights["stencil.bias"])
    hidden = layer(torch.cat([inputs, stencil], dim=1), "lift")
    for block in ("block0", "block1"):
        hidden = hidden + layer(layer(hidden, f"{block}.widen"), f"{block}.narrow")
    return pointwise(hidden, "output")[0]


@pytest.mark.parametrize(("width", "count"), [(32, 11_252), (64, 39_908), (128, 149_444)])
def test_the_weight_counts_on_euler_are_the_papers(width, count):
    _, theta = make([True, True], fields=4, settings=OperatorSettings(width=width))
    assert theta.shape[1] == count


@given(
    st.lists(st.tuples(st.integers(3, 7), st.booleans()), min_size=1, max_size=3), st.integers(1, 3)
)
def test_it_equals_a_plain_convolution_of_each_sample(axes, fields):
    shape, periodic = zip(*axes, strict=True)
    operator, theta = make(periodic, fields)
    state, weights = torch.randn(3, fields, *shape).double(), operator.unpack(theta)
    expected = [
        plain_operator(state[n], {name: each[n] for name, each in weights.items()}, periodic)
        for n in range(3)
    ]
    torch.testing.assert_close(operator(state, weights), torch.stack(expected))


@given(st.lists(st.tuples(st.integers(1, 7), st.integers(-9, 9)), min_size=1, max_size=3))
def test_it_commutes_with_periodic_shifts(axes):
    shape, shifts = zip(*axes, strict=True)
    operator, theta = make([True] * len(shape))
    state, weights = torch.randn(3, 2, *shape).double(), operator.unpack(theta)
    space = tuple(range(2, state.ndim))
    torch.testing.assert_close(
        operator(state.roll(shifts, space), weights), operator(state, weights).roll(shifts, space)
    )


def test_a_laplacian_stencil_integrated_solves_the_heat_equation():
    cells, diffusivities = 48, torch.tensor([0.001, 0.004]).double()
    x = torch.arange(cells).double() / cells
    start = (torch.sin(2 * math.pi * x)[:, None] * torch.cos(4 * math.pi * x)).expand(2, 1, -1, -1)
    five_point = cells**2 * torch.tensor([0, 1, 0, 1, -4, 1, 0, 1, 0]).double()

    def stencil_alone(state, stencil):
        return (stencil @ neighbourhoods(state, 3, [True, True])).view_as(state)

    end = integrate(stencil_alone, start, diffusivities[:, None, None] * five_point, substeps=30)
    exact = start * torch.exp(-20 * math.pi**2 * diffusivities)[:, None, None, None]
    torch.testing.assert_close(end, exact, atol=2e-3, rtol=0)


@pytest.mark.parametrize("gradients", ["checkpoint", "adjoint"])
def test_the_integrator_converges_at_fourth_order(gradients):
    start = torch.tensor([0.1, 0.4]).double()
    exact = start / (start + (1 - start) * math.exp(-2))

    def logistic(state, growth):
        return growth * state * (1 - state)

    growth = torch.tensor(2.0)
    coarse, fine = (
        (integrate(logistic, start, growth, substeps=n, gradients=gradients) - exact).norm()
        for n in (14, 28)
    )
    assert math.log2(coarse / fine) == pytest.approx(4, abs=0.1)


def test_no_substeps_means_one_application():
    assert integrate(lambda u, _: u**2, torch.tensor(3.0), None, substeps=0) == 12


def test_adjoint_and_backpropagated_gradients_agree():
    operator, theta = make([True, False])
    state = torch.randn(3, 2, 6, 5).double()

    def gradients(method, substeps):
        inputs = state.clone().requires_grad_(), theta.clone().requires_grad_()
        end = integrate(rate_of(operator), *inputs, substeps=substeps, gradients=method)
        return torch.cat([g.flatten() for g in torch.autograd.grad(end.sin().sum(), inputs)])

    exact, adjoint = gradients("checkpoint", 30), gradients("adjoint", 30)
    assert (adjoint - exact).norm() < 1e-5 * exact.norm()


def test_checkpointed_gradients_match_finite_differences():
    operator, theta = make([True], batch=1)
    state = torch.randn(1, 2, 6).double()
    assert torch.autograd.gradcheck(
        lambda theta: integrate(rate_of(operator), state, theta, substeps=3),
        theta.requires_grad_(),
        fast_mode=True,
    )


def test_checkpointing_stores_one_state_per_further_substep():
    operator, theta = make([True])
    state = torch.randn(3, 2, 64).double()

    def stored(substeps):
        saved = []
        with torch.autograd.graph.saved_tensors_hooks(saved.append, lambda _: None):
            integrate(rate_of(operator), state, theta.requires_grad_(), substeps=substeps)
        return sum({id(each): each.numel() for each in saved}.values())

    assert stored(1) > 100 * state.numel()
    assert stored(12) - stored(2) == pytest.approx(10 * state.numel(), rel=0.1)
