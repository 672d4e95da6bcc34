"""A small study of a user's own model and data, whose errors are chosen."""

import json

import numpy as np
import pandas as pd
import xarray as xr

from pdecast.evaluation.intervals import summarise
from pdecast.evaluation.tables import compare

MINE, TANK, FIELD = "my_net", "</script><b>$tank", '<i>"$\\h'
HORIZONS, TRAJECTORIES = [1, 4, 16], 8
# Each entry's error at t+1. `side` trains on more samples than `joint`, but is the lesser run.
ERRORS = {
    ("joint", "burgers"): {"persistence": 0.2, "linear": 0.1, "unet": 0.04, MINE: 0.02},
    ("joint", TANK): {"persistence": 0.2, "linear": 0.1, "unet": 0.01, MINE: 0.03},
    ("side", "burgers"): {"persistence": 0.2, "linear": 0.1, "terms": 0.005, "auto": 0.005},
    ("side", TANK): {"persistence": 0.2, "linear": 0.1, "unet": 0.08},
}
RUNS = {"joint-unet": (1200, 500, 90), f"joint-{MINE}": (3400, 500, 60), "side-unet": (7, 900, 6)}


def write_own_study(folder, description, side=None):
    """`side` is how that experiment changes the study's evaluation."""
    entries = pd.DataFrame(
        (experiment, dataset, model, error)
        for (experiment, dataset), errors in ERRORS.items()
        for model, error in errors.items()
    ).set_axis(["experiment", "dataset", "model", "error"], axis=1)
    runs = entries["experiment"] + "-" + entries["model"]
    trained = runs.isin(RUNS)
    entries = entries.assign(run=runs.where(trained, entries["model"]), variant="", split="test")
    entries["seed"] = pd.Series(0, entries.index, "Int64").where(trained)
    design = description["experiments"]["joint"] | {"vary": [], "show": ["errors", "rollouts"]}
    design |= {"datasets": ["burgers", TANK]}
    study = description | {
        "datasets": {"burgers": description["datasets"]["burgers"], TANK: {"source": "files"}},
        "experiments": {
            "side": design | {"models": ["terms", "auto", "unet"], "evaluation": side or {}},
            "joint": design | {"models": ["unet", MINE]},
        },
        "entries": json.loads(entries.drop(columns="error").to_json(orient="records")),
        "runs": dict(zip(RUNS, RUNS, strict=True)),
        "llm": description["llm"] | {"sweeps": {}},
        "speed": None,
    }
    (folder / "study.json").write_text(json.dumps(study))
    _write_tables(folder, entries)
    _write_runs(folder, entries)
    for run, error in {"joint-unet": 0.01, "side-unet": 0.08}.items():
        write_curve(folder, run, TANK, {5: error})
    return folder


def _write_tables(folder, entries):
    rows = entries.merge(pd.DataFrame({"horizon": HORIZONS}), how="cross")
    rows = rows.merge(pd.DataFrame({"trajectory": range(TRAJECTORIES)}), how="cross")
    # Each error has its own scatter, with a mean of 1.
    scatter = 1 + 0.1 * np.sin(2 * np.pi * rows["trajectory"] / TRAJECTORIES + 100 * rows["error"])
    rows["nrmse"] = rows.pop("error") * rows["horizon"] * scatter
    rows = rows.assign(start_id=rows["trajectory"], diverged=0.0)
    summarise(rows).to_csv(folder / "metrics.csv", index=False)
    compare(rows).to_csv(folder / "comparisons.csv", index=False)
    census = {"fields": [FIELD], "boundaries": ["periodic"], "interval": 0.1, "frames": 32}
    census |= dict.fromkeys(["trajectories", "distinct_trajectories", "distinct_starts"], 80)
    census |= {"split": "by_start", "split_trajectories": [64, 8, 8], "made_by": []}
    data = {"burgers": census | {"grid": [12]}, TANK: census | {"grid": [12, 10]}}
    (folder / "data.json").write_text(json.dumps(data))


def _write_runs(folder, entries):
    for each in entries.itertuples():
        path = folder / f"runs/{each.run}/samples/{each.experiment}/{each.dataset}.nc"
        path.parent.mkdir(parents=True, exist_ok=True)
        shape = (12,) if each.dataset == "burgers" else (12, 10)
        sample(shape, each.error).to_netcdf(path, engine="netcdf4")
    for name, (weights, samples, seconds) in RUNS.items():
        manifest = {"weights": weights, "samples": samples, "seconds": seconds, "ranks": 1}
        manifest |= {"learning_rate": 0.01, "best_step": 5, "steps": 5, "diverged_at": None}
        manifest |= {"device": "cpu", "commit": None, "settings": {"own_code": ""}}
        (folder / "runs" / name / "manifest.json").write_text(json.dumps(manifest))


def write_curve(folder, run, dataset, errors):
    """Its validation errors by step. Every run keeps the weights of step 5."""
    rows = pd.DataFrame({"step": errors.keys(), "loss": errors.values()})
    rows = rows.assign(samples=rows["step"], seconds=1.0, dataset=dataset, split="validation")
    rows.to_csv(folder / "runs" / run / "curve.csv", index=False)


def sample(shape, error):
    """A travelling wave, and a forecast that is too high by `error` more at each lead."""
    dims, leads = ("lead", "field", *"xyz"[: len(shape)]), np.arange(1, HORIZONS[-1] + 1)
    lead, *cells = np.indices((len(leads), 1, *shape))
    truth = np.sin(0.5 * sum(cells) - 0.3 * lead)
    coordinates = {"lead": leads, "field": [FIELD], "field_units": ("field", ["m"])}
    coordinates |= {dim: np.arange(size) for dim, size in zip(dims[2:], shape, strict=True)}
    forecast = truth + error * (lead + 1)
    return xr.Dataset({"truth": (dims, truth), "forecast": (dims, forecast)}, coordinates)
