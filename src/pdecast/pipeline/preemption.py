"""Two fates of a job on which Snakemake's SLURM executor would wait for ever.

It expects SLURM to requeue a pre-empted job, which some clusters do not. And squeue forgets a job
a few minutes after its end.
"""

from typing import Any


class JobStates:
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
