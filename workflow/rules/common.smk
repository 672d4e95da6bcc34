import re
import sys
from pathlib import Path

from snakemake.utils import min_version

from pdecast.errors import PdecastError
from pdecast.pipeline.forcing import force_with_stage, set_forced_aside
from pdecast.pipeline.frozen import freeze
from pdecast.pipeline.plan import Plan
from pdecast.pipeline.snakemake_compat import JobStates, keep_slurm_conf, overlook_input
from pdecast.storage.kept import MANIFEST, drop_dangling_links

min_version("9.27")

# Found from this file, which may lie in an installed wheel.
WORKFLOW = Path(str(workflow.current_basedir)).parent

try:
    plan = Plan(config, WORKFLOW / "studies")
except PdecastError as error:
    sys.exit(f"pdecast: {error}")

RESULTS = plan.results
LOGS = RESULTS / "logs"
PREFLIGHT = RESULTS / "preflight.txt"
FINETUNED = [name for name, run in plan.selection.runs.items() if run.pretrained]
TRAINED = [run for run in plan.trainings if run not in FINETUNED]
# Training is the longest job, so it and its data go first and the rest runs beside it.
BEFORE_SHORT_JOBS = 1
EXHIBIT = r"{section,[^/]+}/{kind,[a-z_]+}-{detail,[^/]+}"

workflow.register_resource("raw_files", plan.config.pdebench.at_once)
overlook_input(PREFLIGHT)
keep_slurm_conf(submits=workflow.is_main_process)
if workflow.is_main_process:
    drop_dangling_links(RESULTS)
    # Said before any job starts, in a dry run too.
    for notice in plan.notices():
        print(notice, file=sys.stderr)


wildcard_constraints:
    dataset="[^/]+",
    run="[^/]+",
    part="[^/]+",
    search="[^/]+",


onstart:
    moved = set_forced_aside(workflow)
    plan.write_roster()
    retries.take_over(workflow.dag.needrun_jobs())
    if workflow.non_local_exec:
        freeze(workflow.dag.needrun_jobs())
        JobStates().take_over()
    for folder in moved:
        logger.info(f"Forced rerun: the earlier result is now {folder}")
    if moved and (estimate := plan.data.estimate()):
        logger.info(estimate)


def stage(name, files, *, done_by):
    """The input of a stage target. It is a function because what is forced is known only later."""

    def inputs(wildcards):
        force_with_stage(workflow.dag, name, done_by)
        return [*files, *rules.describe_study.output]

    return inputs


def stores_of(datasets):
    return expand(rules.assemble.output, dataset=sorted(set(datasets)))


def weights_of(runs):
    return [RESULTS / "runs" / run / "manifest.json" for run in runs if run in plan.trainings]


def all_weights():
    return weights_of(plan.trainings)


def preflight_before(job):
    """Only costly training waits for the check, and only while it is unfinished."""
    is_costly = plan.config.preflight and (on_cluster() or HAS_OWN_GPU)
    return [PREFLIGHT] if is_costly and not Path(job.folder, MANIFEST).exists() else []


def inputs_of_search(wildcards):
    stores = stores_of(plan.selection.searches[wildcards.search].datasets)
    return [*stores, *preflight_before(plan.searches[wildcards.search])]


def inputs_of_training(wildcards):
    run = plan.selection.runs[wildcards.run]
    rate = expand(rules.tune_rate.output, search=[run.search.name] if run.search else [])
    trunk = weights_of([run.pretrained.name] if run.pretrained else [])
    return [*stores_of(run.datasets), *rate, *trunk, *preflight_before(plan.trainings[run.name])]


def inputs_of_evaluation(wildcards):
    entries = [each for each in plan.selection.entries if each.run_name == wildcards.run]
    shards = [shard for run, shard in plan.shards if run == wildcards.run]
    return [
        *stores_of(each.dataset for each in entries),
        *weights_of([wildcards.run]),
        *expand(rules.evaluate_shard.output, run=wildcards.run, shard=shards),
    ]


def inputs_of_evaluation_shard(wildcards):
    workload = plan.workloads[plan.shards[wildcards.run, wildcards.shard].folder]
    return [*stores_of([workload.entry.dataset]), *weights_of([wildcards.run])]


def inputs_of_embedding(wildcards):
    return [*stores_of([wildcards.dataset]), *weights_of([wildcards.run])]


def all_embeddings():
    output = rules.embed.output[0]
    return [output.format(run=run, dataset=dataset) for run, dataset in plan.embeddings]


def parts_of_dataset(wildcards):
    maker = rules.download if wildcards.dataset in plan.data.downloads else rules.simulate
    return expand(maker.output, dataset=wildcards.dataset, part=plan.data.parts(wildcards.dataset))


def one_of(names):
    """A wildcard constraint. With no names it matches nothing."""
    return "|".join(map(re.escape, names)) or "(?!)"


def weights_of_shard(wildcards):
    return weights_of(plan.llm.runs_of(wildcards.shard))


def model_of_shard(wildcards):
    """Not ancient(): Snakemake would then overlook every job after a fetch that is to run."""
    return plan.llm.prompts[wildcards.shard].places["fetched"]


def shards_of_llm(wildcards):
    """A shard that lacked its model is run again once the model can be had."""
    workflow.dag.forcefiles.update(map(str, plan.llm.to_redo()))
    return [plan.llm.output_of(shard) for shard in plan.llm.shards]


def table_of_llm():
    return rules.tabulate_llm.output if plan.llm.shards else []


def models_of_speed(wildcards):
    return [plan.llm.note_of(model) for model in plan.benchmarked_models]


def table_of_speed():
    return rules.measure_speed.output if plan.study.speed else []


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
