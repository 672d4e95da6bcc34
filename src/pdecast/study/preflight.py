"""Which of a study's runs the preflight tries, and what it says of them."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from pdecast.forecasters.methods import Method
from pdecast.storage.fingerprint import digest
from pdecast.study.recipes import Own
from pdecast.study.run_matrix import RunSpec
from pdecast.study.selection import Selection
from pdecast.trajectories.summary import Extent

COLUMNS = {
    "seconds_per_step": "step, s",
    "micro_batch": "micro-batch",
    "seconds_per_frame": "frame of a rollout, s",
    "peak_gb": "peak, GB",
    "difference": "difference from the CPU",
}


@dataclass(frozen=True)
class PreflightCase:
    run: str
    dataset: str
    extent: Extent
    method: Method
    model: dict[str, Any]
    training: dict[str, Any]
    """The settings that the time of a step depends on."""


def case_name(selection: Selection, run: RunSpec, dataset: str) -> str:
    # A user's files may turn out to have any grid.
    is_own = isinstance(selection.study.datasets[dataset], Own)
    kind = dataset if is_own else f"{len(selection.datasets[dataset].extent.shape)}d"
    return f"{run.method}-{kind}-{digest(run.model)}"


def preflight_cases(selection: Selection) -> dict[str, PreflightCase]:
    """For each model and number of space axes, the run and data set with the largest batch."""
    cases = [
        (case_name(selection, run, name), _case(selection, run, name))
        for run in selection.runs.values()
        for name in run.datasets
    ]
    cases.sort(key=lambda c: c[1].training["batch_size"] * c[1].extent.fields * c[1].extent.cells)
    return dict(sorted(dict(cases).items()))


def announcement(checked: dict[str, Any], hours: dict[str, float]) -> str:
    """From the preflight's manifest, and the hours of each stage."""
    table = pd.DataFrame(checked["cases"].values(), columns=["name", *COLUMNS]).set_index("name")
    table = table.rename(columns=COLUMNS).rename_axis(None)
    unit = "hours on the CPU" if checked["device"] == "cpu" else "GPU-hours"
    shares = ", ".join(f"{stage} {_rounded(each)}" for stage, each in hours.items() if each)
    return (
        f"The set-up works, on {checked['ranks']} × {checked['device']}.\n"
        f"{table.to_string(float_format='{:.2g}'.format, na_rep='not compared')}\n"
        f"{''.join(map(_backends, checked['cases'].values()))}"
        f"The study takes about {_rounded(sum(hours.values()))} {unit}: {shares}.\n"
    )


def _backends(case: dict[str, Any]) -> str:
    if not (tried := case.get("backends")):
        return ""
    times = ", ".join(f"{name} {1000 * each:.3g}" for name, each in tried["seconds"].items())
    refused = (f"  {name} is not used: {why}\n" for name, why in tried["refused"].items())
    return (
        f"{case['name']} uses the backend {tried['chosen']}. "
        f"Milliseconds per sample and substep: {times}.\n{''.join(refused)}"
    )


def _case(selection: Selection, run: RunSpec, dataset: str) -> PreflightCase:
    training = {key: run.training[key] for key in ("batch_size", "accumulate", "optimizer")}
    extent, method = selection.datasets[dataset].extent, selection.methods[run.method]
    return PreflightCase(run.name, dataset, extent, method, run.model, training)


def _rounded(hours: float) -> str:
    return f"{hours:,.0f}" if hours >= 10 else f"{hours:.2g}"
