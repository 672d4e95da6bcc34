import re
import sys
from pathlib import Path

from snakemake.utils import min_version

from pdecast.errors import PdecastError
from pdecast.pipeline.forcing import force_with_stage, set_forced_aside
from pdecast.pipeline.plan import Plan
from pdecast.storage.kept import drop_dangling_links

min_version("9.27")

# Found from this file, which may lie in an installed wheel.
WORKFLOW = Path(str(workflow.current_basedir)).parent
ENVIRONMENT = str(WORKFLOW.parent / "envs" / "pdecast.yaml")

try:
    plan = Plan(config, WORKFLOW / "studies")
except PdecastError as error:
    sys.exit(f"pdecast: {error}")

RESULTS = plan.results
LOGS = RESULTS / "logs"
# Training is the longest job, so it and its data go first and the rest runs beside it.
BEFORE_SHORT_JOBS = 1

workflow.register_resource("raw_files", plan.config.pdebench.at_once)
if workflow.is_main_process:
    drop_dangling_links(RESULTS)
    # Said before any job starts, in a dry run too.
    if estimate := plan.data.estimate():
        print(estimate, file=sys.stderr)


wildcard_constraints:
    dataset="[^/]+",
    run="[^/]+",
    part="[^/]+",


onstart:
    moved = set_forced_aside(workflow)
    for folder in moved:
        logger.info(f"Forced rerun: the earlier result is now {folder}")
    if moved and (estimate := plan.data.estimate()):
        logger.info(estimate)


def stage(name, files, *, done_by):
    """The input of a stage target. It is a function because what is forced is known only later."""

    def inputs(wildcards):
        force_with_stage(workflow.dag, name, done_by)
        return files

    return inputs


def data_of_run(wildcards):
    return expand(rules.assemble.output, dataset=plan.datasets_of(wildcards.run))


def weights_of_run(wildcards):
    return rules.train_model.output if wildcards.run in plan.trainings else []


def parts_of_dataset(wildcards):
    maker = rules.download if wildcards.dataset in plan.data.downloads else rules.simulate
    return expand(maker.output, dataset=wildcards.dataset, part=plan.data.parts(wildcards.dataset))


def one_of(names):
    """A wildcard constraint. With no names it matches nothing."""
    return "|".join(map(re.escape, names)) or "(?!)"


def weights_of_shard(wildcards):
    return expand(rules.train_model.output, run=plan.llm.runs_of(wildcards.shard))


def shards_of_llm(wildcards):
    """A shard that lacked its model is run again once the model can be had."""
    workflow.dag.forcefiles.update(map(str, plan.llm.mended_gaps()))
    return [plan.llm.output_of(shard) for shard in plan.llm.shards]


def table_of_llm():
    return rules.tabulate_llm.output if plan.llm.shards else []
