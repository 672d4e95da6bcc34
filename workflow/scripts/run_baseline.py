from functools import partial
from pathlib import Path

from pdecast.experiments.llm.baselines import of_forecaster, of_trained
from pdecast.experiments.llm.journal import run_sweep
from pdecast.forecasters.loading import new_forecaster, with_partner
from pdecast.forecasters.methods import METHODS
from pdecast.runner.job import running
from pdecast.storage.layout import entry_at

# Starts between two entries in the journal.
BATCH = 10


def forecast(folder: Path) -> None:
    params, name = snakemake.params, snakemake.params.method
    if snakemake.input.weights:
        from pdecast.forecasters.weights import load_model

        network = load_model(entry_at(snakemake.input.weights[0]))[1]
        # The sweeps measure what another interval costs it, so it must not refuse one.
        network.needs_its_resolution = False
        contestant = partial(of_trained, name, with_partner(network), network.context)
    else:
        contestant = partial(of_forecaster, name, new_forecaster(METHODS[name]))
    run_sweep(folder, params.design, params.equation, params.protocol, contestant, BATCH)


with running(snakemake) as job:
    job.cached(snakemake.params.cache, snakemake.output.manifest, forecast)
