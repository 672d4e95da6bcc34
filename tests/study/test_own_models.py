import sys
from pathlib import Path

import pytest

from pdecast.errors import PdecastError

NET = """
from dataclasses import dataclass
from pdecast.forecasters.next_frame import NextFrame
from pdecast.forecasters.trivial import Linear
from pdecast.settings import Count, Settings
from .sizes import WIDTH
import my_activations

@dataclass(frozen=True)
class NetSettings(Settings):
    width: Count = WIDTH

class Bare(NextFrame):
    def predict(self, context, dataset): ...

class Net(Bare):
    settings: NetSettings

class Unfinished(NextFrame): ...

class Damped(Linear):
    def __init__(self, damping=0.5): ...
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("my_models").mkdir()
    Path("my_models/net.py").write_text(NET)
    Path("my_models/sizes.py").write_text("WIDTH = 4")
    Path("my_activations.py").write_text("SLOPE = 1")
    Path("my_broken.py").write_text("1 / 0")
    yield
    for name in [name for name in sys.modules if name.startswith("my_")]:
        del sys.modules[name]


def own(forecaster="my_models/net.py:Net", **more):
    return {"own_models": {"net": {"forecaster": forecaster, **more}}}


def folders(plan):
    trials = {
        f"{run}-{n}": each
        for run in plan.selection.shards
        for n, each in enumerate(plan.trials[run])
    }
    return {name: job.folder for name, job in (plan.trainings | trials).items()}


@pytest.mark.parametrize(
    "reference", ["my_models/net.py:Net", "./my_models/net.py:Net", "my_models.net:Net"]
)
def test_it_joins_the_usual_experiments_and_changes_nobody_elses_results(plan, reference):
    with_it = plan(**own(reference, settings={"width": 7}))
    mine = [entry for entry in with_it.selection.entries if entry.model == "net"]
    assert {entry.experiment for entry in mine} == {"joint", "single", "finetune"}
    assert {entry.run.model["width"] for entry in mine} == {7}
    assert folders(plan()).items() < folders(with_it).items()


@pytest.mark.parametrize("file", ["my_models/net.py", "my_models/sizes.py", "my_activations.py"])
@pytest.mark.parametrize("study", ["", "recipe_version: 1"])
def test_an_edit_to_it_or_to_what_it_imports_changes_its_keys_only(plan, file, study):
    before = folders(plan(study, **own()))
    Path(file).write_text(Path(file).read_text() + "\nEDITED = True")
    changed = {
        name for name, folder in folders(plan(study, **own())).items() if folder != before[name]
    }
    assert changed == {name for name in before if "-net-" in name} != set()


def test_one_without_settings_or_without_training_is_taken_too(plan):
    assert plan(**own("my_models.net:Bare")).trainings["joint-net-seed0"].settings["model"] == {}
    damped = plan(**own("my_models.net:Damped", settings={"damping": 0.1}, experiments=["single"]))
    trials = damped.trials["net"]
    assert [trial.settings["changes"] for trial in trials] == [{"damping": 0.1}] * 2


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (own("my_models/net.py"), "own_models.net.forecaster: write it as"),
        (own("my_models/nett.py:Net"), "importing my_models.nett failed"),
        (own("my_broken.py:Net"), "ZeroDivisionError"),
        (own("my_models.net:Nett"), "has nothing called Nett"),
        (own("my_models.net:Unfinished"), "it lacks predict"),
        (own(settings={"widht": 3}), "own_models.net.settings.widht: unknown key"),
        (own(settings={"width": 0}), "own_models.net.settings.width: "),
        (own("my_models.net:Damped", settings={"dampng": 1}), "dampng"),
        (own(experiments=["jiont"]), "own_models.net.experiments: 'jiont' is not one of"),
        ({"own_models": {"avit": {"forecaster": "my_models.net:Net"}}}, "a built-in method"),
    ],
)
def test_a_mistake_is_refused_before_any_job(plan, given, message):
    with pytest.raises(PdecastError, match=message):
        plan(**given)
