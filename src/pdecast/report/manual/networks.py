"""The tables of the study `workstation`."""

from pathlib import Path

import pandas as pd

from pdecast.report.manual.cells import code, markdown, means, rows_of, slashed

WITH_TERMS, WITHOUT_TERMS = "tries_terms=true", "tries_terms=false"


def fitted(reference: Path) -> str:
    rows = rows_of(reference / "workstation", "fitted")
    models = "persistence", "linear", "avit", "icnpde", "terms", "icnpde_fit"
    errors = {code(name): means(rows, name) for name in models}
    errors["Without step 3"] = means(rows, "icnpde_fit", WITHOUT_TERMS)
    return markdown("Data set", {name: slashed(each[[1, 16]]) for name, each in errors.items()})


def safeguards(reference: Path) -> str:
    columns = {}
    for metric in ("damped", "fell_back", "by_terms"):
        shares = means(
            rows_of(reference / "workstation", "fitted", metric), "icnpde_fit", WITH_TERMS
        )
        columns[code(metric)] = slashed(shares[[16, 32]], "{:.0%}")
    return markdown("Data set", columns)


def language_model(reference: Path) -> str:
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
        columns[title] = slashed(1000 * errors[[name, "persistence", "linear"]])
    return markdown("Frames shown", columns, names=False)


TABLES = {each.__name__: each for each in (fitted, safeguards, language_model)}
