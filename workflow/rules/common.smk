import re
import sys
from dataclasses import replace
from functools import cache
from importlib.resources import files
from pathlib import Path

from pdecast.errors import PdecastError
from pdecast.experiments.llm.journal import to_redo
from pdecast.forecasters.llm import hub
from pdecast.report.captions import CAPTIONS
from pdecast.runner import snakemake_compat as compat
from pdecast.runner.keys import Keys, brief, entries_in
from pdecast.sources.download.convert import RECIPE_VERSION, Agreement
from pdecast.sources.readers.formats import READERS
from pdecast.sources.simulate.equations import EQUATIONS
from pdecast.storage.cache import archive, drop_dangling_links
from pdecast.storage.fingerprint import digest, file_version
from pdecast.storage.layout import DERIVED, MANIFEST, read_json
from pdecast.study import sweeps
from pdecast.study.datasets import download_estimate
from pdecast.study.preflight import preflight_cases
from pdecast.study.selection import select

# Found from this file, which may lie in an installed wheel.
WORKFLOW = Path(str(workflow.current_basedir)).parent

try:
    compat.check_versions()
    selection = select(config, WORKFLOW / "studies")
except PdecastError as error:
    sys.exit(f"pdecast: {error}")

CONFIG, STUDY, METHODS = selection.config, selection.study, selection.methods
RESULTS = Path("results", selection.name)
LOGS = RESULTS / "logs"
# Training is the longest job, so it and its data go first and the rest runs beside it.
BEFORE_SHORT_JOBS = 1

# A rule with the param `cache` keeps its result in a folder that is named by a digest of its other
# params, its inputs and its code. Its output is only a link to the manifest there. A cheap rule has
# that digest as the param `stamp`. Either way, Snakemake reruns a job when the digest changes.
own_code = [*(METHODS[name].forecaster for name in CONFIG.own_models), *selection.metrics.values()]
keys = Keys(workflow, own_code)
cached, stamped = keys.cached, keys.stamped


wildcard_constraints:
    dataset="[^/]+",
    run="[^/]+",
    part="[^/]+",
    search="[^/]+",


def one_of(names):
    """A wildcard constraint. With no names it matches nothing."""
    return "|".join(map(re.escape, names)) or "(?!)"


def folder_of(output):
    return keys.entry_of(output).folder


def is_finished(output):
    return (folder_of(output) / MANIFEST).exists()


def stage(name, files, *, done_by):
    """The input of a stage target. It is a function because what is forced is known only later."""

    def inputs(wildcards):
        compat.force_with_stage(workflow, name, done_by)
        return [*files, *rules.describe_study.output]

    return inputs


# For data.smk
def stores_of(datasets):
    return [RESULTS / "data" / f"{name}.json" for name in datasets]


def splits_of(datasets):
    return [STUDY.split_of(name) for name in datasets]


def parts_of(dataset):
    simulated = expand(rules.simulate.output, dataset=dataset, part=DATASETS[dataset].spans)
    return simulated or list(downloads_of(dataset).values())


@cache
def downloads_of(dataset):
    files = DATASETS[dataset].downloads
    return dict(zip(files, expand(rules.download.output, dataset=dataset, part=files)))


def estimate_downloads():
    pending = (
        (DATASETS[name].downloads[file], RECIPES[name])
        for name in DATASETS
        for file, output in downloads_of(name).items()
        if not is_finished(output)
    )
    return download_estimate(pending, CONFIG)


# For preflight.smk
def preflight_before(output):
    """Only costly training waits for the check, and only while it is unfinished."""
    is_costly = CONFIG.preflight and (on_cluster() or HAS_OWN_GPU)
    return [PREFLIGHT] if is_costly and not is_finished(output) else []


def hardware(wildcards):
    asked = [CONFIG.slurm.partition, CONFIG.slurm.constraint, CONFIG.slurm.gpu]
    return [CONFIG.device, asked if on_cluster() else None]


# For train.smk
def search_of(search):
    return expand(rules.tune_rate.output, search=search.name) if search else []


def weights_of(*runs):
    return expand(rules.train_model.output, run=[run.name for run in runs if run])


# For evaluate.smk
def tested(wildcards):
    return SHARDS[wildcards.run][wildcards.shard].entry


def home_of(entry):
    """Inside the run's cache entry, so that it can never outlive the weights that it is of."""
    if entry.run:
        return folder_of(*weights_of(entry.run)) / DERIVED / entry.dataset
    return CONFIG.runs_dir / "untrained" / entry.model / entry.dataset


def shards_of(run, names):
    return expand(rules.evaluate_shard.output, run=run, shard=names)


def small_shards(run):
    """Each is a whole trial. They are done within one job, which saves a start-up apiece."""
    return shards_of(run, [name for name, each in SHARDS[run].items() if each.share[1] == 1])


def large_shards(run):
    return shards_of(run, [name for name, each in SHARDS[run].items() if each.share[1] > 1])


def trials_of(run):
    entries = selection.evaluated[run]
    return [(each.labels, shards_of(run, selection.shards_of(each))) for each in entries]


# For llm.smk
def note_name(model):
    return re.sub(r"\W+", "_", model).strip("_")[-80:] + f"-{digest(model)}"


def note_of(model):
    return rules.fetch_model.output.note.format(model=note_name(model))


def sweep_of(shard):
    return STUDY.llm.sweeps[TASKS[shard].sweep]


def llm_of(shard):
    return LLMS[TASKS[shard].model]


def stem_of(wildcards):
    task = TASKS[wildcards.shard]
    return CONFIG.runs_dir / "llm" / f"{task.model}-{task.equation}"


def version_of_folder(wildcards):
    """A model in a folder of the user's may be replaced under the same name."""
    folder = hub.folder_of(llm_of(wildcards.shard).model)
    return f"-{file_version(folder.iterdir())}" if folder else ""


def prompting(shard):
    fetched = read_json(note_of(llm_of(shard).model))
    return sizing.prompting(sweep_of(shard), fetched.get("megabytes", 0))


def baseline(shard):
    return sizing.baseline(sweep_of(shard), trained=TASKS[shard].model in RIVALS)


def shards_of_llm(wildcards):
    """A shard that lacked its model is run again once the model can be had."""
    outputs = dict(zip(TASKS, expand(rules.prompt_model.output, shard=TASKS)))
    models = {outputs[shard]: llm_of(shard).model for shard in PROMPTED}
    jobs = ((model, note_of(model), each, folder_of(each)) for each, model in models.items())
    compat.force_files(workflow, to_redo(jobs))
    return list(outputs.values())


# For report.smk
def stamps_of_tables(wildcards):
    tables = ("data.json", "metrics.csv", "llm.csv", "speed.csv")
    return brief({name: keys.arguments_of(RESULTS / name)["stamp"] for name in tables})


def exhibits(category, *suffixes):
    """A folder of the report's files, as `snakemake --report` shows them."""
    return report(
        directory(RESULTS / category.lower()),
        patterns=[f"{EXHIBIT}.{suffix}" for suffix in suffixes],
        caption="../captions/exhibit.rst",
        category=category,
        subcategory="{section}",
        labels={"kind": "{kind}", "of": "{detail}"},
    )
