"""Running a job's action as several ranks, under torchrun."""

import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import Any

from pdecast.errors import PdecastError
from pdecast.pipeline.jobs import Job
from pdecast.pipeline.machine import SECONDS_TO_STOP, Machine

ORDER, ANSWER = "order.json", "answer.json"


def run_ranks(job: Job, machine: Machine) -> dict[str, Any]:
    """Returns the first rank's summary. They talk through the kept folder, which all nodes see."""
    with tempfile.TemporaryDirectory(dir=job.folder, prefix=".partial-") as scratch:
        Path(scratch, ORDER).write_text(json.dumps({"job": job.spec, "machine": asdict(machine)}))
        threads = max(1, machine.threads * machine.nodes // machine.ranks)
        variables = {
            "OMP_NUM_THREADS": str(threads),
            # A module run from the project's folder would otherwise import from there first.
            "PYTHONSAFEPATH": "1",
            # After a signal, torchrun would give the ranks only 30 seconds to save a checkpoint.
            "TORCH_ELASTIC_SHUTDOWN_TIMEOUT": str(SECONDS_TO_STOP),
        }
        command = [*launch_command(machine), "--module", "pdecast.pipeline.rank", scratch]
        launcher = subprocess.Popen(command, env=os.environ | variables)

        def pass_on(number: int, _: object) -> None:
            # srun answers a SIGTERM by killing its tasks, and SLURM has told them itself.
            if machine.nodes == 1:
                launcher.send_signal(number)

        before = {each: signal.signal(each, pass_on) for each in (signal.SIGTERM, signal.SIGINT)}
        failed = launcher.wait()
        for each, handler in before.items():
            signal.signal(each, handler)
        if failed:
            raise PdecastError("the ranks did not finish; the job's log says why")
        return json.loads(Path(scratch, ANSWER).read_text())


def launch_command(machine: Machine) -> list[str]:
    per_node = f"--nproc-per-node={machine.ranks // machine.nodes}"
    torchrun = [sys.executable, "-m", "torch.distributed.run", per_node]
    if machine.nodes == 1:
        return [*torchrun, "--standalone", "--local-addr=127.0.0.1"]
    job_id = os.environ["SLURM_JOB_ID"]
    # Jobs that share a node must not share a port.
    meeting_point = f"{socket.gethostname()}:{20000 + int(job_id) % 10000}"
    return [
        *("srun", f"--nodes={machine.nodes}", "--ntasks-per-node=1", "--kill-on-bad-exit"),
        *(f"--cpus-per-task={machine.threads}", *torchrun, f"--nnodes={machine.nodes}"),
        *("--rdzv-backend=c10d", f"--rdzv-endpoint={meeting_point}", f"--rdzv-id={job_id}"),
    ]
