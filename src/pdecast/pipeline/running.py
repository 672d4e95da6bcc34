"""Running a job: its log, its kept folders, and what is recorded with each result."""

import json
import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, TextIO

from pdecast.errors import PdecastError, plain_message
from pdecast.forecasters.llm.availability import ModelUnavailableError
from pdecast.pipeline.frozen import as_planned
from pdecast.pipeline.jobs import GAP, Job
from pdecast.pipeline.machine import Machine
from pdecast.pipeline.own_models import allow_project_imports
from pdecast.pipeline.provenance import provenance
from pdecast.pipeline.torchrun import run_ranks
from pdecast.storage.fingerprint import fingerprint
from pdecast.storage.kept import MANIFEST, keep, set_aside
from pdecast.storage.marks import mark_of


@dataclass(frozen=True)
class Workplace:
    output: Path
    """The job's kept folder or, if it has none, the rule's first output."""
    terminal: TextIO
    """The user's screen. Everything printed elsewhere goes to the log."""
    machine: Machine


def run_job(spec: dict[str, Any], output: Path, log: Path, machine: Machine) -> None:
    terminal = _redirect_output(log)
    with reporting_to(terminal):
        try:
            _run(Job.of(as_planned(spec, output)), output, terminal, machine)
        except ModelUnavailableError as error:
            print(error)
            output.write_text(json.dumps({GAP: str(error)}))


@contextmanager
def reporting_to(terminal: TextIO) -> Iterator[None]:
    """Log what goes on, and end with one line if the user is the one to put it right."""
    logging.basicConfig(format="%(asctime)s %(name)s: %(message)s")
    logging.getLogger("pdecast").setLevel(logging.INFO)
    try:
        yield
    except Exception as error:
        if not (plain := plain_message(error)):
            raise
        message = f"pdecast: {plain}"
        if terminal is not sys.stderr:
            print(message, file=terminal, flush=True)
        sys.exit(message)


def act(job: Job, work: Workplace) -> dict[str, Any] | None:
    allow_project_imports()
    if job.parallel and work.machine.deadline:
        # Training takes the signal for a request to save its state and stop.
        left = work.machine.deadline - time.time()
        timer = threading.Timer(left, os.kill, (os.getpid(), signal.SIGTERM))
        timer.daemon = True
        timer.start()
    return resolve_name(job.action)(work, **job.settings, **job.places)


def _run(job: Job, output: Path, terminal: TextIO, machine: Machine) -> None:
    allow_project_imports()
    code = fingerprint(job.modules)
    if isinstance(job.revision, str) and job.revision != code:
        raise PdecastError("the source was edited after the workflow started; run it again")
    for link, part in job.parts.items():
        _run(part, Path(link), terminal, machine)
    if job.folder is None:
        act(job, Workplace(output, terminal, machine))
        if job.mark:
            mark_of(output).write_text(job.mark)
        return

    folder = Path(job.folder)
    # A key cannot tell that a forced rerun has since given other weights or another rate.
    outcomes = [_manifest(each).get("outcome") for each in job.origins]
    if _manifest(folder).get("origins", outcomes) != outcomes:
        print(f"What {folder} was made from has changed; it is now {set_aside(folder)}")

    def make() -> dict[str, Any]:
        origin = {"settings": job.settings, "modules": job.modules, "code": code, **provenance()}
        if job.parallel and machine.ranks > 1:
            summary = run_ranks(job, machine)
        else:
            summary = act(job, Workplace(folder, terminal, machine)) or {}
        return origin | {"origins": outcomes, "device": "cpu"} | summary

    keep(folder, make, output, job.links, job.origins)


def _manifest(folder: Path) -> dict[str, Any]:
    return json.loads((folder / MANIFEST).read_text()) if (folder / MANIFEST).exists() else {}


def _redirect_output(log: Path) -> TextIO:
    """At the level of file descriptors, since the solvers print from Fortran and C."""
    terminal = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    with log.open("a") as file:
        os.dup2(file.fileno(), sys.stdout.fileno())
        os.dup2(file.fileno(), sys.stderr.fileno())
    return terminal
