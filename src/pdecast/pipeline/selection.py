"""The part of a study that `experiments=`, `datasets=` and `models=` ask for."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from pdecast.errors import PdecastError
from pdecast.forecasters.methods import BASELINES
from pdecast.pipeline.config import Config
from pdecast.pipeline.lineup import Entry, Lineup, Run
from pdecast.pipeline.llm_study import WHOLE, select_llm
from pdecast.pipeline.study import Study
from pdecast.pipeline.validation import check_known

SPEED = "speed"


@dataclass(frozen=True)
class Selection:
    study: Study
    """With the data sets that its runs need, named or not."""
    entries: list[Entry]
    runs: dict[str, Run]
    searches: dict[str, Run]
    left_out: list[str]
    """Experiments that lose entries, because those learn from data sets that were not selected."""


def select(study: Study, config: Config) -> Selection:
    _check_names(study, config)
    narrowed = {
        name: replace(
            study.experiments[name],
            models=_among(study.experiments[name].models, config.models),
            datasets=_among(study.experiments[name].datasets, config.datasets),
        )
        for name in _among(study.experiments, config.experiments)
    }
    experiments = {name: each for name, each in narrowed.items() if each.models and each.datasets}
    everyone = Lineup(study).entries(experiments)
    # Naming a data set must not fetch terabytes of others, unless the experiment is named too.
    allowed = None if config.experiments else config.datasets
    entries = [entry for entry in everyone if _needs_only(entry, allowed)]
    left_out = [each.experiment for each in everyone if not _needs_only(each, allowed)]
    contested = {e.experiment for e in entries if e.model in experiments[e.experiment].models}
    entries = [entry for entry in entries if entry.experiment in contested]

    runs = {run.name: run for e in entries if e.run for run in e.run.with_its_sources()}
    searches = {run.search.name: run.search for run in runs.values() if run.search}
    used = {dataset for run in (*runs.values(), *searches.values()) for dataset in run.datasets}
    used |= {entry.dataset for entry in entries}
    benchmarks = SPEED in (config.experiments or [SPEED] * (not (config.datasets or config.models)))
    part = replace(
        study,
        experiments={name: each for name, each in experiments.items() if name in contested},
        datasets={name: recipe for name, recipe in study.datasets.items() if name in used},
        llm=select_llm(study.llm, config),
        speed=study.speed if benchmarks else None,
    )
    if not (entries or part.llm.sweeps or part.speed):
        raise PdecastError("experiments: none is left with both a model and a data set")
    return Selection(part, entries, runs, searches, list(dict.fromkeys(left_out)))


def _check_names(study: Study, config: Config) -> None:
    llm, whole = study.llm, [WHOLE] * bool(study.llm.sweeps)
    stages = [*whole, *llm.sweeps, *[SPEED] * bool(study.speed)]
    check_known("experiments", config.experiments or (), [*study.experiments, *stages])
    check_known("datasets", config.datasets or (), [*study.datasets, *llm.equations])
    models = {model: None for each in study.experiments.values() for model in each.models}
    check_known("models", config.models or (), [*models, *whole, *llm.names])
    shown = [*BASELINES, *models, *(m for sweep in llm.sweeps.values() for m in sweep.methods)]
    known = dict.fromkeys([*shown, *whole, *llm.names])
    check_known("report_models", config.report_models or (), known)


def _among(names: Collection[str], wanted: Sequence[str] | None) -> tuple[str, ...]:
    return tuple(name for name in dict.fromkeys(names) if wanted is None or name in wanted)


def _needs_only(entry: Entry, datasets: Sequence[str] | None) -> bool:
    runs = entry.run.with_its_sources() if entry.run else ()
    return datasets is None or all(set(run.datasets) <= set(datasets) for run in runs)
