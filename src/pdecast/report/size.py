"""How a study's size and data compare with those of the papers, said before any result."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from pdecast.report.results import Json, Results

# The IC-NPDE paper's joint model. Ours has fewer weights at the same settings.
PAPER_SAMPLES, PAPER_WEIGHTS, OUR_WEIGHTS_AT_ITS_SIZE = 4_800_000, 55_000_000, 40_000_000
PAPER_STARTS = 50


@dataclass(frozen=True)
class Size:
    is_reduced: bool
    sentences: list[str]


def source_of(recipe: Json) -> str:
    if recipe["source"] == "download":
        return (
            "simulated here and downloaded as stand-in files" if recipe["stand_in"] else "PDEBench"
        )
    others = {"files": "your own files", "apebench": "APEBench"}
    return others.get(recipe["source"], "simulated here")


def size_of(results: Results) -> Size:
    names = results.names_of("icnpde")
    runs = [run for run in results.runs.values() if run["settings"]["method"] in names]
    largest = max(runs, key=lambda run: (run["samples"], run["weights"]), default=None)
    is_full = (
        largest is not None
        and largest["samples"] >= PAPER_SAMPLES
        and largest["weights"] >= OUR_WEIGHTS_AT_ITS_SIZE
        and "PDEBench" in map(source_of, results.study["datasets"].values())
    )
    return Size(not is_full, list(_sentences(results, largest)))


def _sentences(results: Results, largest: Json | None) -> Iterator[str]:
    study, by_source = results.study, dict[str, list[str]]()
    if part := [f"{key} {names}" for key, names in study["asked_for"].items() if key != "study"]:
        yield f"It is only a part of the study: {'; '.join(part).replace(',', ', ')}."
    for name, recipe in study["datasets"].items():
        by_source.setdefault(source_of(recipe), []).append(name)
    if by_source:
        sources = "; ".join(f"{source} ({', '.join(names)})" for source, names in by_source.items())
        yield f"Data: {sources}. The paper's is from PDEBench and the Well, on 128×128 cells or so."
    if tested := [data["split_trajectories"][2] for data in results.data.values()]:
        yield f"Test trajectories per data set: {min(tested)} to {max(tested)}."
    if tested and study["runs"]:
        seeds = results.entries.groupby(["experiment", "model"])["seed"].nunique()
        seeds = seeds[seeds > 0] if seeds.any() else pd.Series([len(study["seeds"])])
        luck = ", so no interval includes the luck in training" if seeds.max() == 1 else ""
        yield f"Training seeds: {' to '.join(map(str, sorted({seeds.min(), seeds.max()})))}{luck}."
    if largest:
        yield (
            f"The longest IC-NPDE run has {largest['weights']:,} weights and saw "
            f"{largest['samples']:,} samples. The paper's has {PAPER_WEIGHTS:,} and saw "
            f"{PAPER_SAMPLES:,}."
        )
    if sweeps := study["llm"]["sweeps"].values():
        yield (
            f"Language models: {', '.join(results.language_models)}, on up to "
            f"{max(sweep['starts'] for sweep in sweeps)} starts. The authors' are Llama's with "
            f"1 to 8 billion weights, on {PAPER_STARTS}."
        )
