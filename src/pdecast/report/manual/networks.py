"""The tables of the trained models."""

from pathlib import Path

import pandas as pd

from pdecast.report.manual.cells import code, markdown, means, rows_of, slashed, two_digits

PUBLISHED = "icnpde_published", "avit_published"
WITH_TERMS, WITHOUT_TERMS = "tries_terms=true", "tries_terms=false"


def joint(reference: Path) -> str:
    rows = rows_of(reference / "workstation", "joint")
    models = "persistence", "linear", "icnpde", "icnpde_fixed", "avit", *PUBLISHED
    return markdown(
        "Data set", {code(name): slashed(means(rows, name)[[1, 32]]) for name in models}
    )


def finetune(reference: Path) -> str:
    rows = rows_of(reference / "workstation", "finetune")
    is_pretrained = rows["variant"] == "start=pretrained"
    starts = {"Without pretraining": rows[~is_pretrained], "Pretrained": rows[is_pretrained]}
    return markdown(
        "Model",
        {
            title: slashed(each.pivot_table("value", "model", "horizon", sort=False)[[1, 32]])
            for title, each in starts.items()
        },
    )


def swapped(reference: Path) -> str:
    own, other = (
        rows_of(reference / "workstation", "joint", metric) for metric in ("nrmse", "nrmse_swapped")
    )
    return markdown(
        "Data set",
        {
            code(name): (means(other, name)[1] / means(own, name)[1]).map(two_digits)
            for name in ("icnpde", "icnpde_published")
        },
    )


def small_preset(reference: Path) -> str:
    rows = rows_of(reference / "small_preset", "small_preset")
    variants = rows.loc[rows["model"] == "icnpde", "variant"].unique()
    errors = {each: means(rows, "icnpde", each) for each in variants}
    base = errors.pop("frames=3")
    ratios = pd.concat({change: each / base for change, each in errors.items()})
    columns = {
        f"t+{lead}": slashed(
            ratios[lead].groupby(level=0, sort=False).agg(["min", "median", "max"]), "{:.2f}"
        )
        for lead in (1, 32)
    }
    return markdown("Change", columns)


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


def ablation(reference: Path) -> str:
    rows = rows_of(reference / "workstation", "ablation")

    def errors(setting: str) -> pd.DataFrame:
        return means(rows, "icnpde_fit", f"{WITHOUT_TERMS};{setting}")[[1, 16]]

    changes = "gates=0", "unroll=1", "conserves=false"
    ratios = {code(each): errors(each) / errors("gates=2") for each in changes}
    return markdown("Data set", {name: slashed(each, "{:.2f}") for name, each in ratios.items()})


TABLES = {
    each.__name__: each
    for each in (joint, finetune, swapped, small_preset, fitted, safeguards, ablation)
}
