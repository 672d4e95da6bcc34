import os
from functools import partial
from pathlib import Path

from pdecast.experiments.llm.journal import GAP, noting_a_gap, run_sweep
from pdecast.forecasters.llm.hub import ModelUnavailableError
from pdecast.runner.job import running
from pdecast.storage.layout import read_json


def prompt(folder: Path) -> dict:
    if gap := read_json(snakemake.input.fetched).get(GAP):
        raise ModelUnavailableError(gap)
    # This node may have no network. The Hub's client reads that as it is imported.
    os.environ["HF_HUB_OFFLINE"] = "1"
    from pdecast.experiments.llm.probing import probe
    from pdecast.forecasters.llm.loading import LanguageModel
    from pdecast.training.device import describe, pick_device

    params = snakemake.params
    model = LanguageModel(params.model, pick_device(job.machine.device))
    contestant = partial(probe, params.model.name, model, params.decodings, params.prompts)
    batch = max(1, params.batch // max(each.draws for each in params.decodings))
    refused = run_sweep(folder, params.design, params.equation, params.protocol, contestant, batch)
    precision, device = str(model.dtype).removeprefix("torch."), describe(model.device)
    return {"refused": refused, "device": device, "hardware": f"{precision} on {device}"}


with running(snakemake) as job, noting_a_gap(snakemake.output.manifest):
    job.cached(snakemake.params.cache, snakemake.output.manifest, prompt)
