import json
from pkgutil import resolve_name

import pytest
import torch

from builders import travelling_waves, unit_grid
from pdecast.errors import PdecastError
from pdecast.forecasters.avit.model import Avit
from pdecast.forecasters.icnpde import choices, solver
from pdecast.forecasters.methods import METHODS
from pdecast.study.preflight import announcement
from pdecast.training import preflight
from pdecast.training.preflight import PreflightCheck, run_case
from pdecast.training.ranks import Ranks
from pdecast.training.runs import IDENTITY, train_run
from pdecast.trajectories.contract import grid_of
from short_runs import CPU, SHORT, TINY, short_run
from stand_in_gpu import stand_in_gpu


def case(name, forecaster=None, grid=None):
    return PreflightCheck(
        name=name,
        forecaster=forecaster or resolve_name(METHODS[name].forecaster),
        model=TINY[name],
        training=SHORT,
        grid=grid or unit_grid((40, 6), "uv", [True, False]),
        context=4,
        rollouts=2,
    )


@pytest.mark.parametrize("name", TINY)
def test_every_method_passes_on_another_device_and_is_timed(name):
    with stand_in_gpu() as device:
        found = run_case(case(name), Ranks(device))
    assert found["difference"] < 0.1 * preflight.TOLERANCE
    assert found["device_seconds_per_sample"] == pytest.approx(found["seconds_per_step"] / 4)
    assert min(found["seconds_per_frame"], found["peak_gb"]) > 0


@pytest.mark.parametrize("factor", [1.5, torch.nan])
def test_a_device_that_computes_wrongly_is_found_out(factor):
    class Faulty(Avit):
        def predict(self, context, dataset):
            return super().predict(context, dataset) * (1 if context.is_cpu else factor)

    with stand_in_gpu() as device, pytest.raises(PdecastError, match="differs from the CPU's"):
        run_case(case("avit", Faulty), Ranks(device))


def test_a_model_that_draws_its_own_random_numbers_is_run_but_not_compared():
    class Noisy(Avit):
        def predict(self, context, dataset):
            return super().predict(context + torch.randn_like(context), dataset)

    assert run_case(case("avit", Noisy), Ranks(CPU))["difference"] is None


def test_a_later_job_shuns_a_kernel_that_the_preflight_refused_and_is_the_same_run(
    tmp_path, monkeypatch, request
):
    class Wrong(solver.FusedOperator):
        def __call__(self, state, folded):
            return 2 * super().__call__(state, folded)

    def train(folder):
        choices.known_choices.cache_clear()
        summary = train_run(tmp_path / folder, short_run(datasets=[waves]), CPU)
        return summary["best_error"], (tmp_path / folder / IDENTITY).read_text()

    request.addfinalizer(choices.known_choices.cache_clear)
    waves = travelling_waves()
    error, identity = train("sound")
    monkeypatch.setattr(solver, "FusedOperator", Wrong)
    assert train("wrong")[0] != pytest.approx(error, rel=1e-4)

    found = {"name": "mine"} | run_case(case("icnpde", grid=grid_of(waves)), Ranks(CPU))
    checked = {"cases": {"icnpde": found}, "device": "cpu", "ranks": 1}
    text = announcement(checked, {"training": 1})
    assert "mine uses the backend eager" in text
    assert "kernel is not used: its values are" in text
    (tmp_path / "preflight.json").write_text(json.dumps(checked))
    monkeypatch.setenv(choices.PREFLIGHT, str(tmp_path / "preflight.json"))
    assert train("checked") == (pytest.approx(error, rel=1e-4), identity)
