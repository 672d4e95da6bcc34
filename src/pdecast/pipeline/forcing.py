"""Making Snakemake's forced reruns (-R, -f, -F) mean what users expect.

A job finds its kept folder finished and only links to it, so a forced rerun has to move the
folder aside first. That happens once, in the main process, and not in the job, because a job
cannot tell being forced from being retried.
"""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from pdecast.pipeline.jobs import kept_folders
from pdecast.storage.kept import set_aside


def force_with_stage(dag: Any, stage: str, rules: Collection[str]) -> None:
    """Let `-R train` force the rules that do the training, not just the target that lists them."""
    if any(rule.name == stage for rule in dag.forcerules):
        dag.forcerules.update(rule for rule in dag.rules if rule.name in rules)


def set_forced_aside(workflow: Any) -> list[Path]:
    """Move aside what forced jobs, and those after them, made before. Returns where it went."""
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
    # Fetching a model again changes no result.
    forced = [job for job in forced if job.rule.name != "fetch_model"]
    affected = dag.bfs(dag.depending, *forced)
    folders = {folder for job in affected for folder in kept_folders(job.params.get("job"))}
    moved = map(set_aside, sorted(folders))
    return [folder for folder in moved if folder]
