"""The section `slurm` of config.yaml, and how a job's needs become a request to SLURM."""

import math
import re
from dataclasses import dataclass, field, fields, replace
from typing import Annotated, Any

from pydantic import BeforeValidator

from pdecast.settings import Count, Natural, Positive, Settings
from pdecast.validation import MayBeBlank

MEMORY_GROWTH = 1.5
RESOURCES = (
    "mem_mb", "runtime", "slurm_partition", "slurm_account", "qos", "constraint",
    "ranks", "gpu", "gpu_model", "nodes", "gres", "mpi", "tasks", "tasks_per_gpu",
)  # fmt: skip


def _minutes(value: Any) -> Any:
    """A bare number is refused, since YAML has already made 86400 of an unquoted 24:00:00."""
    if value is None:
        return None
    if match := re.fullmatch(r"(\d+(?:\.\d+)?) ?(m|min|h|d)", str(value)):
        return math.ceil(float(match[1]) * {"m": 1, "h": 60, "d": 1440}[match[2][0]])
    if match := re.fullmatch(r"(?:(\d+)-)?(\d+):(\d\d):(\d\d)", str(value)):
        days, hours, minutes, seconds = (int(part or 0) for part in match.groups())
        return 1440 * days + 60 * hours + minutes + (seconds > 0)
    raise ValueError('write it as 90m, 24h or 2d, or in quotes as "24:00:00"')


def _text(value: Any) -> Any:
    if isinstance(value, int | float):
        raise ValueError("put it in quotes, or YAML takes it for a number")
    return value or None


Name = Annotated[str | None, BeforeValidator(_text)]


@dataclass(frozen=True, kw_only=True)
class Queue(Settings):
    partition: Name = None
    account: Name = None
    qos: Name = None
    constraint: Name = None
    time_limit: Annotated[Count | None, BeforeValidator(_minutes)] = None
    """The most that a job asks for. Longer work goes on in further jobs."""
    memory_limit_gb: Positive | None = None
    """The most that a job asks of one node."""


@dataclass(frozen=True, kw_only=True)
class Gpus(Queue):
    """For the jobs that use GPUs. What is left out is as for the others."""

    type: Name = None
    count: Natural = 1
    """For each training job. Others take one, or none if this is 0."""
    per_node: Count | None = None
    cpus_each: Count = 4

    def __post_init__(self) -> None:
        if self.per_node and self.count > self.per_node and self.count % self.per_node:
            raise ValueError("count must fill whole nodes, if it needs more than one")
        if self.type and not re.fullmatch(r"[\w.]+", self.type):
            raise ValueError("Snakemake takes a type of letters, digits, _ and . only")


@dataclass(frozen=True)
class Needs:
    memory_mb: float
    """For each rank."""
    minutes: float
    """On one GPU, or one core."""
    ranks: int = 0
    """How many GPUs the job can use."""


@dataclass(frozen=True, kw_only=True)
class Slurm(Queue):
    time_limit: Annotated[Count | None, BeforeValidator(_minutes)] = 1440
    gpu: Annotated[Gpus, MayBeBlank] = field(default_factory=Gpus)
    download_on_login_node: bool = True

    def threads(self, needs: Needs) -> int:
        return max(1, self._layout(needs)[1]) * self.gpu.cpus_each if needs.ranks else 1

    def request(self, needs: Needs, attempt: int, setbacks: int) -> dict[str, Any]:
        """Resources for Snakemake's SLURM executor. A setback is an attempt that got nowhere."""
        queue, (nodes, per_node) = self._queue(needs), self._layout(needs)
        memory = needs.memory_mb * max(1, per_node) * MEMORY_GROWTH**setbacks
        minutes = 10 + needs.minutes / max(1, nodes * per_node)
        runtime = math.ceil(min(minutes * 2 ** min(attempt - 1, 20), queue.time_limit or math.inf))
        request = {
            "mem_mb": math.ceil(min(memory, 1000 * (queue.memory_limit_gb or math.inf))),
            "runtime": runtime,
            "slurm_partition": queue.partition,
            "slurm_account": queue.account,
            "qos": queue.qos,
            "constraint": queue.constraint,
            # Any `mpi` keeps the executor from wrapping the job in srun. That srun would lack
            # SLURM_CONF, and answer SLURM's SIGTERM by killing the job before it can save.
            "mpi": "",
        }
        if not per_node:
            return request
        request["ranks"] = nodes * per_node
        if nodes == 1:
            # Or SLURM may spread the GPUs over nodes, and the job sees only those of the first.
            return request | {"nodes": 1, "gpu": per_node, "gpu_model": self.gpu.type}
        # Without tasks_per_gpu, the executor would multiply the tasks by the GPUs.
        gres = ":".join(filter(None, ["gpu", self.gpu.type, str(per_node)]))
        spread = {"nodes": nodes, "tasks": nodes, "mpi": "srun", "tasks_per_gpu": 0}
        return request | spread | {"gres": gres}

    def _queue(self, needs: Needs) -> Queue:
        own = {each.name: getattr(self.gpu, each.name) for each in fields(Queue)}
        return replace(self, **{k: v for k, v in own.items() if v}) if needs.ranks else self

    def _layout(self, needs: Needs) -> tuple[int, int]:
        """Nodes, and GPUs on each."""
        count = min(needs.ranks, self.gpu.count)
        per_node = min(count, self.gpu.per_node or count)
        return count // per_node if count else 1, per_node
