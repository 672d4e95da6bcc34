"""The tables of the language-model study, from `smollm3` and `workstation`."""

from pathlib import Path

import pandas as pd

from pdecast.experiments.llm.published import published
from pdecast.report.manual.cells import code, limits, markdown, slashed, two_digits

OURS, THEIRS = "SmolLM3-3B", "SmolLM3-3B-Base"
ERROR_SCALE = 1000
PLACES = {
    **{f"N_T = {frames}": ("nt_sweep", frames) for frames in (2, 4, 6, 10, 20)},
    **{f"Rollout, step {step}": ("rollout", step) for step in (1, 10)},
}


def smollm3_errors(reference: Path) -> str:
    ours = pd.read_csv(reference / "smollm3/llm.csv")
    authors, causal = (ours[ours["protocol"] == name] for name in ("authors", "causal"))
    columns = {
        "Published": _errors(published(), THEIRS)["value"].map(two_digits),
        "Ours, `authors`": _with_limits(_errors(authors, OURS)),
        "Ours, `causal`": _with_limits(_errors(causal, OURS)),
    }
    for name in ("persistence", "linear", "terms"):
        columns[code(name)] = _errors(causal, name)["value"].map(two_digits)
    return markdown("Task", columns, names=False)


def smollm3_distributions(reference: Path) -> str:
    ours = pd.read_csv(reference / "smollm3/llm.csv").query(
        "experiment == 'nt_sweep' and protocol == 'authors' and model == @OURS"
    )
    theirs = published().query("experiment == 'entropy' and x_name == 'N_T' and model == @THEIRS")
    values = ours.pivot_table("value", "x_value", "metric")
    values["nats"] = theirs.set_index("x_value")["value"]
    titles = {
        "nats_vocabulary": "Nats over the vocabulary",
        "nats_codes": "Over the codes",
        "nats_truncated": "After truncation",
        "nats": "The same, published",
        "p_separator": "P(right separator)",
        "p_code": "P(valid code)",
        "coverage": "Truth in the 90% interval",
    }
    columns = {title: values[metric].map("{:.2f}".format) for metric, title in titles.items()}
    return markdown("N_T", columns, names=False)


def other_sweeps(reference: Path) -> str:
    rows = pd.read_csv(reference / "workstation/llm.csv").query("metric == 'rmse'")
    model = "SmolLM2-360M"
    sweeps = {
        "At the fixed step of N_T = 40": ("fixed_step", model),
        "Numbers alone": ("words", model),
        "With the equation in words": ("words", f"{model}+words"),
        "On a 6×6 grid": ("square", model),
    }
    columns = {}
    for title, (sweep, name) in sweeps.items():
        errors = rows[rows["experiment"] == sweep].pivot_table("value", "x_value", "model")
        columns[title] = slashed(ERROR_SCALE * errors[[name, "persistence", "linear"]])
    return markdown("Frames shown", columns, names=False)


def _errors(rows: pd.DataFrame, model: str) -> pd.DataFrame:
    """The scaled RMSE and its limits, with a row for each of `PLACES`."""
    own = rows[(rows["model"] == model) & (rows["metric"] == "rmse")]
    own = own[own["equation"] == "allen_cahn"].set_index(["experiment", "x_value"])
    chosen = own.loc[list(PLACES.values()), ["value", "ci_low", "ci_high"]]
    return ERROR_SCALE * chosen.set_axis(list(PLACES))


def _with_limits(errors: pd.DataFrame) -> pd.Series:
    return errors["value"].map(two_digits) + " (" + limits(errors) + ")"


TABLES = {each.__name__: each for each in (smollm3_errors, smollm3_distributions, other_sweeps)}
