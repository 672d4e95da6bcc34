"""What the jobs of the language-model study do. As in `run_actions`, imports are late."""

import json
import os
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from pdecast.experiments.llm import baselines
from pdecast.experiments.llm.journal import read_journal, run_sweep
from pdecast.experiments.llm.sweeps import Design
from pdecast.forecasters.llm.availability import ModelUnavailableError
from pdecast.forecasters.llm.fetching import fetch_model
from pdecast.forecasters.llm.settings import Decoding, ModelSettings
from pdecast.forecasters.methods import METHODS
from pdecast.pipeline.jobs import GAP
from pdecast.pipeline.running import Workplace
from pdecast.pipeline.validation import validate

# Starts between two entries in the journal, for a forecaster that needs no language model.
FORECASTER_BATCH = 10


def fetch(work: Workplace, *, model: str) -> None:
    folder, size = fetch_model(model)
    work.output.write_text(json.dumps({"folder": str(folder), "megabytes": size // 10**6}))


def prompt(
    work: Workplace,
    *,
    design: dict[str, Any],
    model: dict[str, Any],
    decodings: list[dict[str, Any]],
    prompts: list[str],
    batch: int,
    fetched: str,
    **posing: Any,
) -> dict[str, Any]:
    if gap := json.loads(Path(fetched).read_text()).get(GAP):
        raise ModelUnavailableError(gap)
    # This node may have no network.
    os.environ["HF_HUB_OFFLINE"] = "1"
    from pdecast.experiments.llm.probing import probe
    from pdecast.forecasters.llm.loading import LanguageModel
    from pdecast.training.device import describe, pick_device

    settings = {key: value for key, value in model.items() if key != "name"}
    language_model = LanguageModel(ModelSettings(**settings), pick_device(work.machine.device))
    readings = [Decoding(**each) for each in decodings]
    refused = run_sweep(
        work.output,
        validate(Design, design),
        contestant=partial(probe, model["name"], language_model, readings, prompts),
        batch=max(1, batch // max(each.draws for each in readings)),
        **posing,
    )
    precision = str(language_model.dtype).removeprefix("torch.")
    device = describe(language_model.device)
    return {"refused": refused, "device": device, "hardware": f"{precision} on {device}"}


def classical(work: Workplace, *, design: dict[str, Any], **posing: Any) -> None:
    tasks: Design = validate(Design, design)
    run_sweep(work.output, tasks, contestant=baselines.classical, batch=tasks.starts, **posing)


def forecast(
    work: Workplace, *, design: dict[str, Any], method: str, sources: list[str], **posing: Any
) -> None:
    if sources:
        from pdecast.forecasters.weights import load_forecaster

        _, network = load_forecaster(Path(sources[0]))
        # The sweeps measure what another interval costs it, so it must not refuse one.
        network.needs_its_resolution = False
        contestant = partial(baselines.of_trained, method, network, network.context)
    else:
        forecaster = resolve_name(METHODS[method].forecaster)()
        contestant = partial(baselines.of_forecaster, method, forecaster)
    tasks = validate(Design, design)
    run_sweep(work.output, tasks, contestant=contestant, batch=FORECASTER_BATCH, **posing)


def tabulate(work: Workplace, *, shards: dict[str, dict[str, str]]) -> None:
    """llm.csv, and beside it llm.json: each shard's gaps, hardware, code and pictures."""
    import pandas as pd

    from pdecast.experiments.llm.summary import scores_of, summarise

    scores, notes = [], []
    for name, shard in shards.items():
        link = work.output.parent / "llm" / f"{name}.json"
        manifest = json.loads(link.read_text())
        if GAP in manifest:
            notes.append(shard | manifest)
            continue
        journal = read_journal(link.resolve().parent)
        labels = {key: shard[key] for key in ("equation", "protocol")}
        table = scores_of(journal, manifest.pop("settings")["design"]["vary"])
        scores.append(table.assign(experiment=shard["sweep"], **labels))
        pictures = [
            {"x": line["x"], "start": line["start"], "model": r["model"], "decoder": r["decoder"]}
            | r["picture"]
            for line in journal
            for r in line["results"]
            if "picture" in r
        ]
        notes.append(shard | manifest | {"pictures": pictures})
    summarise(pd.concat(scores)).to_csv(work.output, index=False, float_format="%.6g")
    work.output.with_suffix(".json").write_text(json.dumps(notes))
    for gap in dict.fromkeys(note[GAP] for note in notes if GAP in note):
        print(f"pdecast: {gap}. The study goes on without it.", file=work.terminal, flush=True)
