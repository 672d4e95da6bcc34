"""How large a study is, and how that compares with the papers."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import pandas as pd

from pdecast.report.results import Json, Results
from pdecast.report.table import Cell, Table, grid_text

# The IC-NPDE paper's joint model. Ours has fewer weights at the same settings.
PAPER_SAMPLES, OUR_WEIGHTS_AT_ITS_SIZE = 4_800_000, 40_000_000
PAPER_MILLIONS = {"IC-NPDE": 55, "AViT": 158}
PAPER_STARTS = 50
MODELS_IN_THE_LINE = 2


@dataclass(frozen=True)
class Size:
    line: str
    """What the page opens with."""
    beside_papers: str
    """Nothing, if the study has none of their methods."""
    sentences: list[str]
    models: Table


def source_of(recipe: Json) -> str:
    if recipe["source"] == "download":
        return (
            "simulated here and downloaded as stand-in files" if recipe["stand_in"] else "PDEBench"
        )
    others = {"files": "your own files", "apebench": "APEBench"}
    return others.get(recipe["source"], "simulated here")


def size_of(results: Results) -> Size:
    experiment, runs = _main_runs(results)
    is_full = "PDEBench" in map(source_of, results.study["datasets"].values()) and any(
        run["samples"] >= PAPER_SAMPLES and run["weights"] >= OUR_WEIGHTS_AT_ITS_SIZE
        for name, run in runs.items()
        if name in results.names_of("icnpde")
    )
    has_icnpde = results.entries["model"].isin(results.names_of("icnpde")).any()
    beside_papers = ""
    if is_full:
        beside_papers = "This is the IC-NPDE paper's size."
    elif has_icnpde or results.language_models:
        beside_papers = "This is a reduced size. It is not a reproduction of the papers."
    clauses = [*_data(results), *_training(results, experiment, runs)]
    return Size(
        "; ".join(clauses) + "." if clauses else "",
        beside_papers,
        list(_sentences(results, has_icnpde)),
        _model_table(experiment, runs, has_icnpde),
    )


def _main_runs(results: Results) -> tuple[str, dict[str, Json]]:
    """Each model's first run in `joint`, or else in the experiment that trained for longest.

    A user's own models come first, and take the choice to an experiment that has them.
    """
    entries = results.entries[results.entries["run"].isin(results.runs)]
    if entries.empty:
        return "", {}
    entries = entries.assign(
        is_own=entries["model"].isin(results.own_models),
        is_joint=entries["experiment"] == "joint",
        seconds=[results.runs[run]["seconds"] for run in entries["run"]],
    )
    ranked = entries.sort_values(["is_own", "is_joint", "seconds"], ascending=False, kind="stable")
    experiment = ranked["experiment"].iloc[0]
    firsts = entries[entries["experiment"] == experiment].drop_duplicates("model")
    firsts = firsts.sort_values("is_own", ascending=False, kind="stable")
    return experiment, {str(row.model): results.runs[str(row.run)] for row in firsts.itertuples()}


def _data(results: Results) -> Iterator[str]:
    if sets := list(results.data.values()):
        grids = sorted({tuple(its["grid"]) for its in sets}, key=math.prod)
        sizes = " to ".join(dict.fromkeys(map(grid_text, (grids[0], grids[-1]))))
        tested = _span(its["split_trajectories"][2] for its in sets)
        yield (
            f"{len(sets)} data set{'s' * (len(sets) > 1)} on grids of {sizes} cells, with {tested} "
            f"test {'trajectory' if tested == '1' else 'trajectories'}{' each' * (len(sets) > 1)}"
        )


def _training(results: Results, experiment: str, runs: dict[str, Json]) -> Iterator[str]:
    if named := list(runs.items())[:MODELS_IN_THE_LINE]:
        models = " and ".join(
            f"{name} ({_short(run['weights'])} weights, {run['seconds'] / 60:.1f} min)"
            for name, run in named
        )
        samples = _span(run["samples"] for _, run in named)
        yield f"in {experiment}, {models} trained on {samples} samples"
    elif results.data and not results.study["runs"]:
        yield "no method is trained"


def _sentences(results: Results, has_icnpde: bool) -> Iterator[str]:
    study, by_source = results.study, dict[str, list[str]]()
    for name, recipe in study["datasets"].items():
        by_source.setdefault(source_of(recipe), []).append(name)
    if by_source:
        sources = "; ".join(f"{source} ({', '.join(names)})" for source, names in by_source.items())
        yield f"Data: {sources}."
    if has_icnpde:
        yield "The IC-NPDE paper's is from PDEBench and the Well, on 128×128 cells or so."
    if results.data and study["runs"]:
        seeds = results.entries.groupby(["experiment", "model"])["seed"].nunique()
        seeds = seeds[seeds > 0] if seeds.any() else pd.Series([len(study["seeds"])])
        luck = ", so no interval includes the luck in training" if seeds.max() == 1 else ""
        yield f"Training seeds: {_span(seeds)}{luck}."
    if sweeps := study["llm"]["sweeps"].values():
        yield (
            f"Language models: {', '.join(results.language_models)}, on up to "
            f"{max(sweep['starts'] for sweep in sweeps)} starts. The authors' are Llama's with "
            f"1 to 8 billion weights, on {PAPER_STARTS}."
        )


def _model_table(experiment: str, runs: dict[str, Json], has_icnpde: bool) -> Table:
    rows = {
        name: [f"{run['weights'] / 1e6:.3g}", str(run["samples"]), f"{run['seconds'] / 60:.1f}"]
        for name, run in runs.items()
    }
    if runs and has_icnpde:
        for name, millions in PAPER_MILLIONS.items():
            samples = str(PAPER_SAMPLES) if name == "IC-NPDE" else ""
            rows[f"the paper's {name}"] = [str(millions), samples, ""]
    cells = {name: list(map(Cell, texts)) for name, texts in rows.items()}
    return Table(f"In {experiment}", ["Weights, millions", "Samples", "Minutes"], cells)


def _span(counts: Iterable[int]) -> str:
    ordered = sorted(counts)
    return " to ".join(f"{each:,}" for each in dict.fromkeys([ordered[0], ordered[-1]]))


def _short(count: int) -> str:
    return f"{count / 1e6:.3g}M" if count >= 1e6 else f"{count:,}"
