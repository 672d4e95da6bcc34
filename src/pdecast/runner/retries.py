"""Letting a job be retried for as long as it gets somewhere.

Snakemake allows a rule a fixed number of retries. That would be too few for training that outlasts
the time limit many times over, or too many for a job that can never succeed. Here an attempt that
saved new work is free, and only the others count.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pdecast.runner.keys import entries_in
from pdecast.storage.atomic import JOURNAL_SUFFIX
from pdecast.storage.layout import MANIFEST
from pdecast.training.progress import CHECKPOINT, SUMMARY

# Of a run, of a search's runs, of a job's parts, and of an evaluation or a sweep.
SAVED_WORK = (CHECKPOINT, f"*/{CHECKPOINT}", f"*/{SUMMARY}", MANIFEST, f"*{JOURNAL_SUFFIX}")

type JobName = tuple[str, tuple[tuple[str, str], ...]]


class Retries:
    def __init__(self) -> None:
        self._saved: dict[JobName, set[tuple[Path, int, int]]] = {}
        self._fruitful: Counter[JobName] = Counter()

    def start(self, jobs: Iterable[Any]) -> None:
        for job in jobs:
            self._saved[_key(job.rule.name, job.wildcards_dict)] = _saved_work(job.params)

    def setbacks(self, rule: str, wildcards: Mapping[str, str], attempt: int) -> int:
        return max(0, attempt - 1 - self._fruitful[_key(rule, wildcards)])

    def allowed(self, job: Any) -> int:
        """How many retries a job that has just failed may have in all."""
        if not job.rule.restart_times:
            return 0
        key, saved = _key(job.rule.name, job.wildcards_dict), _saved_work(job.params)
        if saved - self._saved.get(key, set()):
            self._fruitful[key] += 1
        self._saved[key] = saved
        return job.rule.restart_times + self._fruitful[key]


def _key(rule: str, wildcards: Mapping[str, str]) -> JobName:
    return rule, tuple(sorted(wildcards.items()))


def _saved_work(params: Mapping[str, Any]) -> set[tuple[Path, int, int]]:
    """A file is new if it has grown or been replaced. Being opened for writing is not enough."""
    paths = (
        path for e in entries_in(params) for name in SAVED_WORK for path in e.folder.glob(name)
    )
    stats = ((path, path.stat()) for path in paths)
    return {
        (path, stat.st_size, 0 if path.suffix == JOURNAL_SUFFIX else stat.st_mtime_ns)
        for path, stat in stats
        if stat.st_size
    }
