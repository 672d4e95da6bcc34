"""What a job was given to run on, and starting its ranks there under torchrun."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

from pdecast.errors import PdecastError
from pdecast.storage.atomic import SCRATCH, write_json
from pdecast.storage.layout import read_json
from pdecast.study.config import Config
from pdecast.validation import validate

SECONDS_TO_STOP = 180
# In a rank's environment, the folder through which it and its job talk, and the files there.
MAILBOX, MACHINE, ANSWER = "PDECAST_RANKS", "machine.json", "answer.json"


@dataclass(frozen=True)
class Machine:
    """None of it is in a key, so changing it reruns nothing."""

    device: str = "auto"
    ranks: int = 1
    nodes: int = 1
    threads: int = 1
    """On each node."""
    checkpoint_seconds: float = 60 * Config.checkpoint_minutes
    deadline: float | None = None
    """When training should stop, by the wall clock, to stay within the job's time limit."""

    @classmethod
    def of(cls, config: Mapping[str, Any], resources: Mapping[str, Any], threads: int) -> Self:
        settings: Config = validate(Config, dict(config))
        gpus = resources.get("ranks") or resources.get("gpu") or 0
        # Falling back to the CPU would waste the GPUs for days.
        device = "cuda" if gpus and settings.device == "auto" else settings.device
        nodes = resources.get("nodes") or 1
        deadline = None
        if resources.get("mpi") is not None:  # Only cluster jobs have it.
            limit = 60 * resources["runtime"]
            deadline = time.time() + limit - min(SECONDS_TO_STOP, limit / 3)
        return cls(device, gpus or 1, nodes, threads, 60 * settings.checkpoint_minutes, deadline)


def run_ranks(script: Path, folder: Path, machine: Machine) -> dict[str, Any]:
    """Start `script` as each rank, and return the first one's answer. All nodes see `folder`."""
    with tempfile.TemporaryDirectory(dir=folder, prefix=SCRATCH) as scratch:
        write_json(Path(scratch, MACHINE), asdict(machine))
        variables = {
            MAILBOX: scratch,
            "OMP_NUM_THREADS": str(max(1, machine.threads * machine.nodes // machine.ranks)),
            # A module run from the project's folder would otherwise import from there first.
            "PYTHONSAFEPATH": "1",
            # After a signal, torchrun would give the ranks only 30 seconds to save a checkpoint.
            "TORCH_ELASTIC_SHUTDOWN_TIMEOUT": str(SECONDS_TO_STOP),
        }
        command = [*launch_command(machine), str(script)]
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
        return read_json(Path(scratch, ANSWER))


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
