"""Every patch of Snakemake and of its SLURM executor, and all reading of its rules and its DAG."""

import os
import sys
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

from pdecast.errors import PdecastError

# The releases that this file was written for, and that pixi.toml installs.
TESTED = {"snakemake": (9, 27), "snakemake-executor-plugin-slurm": (2, 8)}
SAVED_CONF = "PDECAST_SLURM_CONF"


def check_versions() -> None:
    """An older release or another major one is refused. A later minor one gets a warning."""
    for name, tested in TESTED.items():
        for found in metadata.distributions(name=name):
            release, wanted = tuple(map(int, found.version.split(".")[:2])), "{}.{}".format(*tested)
            if release < tested or release[0] > tested[0]:
                raise PdecastError(f"it needs {name} {wanted}, and finds {found.version}")
            if release > tested:
                print(f"pdecast: {name} {found.version} is untested; {wanted} is", file=sys.stderr)


@dataclass(frozen=True)
class Declared:
    """What a rule declares for some wildcards, before Snakemake has made a job of it."""

    rule: Any
    wildcards: Any

    @property
    def script(self) -> str:
        return Path(self.rule.script).stem

    def param(self, name: str) -> Any:
        return self._filled(self.rule.params.get(name))

    def params(self, without: Collection[str] = ()) -> dict[str, Any]:
        return self._named(self.rule.params, without)

    def inputs(self, without: Collection[str] = ()) -> dict[str, Any]:
        """A path or a list of them, by name."""
        return {
            name: str(each) if isinstance(each, str | Path) else list(map(str, each))
            for name, each in self._named(self.rule.input, without).items()
        }

    def paths(self, without: Collection[str] = ()) -> Iterator[str]:
        for files in self.inputs(without).values():
            yield from [files] if isinstance(files, str) else files

    def _named(self, items: Any, without: Collection[str]) -> dict[str, Any]:
        if any(name is None for name, _ in items._allitems()):
            raise PdecastError(
                f"rule {self.rule.name}: a key needs a name for each input and param"
            )
        return {name: self._filled(each) for name, each in items.items() if name not in without}

    def _filled(self, item: Any) -> Any:
        from snakemake.io import apply_wildcards

        if callable(item):
            return item(self.wildcards)
        if isinstance(item, list):
            return list(map(self._filled, item))
        return apply_wildcards(str(item), self.wildcards) if isinstance(item, str) else item


def rule_with(workflow: Any, param: str, value: Any, wildcards: Any) -> Declared:
    return Declared(next(r for r in workflow.rules if r.params.get(param) is value), wildcards)


def maker_of(workflow: Any, output: str) -> Declared | None:
    from snakemake.iocontainers import Wildcards

    rule = next((each for each in workflow.rules if each.is_producer(output)), None)
    return rule and Declared(rule, Wildcards(fromdict=rule.get_wildcards(output)))


def on_cluster(workflow: Any) -> bool:
    """Known only once the executor is. A job's own Snakemake must come to the same answer."""
    # A dry run replaces the executor, and this is the trace that a remote one leaves.
    previewed = workflow.dryrun and workflow.execution_settings.use_threads
    return bool(workflow.non_local_exec or workflow.remote_exec or previewed)


def jobs_to_run(workflow: Any) -> list[Any]:
    return list(workflow.dag.needrun_jobs())


def arguments_of(job: Any) -> tuple[Any, Any]:
    """`snakemake.input` and `snakemake.params`, as its script would get them."""
    return job.input._plainstrings(), job.params


def replace_arguments(snakemake: Any, given: Any, params: Any) -> None:
    snakemake.input = given
    snakemake._safely_store_params(params)


def force_files(workflow: Any, files: Iterator[str]) -> None:
    if workflow.dag is not None:
        workflow.dag.forcefiles.update(files)


def force_with_stage(workflow: Any, stage: str, rules: Collection[str]) -> None:
    """Let `-R train` force the rules that do the training, not just the target that lists them."""
    dag = workflow.dag
    if any(rule.name == stage for rule in dag.forcerules):
        dag.forcerules.update(rule for rule in dag.rules if rule.name in rules)


def forced_and_later(workflow: Any, but: str) -> list[Any]:
    """The jobs that -R, -f or -F force, except those of the rule `but`, and those after them."""
    if workflow.touch:
        return []
    dag, asked = workflow.dag, workflow.dag_settings
    # Not `dag.forcefiles`, to which Snakemake adds the outputs of jobs that a crash left open.
    named = [*asked.forcerun, *(asked.targets if asked.forcetargets else ())]
    files = {Path(name).absolute() for name in named}
    forced = [
        job
        for job in dag.needrun_jobs()
        if job.rule in dag.forcerules or files & {Path(name).absolute() for name in job.output}
    ]
    return list(dag.bfs(dag.depending, *(job for job in forced if job.rule.name != but)))


def decide_retries_by(allowed: Callable[[Any], int]) -> None:
    """Snakemake reads this property when a job has failed, and has no setting for it."""
    from snakemake.jobs import Job

    Job.restart_times = property(allowed)


def keep_slurm_conf(*, submits: bool) -> None:
    """The executor drops SLURM's variables before it starts a job's Snakemake, and also before it
    submits from inside a job. Without SLURM_CONF, `srun` and `sbatch` may not find the cluster.
    """
    if not (conf := os.environ.get("SLURM_CONF") or os.environ.get(SAVED_CONF)):
        return
    os.environ.update(dict.fromkeys(["SLURM_CONF", SAVED_CONF], conf))
    if submits and "SLURM_JOB_ID" in os.environ:
        import snakemake_executor_plugin_slurm as executor

        drop = executor.delete_slurm_environment

        def drop_the_others() -> None:
            drop()
            os.environ["SLURM_CONF"] = conf

        executor.delete_slurm_environment = drop_the_others


def overlook_input(path: Path) -> None:
    """Let jobs wait for `path` on some runs and not on others, without being rerun for that."""
    from snakemake.persistence import PersistenceBase

    recorded = PersistenceBase._input
    PersistenceBase._input = lambda self, job: [
        each for each in recorded(self, job) if Path(each) != path
    ]


class JobStates:
    """Two fates of a job on which the executor would wait for ever.

    It expects SLURM to requeue a pre-empted job, which some clusters do not. And squeue forgets a
    job a few minutes after its end.
    """

    def __init__(self) -> None:
        self._before: dict[str, str] = {}

    def take_over(self) -> None:
        import snakemake_executor_plugin_slurm as executor

        query = executor.query_job_status

        async def query_and_settle(*arguments: Any) -> tuple[dict[str, str] | None, float | None]:
            states, seconds = await query(*arguments)
            return None if states is None else self.settle(states), seconds

        executor.query_job_status = query_and_settle

    def settle(self, states: dict[str, str]) -> dict[str, str]:
        """The executor judges an UNKNOWN job by whether its outputs are there."""
        before, self._before = self._before, dict.fromkeys(self._before, "UNKNOWN") | states
        return {
            job: "FAILED" if state == before.get(job) == "PREEMPTED" else state
            for job, state in self._before.items()
        }
