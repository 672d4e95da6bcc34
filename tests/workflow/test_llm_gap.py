"""A model that cannot be had leaves a gap, which a later run fills."""

import html

import pandas as pd

from language_models import save_tiny_model
from project import Project

STUDY = """
datasets: {}
experiments: {}
llm:
  models: [{model: "./models/<b>late</b>", name: late}]
  sweeps: {nx_sweep: {values: [2, 8], starts: 1, n_t: 40}}
"""


def test_a_missing_model_is_shown_as_a_gap_and_tried_again_once_it_is_there(tmp_path):
    project = Project.create(tmp_path, "mine.yaml")
    (project.folder / "mine.yaml").write_text(STUDY)
    results = project.folder / "results/mine"

    output = project.snakemake()
    assert output.count("pdecast: cannot use the model") == 1
    assert "Traceback" not in output
    page = (results / "report.html").read_text(encoding="utf-8")
    assert "late is missing from the results" in page
    assert html.escape("<b>late</b>") in page
    assert "FTCS" in set(pd.read_csv(results / "llm.csv")["model"])
    assert "Nothing to be done" in project.snakemake()

    save_tiny_model(project.folder / "models/<b>late</b>")
    project.snakemake()
    page = (results / "report.html").read_text(encoding="utf-8")
    assert "is missing" not in page
    # The finer grid does not fit in this model's 600 tokens.
    assert "Refused for allen_cahn, N_X = 8: the prompt takes" in page
    assert set(pd.read_csv(results / "llm.csv").query("model == 'late'")["x_value"]) == {2}
    assert "Nothing to be done" in project.snakemake()
