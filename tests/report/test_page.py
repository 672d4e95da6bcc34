"""A report of a study that has not finished."""

import html
import json

import pytest

from pdecast.errors import PdecastError
from pdecast.report.page import write_report
from pdecast.report.results import Results
from pdecast.storage.layout import stamp_file

STAGES = ["data", "train", "finetune", "evaluate", "llm", "speed"]


def test_with_nothing_finished_it_names_every_stage_and_lists_no_claim(tmp_path, description):
    named = description | {"name": "<i>", "asked_for": {"study": "a/$(b).yaml", "models": "avit"}}
    (tmp_path / "study.json").write_text(json.dumps(named))
    page = write_report(Results(tmp_path)).read_text("utf-8")
    assert f"<b>{', '.join(STAGES)}</b>" in page
    assert "It is not a reproduction" in page
    assert "only a part of the study: models avit." in page
    assert 'class="verdict"' not in page
    assert "the &lt;i&gt; study" in page
    assert "--config 'study=a/$(b).yaml' models=avit" in html.unescape(page)


def test_a_table_that_was_made_for_other_settings_is_left_out(as_published, description):
    folder = as_published()
    mark = stamp_file(folder / "metrics.csv")
    mark.write_text(description["marks"]["metrics.csv"])
    assert "evaluate" not in Results(folder).unfinished
    mark.write_text("another plan")
    assert Results(folder).unfinished == STAGES
    assert Results(folder).metrics.empty


def test_the_trivial_methods_are_shown_whatever_is_chosen(as_published):
    results = Results(as_published(), ["avit"])
    assert set(results.shown(results.entries)["model"]) == {"avit", "persistence", "linear"}
    assert "Phi-4" in results.hidden
    assert "Phi-4" not in Results(results.folder, ["llm"]).hidden
    with pytest.raises(PdecastError, match="'vit' is not one of persistence"):
        Results(results.folder, ["vit"])


def test_a_folder_without_a_study_is_refused(tmp_path):
    with pytest.raises(PdecastError, match=r"has no study\.json"):
        Results(tmp_path)
