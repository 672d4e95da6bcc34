"""The frame of every rule's script: its log, its errors, its cache entry and its ranks."""

import logging
import os
import pickle
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

from pdecast.errors import PdecastError, plain_message
from pdecast.imports import module_of
from pdecast.runner.keys import CacheEntry
from pdecast.runner.machine import ANSWER, MACHINE, MAILBOX, Machine, run_ranks
from pdecast.runner.provenance import provenance
from pdecast.runner.snakemake_compat import arguments_of, replace_arguments
from pdecast.storage.atomic import atomic, write_json
from pdecast.storage.cache import archive, get_or_make
from pdecast.storage.fingerprint import digest, fingerprint
from pdecast.storage.layout import MANIFEST, entry_at, read_json, stamp_file
from pdecast.study.own_code import allow_project_imports

SNAPSHOT = "PDECAST_PLANNED_JOBS"

type Make = Callable[[Path], dict[str, Any] | None]
"""Fills a cache entry's folder, and returns what the manifest is to say besides."""


@dataclass(frozen=True)
class JobContext:
    terminal: TextIO
    """The user's screen. Everything printed elsewhere goes to the log."""
    machine: Machine

    def cached(
        self, entry: CacheEntry, output: str, make: Make, links: Mapping[Path, str] | None = None
    ) -> None:
        """Finish `entry` unless it is finished, and link `output` to its manifest.

        Each of `links` is to lead to the file of the entry that it names.
        """
        code = _check_unchanged(entry)
        # A key cannot tell that a forced rerun has since given other weights or another rate.
        outcomes = [read_json(link).get("outcome") for link in entry.origins]
        if read_json(entry.folder / MANIFEST).get("origins", outcomes) != outcomes:
            print(f"What {entry} was made from has changed; it is now {archive(entry.folder)}")

        def manifest() -> dict[str, Any]:
            recipe = {"settings": entry.settings, "modules": entry.modules, "code": code}
            known = {**recipe, **provenance(), "origins": outcomes, "device": "cpu"}
            return known | (make(entry.folder) or {})

        get_or_make(entry.folder, manifest, Path(output), links, entry.origins.values())

    def cached_on_ranks(
        self, entry: CacheEntry, output: str, make: Make, links: Mapping[Path, str] | None = None
    ) -> None:
        """As `cached`, for training. With several GPUs, each rank runs the whole script again."""

        def in_time(folder: Path) -> dict[str, Any] | None:
            if self.machine.deadline:
                # Training takes the signal for a request to save its state and stop.
                left = self.machine.deadline - time.time()
                timer = threading.Timer(left, os.kill, (os.getpid(), signal.SIGTERM))
                timer.daemon = True
                timer.start()
            return make(folder)

        if mailbox := os.environ.get(MAILBOX):
            from torch import distributed

            summary = in_time(entry.folder)
            if os.environ["RANK"] == "0":
                write_json(Path(mailbox, ANSWER), summary)
            distributed.destroy_process_group()
            # A thread of gloo's can abort a rank that has finished, while Python shuts down.
            sys.stdout.flush()
            os._exit(0)
        elif self.machine.ranks > 1:
            script = Path(sys.argv[0]).absolute()
            self.cached(entry, output, lambda at: run_ranks(script, at, self.machine), links)
        else:
            self.cached(entry, output, in_time, links)


@contextmanager
def running(snakemake: Any) -> Iterator[JobContext]:
    """Log what goes on, and end with one line if the user is the one to put it right."""
    allow_project_imports()
    if SNAPSHOT in os.environ:
        planned = pickle.loads(Path(os.environ[SNAPSHOT]).read_bytes())
        if snakemake.output[0] in planned:
            replace_arguments(snakemake, *planned[snakemake.output[0]])
    if mailbox := os.environ.get(MAILBOX):
        terminal: TextIO = Path(os.devnull).open("w")  # noqa: SIM115
        machine = Machine(**read_json(Path(mailbox, MACHINE)))
    else:
        terminal = _redirect_output(Path(snakemake.log[0]))
        machine = Machine.of(snakemake.config, snakemake.resources, snakemake.threads)
    logging.basicConfig(format="%(asctime)s %(name)s: %(message)s")
    is_silent = mailbox and os.environ["RANK"] != "0"
    logging.getLogger("pdecast").setLevel(logging.ERROR if is_silent else logging.INFO)
    try:
        yield JobContext(terminal, machine)
        if stamp := snakemake.params.get("stamp"):
            stamp_file(Path(snakemake.output[0])).write_text(stamp)
    except Exception as error:
        if not (message := plain_message(error)):
            raise
        print(f"pdecast: {message}", file=terminal, flush=True)
        sys.exit(f"pdecast: {message}")


def take_snapshot(jobs: Iterable[Any]) -> None:
    """Hand cluster jobs their inputs and params as they stood when the workflow started.

    Each starts a Snakemake of its own, which reads the config and the study as they are by then.
    After an edit it would work under keys that the main process knows nothing of.
    """
    content = pickle.dumps(
        {str(j.output[0]): arguments_of(j) for j in jobs if not j.is_local and j.output}
    )
    path = Path(".snakemake", "pdecast", f"{digest(content.hex())}.pickle").absolute()
    with atomic(path) as draft:
        draft.write_bytes(content)
    os.environ[SNAPSHOT] = str(path)


def _check_unchanged(entry: CacheEntry) -> str:
    """Nothing may be stored under a key that it was not made for. Returns the fingerprint."""
    code, own = fingerprint(entry.modules), entry.settings.get("own_code", [])
    edited = any(
        fingerprint([module_of(n)]) != then for n, then in zip(own[::2], own[1::2], strict=True)
    )
    if edited or (entry.follows_code and code != entry.code):
        raise PdecastError("the source was edited after the workflow started; run it again")
    for link, folder in entry.origins.items():
        if entry_at(link) != folder.resolve():
            raise PdecastError(f"{link} is left from other settings; delete it, and run again")
    return code


def _redirect_output(log: Path) -> TextIO:
    """At the level of file descriptors, since the solvers print from Fortran and C."""
    terminal = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    with log.open("a") as file:
        os.dup2(file.fileno(), sys.stdout.fileno())
        os.dup2(file.fileno(), sys.stderr.fileno())
    return terminal
