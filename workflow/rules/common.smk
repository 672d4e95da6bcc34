import sys
from pathlib import Path

from snakemake.utils import min_version

from pdecast.errors import PdecastError
from pdecast.pipeline.forcing import force_with_stage, set_forced_aside
from pdecast.pipeline.plan import Plan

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


wildcard_constraints:
    dataset="[^/]+",
    run="[^/]+",
    shard=r"\d+",


onstart:
    for folder in set_forced_aside(workflow.dag):
        logger.info(f"Forced rerun: the earlier result is now {folder}")


def stage(name, files, *, done_by):
    """The input of a stage target. It is a function because what is forced is known only later."""

    def inputs(wildcards):
        force_with_stage(workflow.dag, name, done_by)
        return files

    return inputs


def data_of_run(wildcards):
    return expand(rules.subsample.output, dataset=plan.datasets_of(wildcards.run))


def weights_of_run(wildcards):
    return rules.train_model.output if wildcards.run in plan.trainings else []


def shards_of_dataset(wildcards):
    shards = range(len(plan.shards[wildcards.dataset]))
    return expand(rules.simulate.output, dataset=wildcards.dataset, shard=shards)
