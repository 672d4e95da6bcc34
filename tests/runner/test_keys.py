"""Which results a key lets a study use again."""

import os
from pathlib import Path

import pytest

from pdecast.errors import PdecastError
from pdecast.runner.job import JobContext
from pdecast.runner.machine import Machine
from pdecast.storage import fingerprint
from pdecast.storage.fingerprint import digest

NET = """
from pdecast.forecasters.next_frame import NextFrame
class Net(NextFrame):
    def predict(self, context, dataset): ...
"""
# How many cache entries there are of each kind, and a digest of their names. They stand for
# terabytes and GPU-months, so a change here needs a line in the changelog.
PAPER = {
    "parts": (965, "e3894abc2015"),
    "stores": (9, "963b919e98b7"),
    "searches": (7, "b6c9d6aaa5ee"),
    "runs": (43, "e6f361678792"),
    "prompts": (246, "6b309ed49767"),
    "baselines": (188, "57a8890a581b"),
}


def test_downloads_and_all_that_is_under_a_recipe_version_keep_their_keys(plan, tmp_path):
    (tmp_path / "my_net.py").write_text(NET)
    (tmp_path / "wake.nc").write_text("values")
    os.utime(tmp_path / "wake.nc", (1, 1))
    paper = plan(
        extends="paper",
        own_models={"net": {"forecaster": "my_net.py:Net"}},
        own_datasets={"wake": {"files": "wake.nc"}},
    )
    entries = {
        "parts": [each for name in paper.stores for each in paper.parts[name].values()],
        "stores": paper.stores.values(),
        "searches": paper.searches.values(),
        "runs": paper.trainings.values(),
        "prompts": paper.prompts.values(),
        "baselines": [each for name, each in paper.sweeps.items() if name not in paper.prompts],
    }
    names = {kind: sorted(map(repr, each)) for kind, each in entries.items()}
    assert {kind: (len(each), digest(each)) for kind, each in names.items()} == PAPER


@pytest.mark.parametrize(
    ("file", "retrained", "evaluated"),
    [
        ("terms/fit/search.py", set(), {"terms", "auto", "icnpde_fit"}),
        ("forecasters/backtest.py", set(), None),
        ("icnpde_fit/limiter.py", {"icnpde_fit"}, {"auto", "icnpde_fit"}),
        ("scripts/train_model.py", {"icnpde_fit"}, {"icnpde_fit"}),
        ("evaluation/trials.py", set(), {"persistence", "linear", "terms", "auto", "icnpde_fit"}),
        ("runner/job.py", set(), set()),
    ],
)
def test_an_edit_changes_the_keys_of_what_uses_that_code(
    plan, monkeypatch, file, retrained, evaluated
):
    def keys():
        mine = plan(
            "experiments: {fitted: {models: [icnpde_fit, terms, auto]}}", experiments="fitted"
        )
        by_method = {run: entries[0].model for run, entries in mine.selection.evaluated.items()}
        runs = {by_method[name]: each.folder for name, each in mine.trainings.items()}
        return runs, {method: mine.trials[run][0].folder for run, method in by_method.items()}

    def edited(path, source, package):
        return essence(path, source + (b"EDITED = 1" if path.match(file) else b""), package)

    before, essence = keys(), fingerprint._essence
    monkeypatch.setattr(fingerprint, "_essence", edited)
    changed = [
        {m for m in old if old[m] != new[m]} for old, new in zip(before, keys(), strict=True)
    ]
    assert changed[0] == retrained
    assert evaluated is None or changed[1] == evaluated


def test_nothing_is_made_from_an_input_that_leads_to_another_key(plan):
    entry = plan().trainings["single-avit-shear_flow-seed0"]
    (link,) = map(Path, entry.origins)
    link.parent.mkdir(parents=True)
    link.symlink_to("../_store/data/euler-0123456789ab/manifest.json")
    with pytest.raises(PdecastError, match=r"flow\.json is left from other settings"):
        JobContext(None, Machine()).cached(entry, "output.json", dict)
