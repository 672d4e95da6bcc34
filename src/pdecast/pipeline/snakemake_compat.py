"""Patches of Snakemake and of its SLURM executor, for what neither has a setting."""

import os
from pathlib import Path
from typing import Any

SAVED_CONF = "PDECAST_SLURM_CONF"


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
