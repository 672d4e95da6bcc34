"""Each way to advance a frame, against torchdiffeq on the operator's definition in float64."""

import gc
import weakref

import pytest
import torch
from torchdiffeq import odeint

from pdecast.forecasters.compilation import has_native_bfloat16
from pdecast.forecasters.icnpde import fused, solver, workspace
from pdecast.forecasters.icnpde.operator import Operator
from pdecast.forecasters.icnpde.settings import IcnpdeSettings, OperatorSettings
from pdecast.forecasters.trainable import Signature

# Between them: part-filled tiles and vectors, rows that end within a vector, an axis shorter than
# the stencil, odd widths, a group of one channel, and more fields than channels.
PROBLEMS = {
    "periodic line": ((213,), (True,), 1, {"width": 8, "groups": 2}),
    "bounded line": ((13,), (False,), 19, {"width": 3, "groups": 3, "stencil": 1}),
    "periodic plane": ((9, 32), (True, True), 4, {"width": 64, "groups": 8}),
    "channel": ((11, 21), (True, False), 2, {"width": 20, "groups": 4, "stencil": 11}),
    "periodic box": ((1, 4, 7), (True,) * 3, 2, {"width": 8, "groups": 1, "blocks": 3}),
    "bounded box": ((4, 5, 7), (False,) * 3, 3, {"width": 6, "groups": 2, "blocks": 0}),
}


def problem(shape, periodic, fields, sizes):
    signature = Signature("set", tuple(map(str, range(fields))), periodic)
    operator = Operator(OperatorSettings(**sizes), signature)
    torch.manual_seed(0)
    draws = [s.centre + s.spread * (2 * torch.rand(2, s.size) - 1) for s in operator.slots]
    return operator, torch.randn(2, fields, *shape), torch.cat(draws, dim=1)


def change_and_gradients(advance, state, theta):
    state, theta = state.clone().requires_grad_(), theta.clone().requires_grad_()
    end = advance(state, theta)
    return (end - state).detach(), *torch.autograd.grad(end.sin().sum(), (state, theta))


def ours(operator, state, theta, substeps=2, **options):
    settings = IcnpdeSettings(substeps=substeps, **options)
    return change_and_gradients(lambda *a: solver.advance(operator, *a, settings), state, theta)


def error(found, operator, state, theta, substeps=2):
    def advance(state, theta):
        times, weights = torch.linspace(0, 1, substeps + 1, dtype=float), operator.unpack(theta)
        return odeint(lambda _, u: operator(u, weights), state, times, method="rk4")[-1]

    expected = change_and_gradients(advance, state.double(), theta.double())
    return torch.stack(
        [(a - b).norm() / b.norm() for a, b in zip(found, expected, strict=True)]
    ).max()


@pytest.fixture
def fresh_build(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    fused.load_kernel.cache_clear()
    yield
    fused.load_kernel.cache_clear()


@pytest.fixture
def keep_at_most(monkeypatch):
    def limit(size):
        monkeypatch.setattr(workspace, "KEPT_BYTES", size)
        workspace.Workspace.release()

    yield limit
    workspace.Workspace.release()


@pytest.mark.parametrize("compiled", [True, False])
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 2e-5), (torch.float64, 1e-13)])
@pytest.mark.parametrize("name", PROBLEMS)
def test_values_and_gradients_are_torchdiffeqs(name, dtype, tolerance, compiled):
    operator, state, theta = problem(*PROBLEMS[name])
    assert fused.load_kernel(dtype, False)
    found = ours(operator, state.to(dtype), theta.to(dtype), compile=compiled)
    assert error(found, operator, state, theta) < tolerance


@pytest.mark.parametrize("compiled", [True, False])
@pytest.mark.parametrize("name", ["periodic line", "channel", "periodic plane"])
def test_mixed_precision_is_near_and_used_only_where_native(name, compiled):
    case = problem(*PROBLEMS[name])
    found = error(ours(*case, precision="mixed", compile=compiled), *case)
    assert 1e-4 < found < 2e-2 if has_native_bfloat16(torch.device("cpu")) else found < 2e-5


def test_mixed_precision_is_float32_on_other_hardware(monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
    case = problem(*PROBLEMS["channel"])
    assert all(map(torch.equal, ours(*case, precision="mixed"), ours(*case)))


def test_the_adjoint_method_uses_the_kernel_too():
    case = problem(*PROBLEMS["periodic line"])
    assert error(ours(*case, substeps=20, gradients="adjoint"), *case, substeps=20) < 1e-4


def test_a_small_variance_survives_a_large_mean():
    operator, state, theta = problem((500,), (True,), 1, {"width": 4, "groups": 4})
    state = 3 + 1e-2 * state
    assert error(ours(operator, state, theta), operator, state, theta) < 1e-3


def test_a_diverged_sample_stays_nan_and_spoils_no_other():
    operator, state, theta = problem(*PROBLEMS["channel"])
    healthy = ours(operator, state, theta)
    state[0, 0, 0, 0] = torch.inf
    for found, expected in zip(ours(operator, state, theta), healthy, strict=True):
        assert found[0].isnan().any()
        assert torch.equal(found[1], expected[1])


@pytest.mark.parametrize("budget", [0, 10**6])
def test_recomputing_activations_changes_no_bit(budget, keep_at_most):
    case = problem(*PROBLEMS["channel"])
    kept = ours(*case)
    keep_at_most(budget)
    assert all(map(torch.equal, ours(*case), kept))


def test_past_the_budget_a_substep_stores_only_its_four_states(keep_at_most):
    operator, state, theta = problem(*PROBLEMS["periodic line"])

    def stored(substeps):
        keep_at_most(10**6)
        saved = []
        with torch.autograd.graph.saved_tensors_hooks(saved.append, lambda _: None):
            solver.advance(
                operator, state, theta.requires_grad_(), IcnpdeSettings(substeps=substeps)
            )
        return sum({each.data_ptr(): each.numel() for each in saved}.values())

    assert stored(30) - stored(20) == pytest.approx(10 * 4 * state.numel(), rel=0.05)


def test_graphs_that_live_at_once_keep_their_own_activations():
    operator, state, theta = problem(*PROBLEMS["channel"])
    settings, theta = IcnpdeSettings(substeps=1), theta.requires_grad_()

    def loss(scale):
        return solver.advance(operator, scale * state, theta, settings).sin().sum()

    expected = [torch.autograd.grad(loss(scale), theta)[0] for scale in (1, 2, 3)]
    first, second = loss(1), loss(2)
    assert torch.equal(torch.autograd.grad(first, theta)[0], expected[0])
    assert torch.equal(torch.autograd.grad(second, theta, retain_graph=True)[0], expected[1])
    assert torch.equal(torch.autograd.grad(loss(3), theta)[0], expected[2])
    assert torch.equal(torch.autograd.grad(second, theta)[0], expected[1])


def test_each_step_reuses_the_last_ones_memory_until_the_operator_goes(keep_at_most):
    keep_at_most(10**7)
    operator, state, theta = problem(*PROBLEMS["channel"])

    def place_of_first_tape(operator):
        end = solver.advance(operator, state, theta.requires_grad_(), IcnpdeSettings(substeps=0))
        place = end.grad_fn.next_functions[1][0].saved_tensors[2].data_ptr()
        end.sum().backward()
        return place, end

    (first, spent), (second, _) = (place_of_first_tape(operator) for _ in range(2))
    assert first == second
    kept = weakref.ref(workspace.Workspace.shared_by(operator))
    del operator, spent, _
    gc.collect()
    assert kept() is None


def test_threads_share_the_work_and_repeat_exactly(monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 3)
    case = problem((40, 33), (True, False), 2, {"width": 8, "groups": 2})
    found = ours(*case)
    assert error(found, *case) < 2e-5
    assert all(map(torch.equal, ours(*case), found))


@pytest.mark.parametrize("instructions", ["AVX2", "DEFAULT"])
def test_builds_for_older_processors_agree(instructions, fresh_build, monkeypatch):
    if instructions == "AVX2" and not torch.backends.cpu.get_cpu_capability().startswith("AVX"):
        pytest.skip("this processor has no AVX2")
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: instructions)
    case = problem(*PROBLEMS["channel"])
    assert fused.load_kernel(torch.float32, False)
    assert error(ours(*case), *case) < 2e-5


@pytest.mark.parametrize(("compiler", "warns"), [("no-such-compiler", False), ("false", True)])
def test_a_missing_or_broken_compiler_leaves_torchs_operations(
    compiler, warns, fresh_build, monkeypatch, caplog
):
    monkeypatch.setenv("CXX", compiler)
    case = problem(*PROBLEMS["channel"])
    assert all(map(torch.equal, ours(*case), ours(*case, compile=False)))
    assert ("cannot build" in caplog.text) == warns


@pytest.mark.parametrize("batch", [1, 2, 32])
def test_whether_a_gpu_compiles_does_not_depend_on_its_share_of_the_batch(batch):
    def compiles(space, substeps):
        state = torch.empty(batch, 1, *space, device="meta")
        return solver.is_worth_compiling(state, IcnpdeSettings(substeps=substeps))

    assert [compiles((1024,), 30), compiles((128, 128), 30), compiles((32, 32), 1)] == [
        True,
        True,
        False,
    ]
