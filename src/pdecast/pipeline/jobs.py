"""A job: what a rule hands to its script, and how that is run.

The whole job is the rule's parameter, so Snakemake reruns it exactly when it changes.
"""

import json
import logging
import os
import sys
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Literal, Self, TextIO

from pdecast.errors import PdecastError
from pdecast.forecasters.llm.availability import ModelUnavailableError
from pdecast.storage.fingerprint import digest, fingerprint
from pdecast.storage.kept import keep

# The key under which a job that could not have its model says why, in place of a manifest.
GAP = "gap"


@dataclass(frozen=True, kw_only=True)
class Job:
    action: str
    """A "module:function", which is called with a `Workplace`, `settings` and `places`."""
    settings: dict[str, Any]
    """What decides the result."""
    places: dict[str, Any]
    """Paths and devices, which do not."""
    modules: list[str]
    revision: str | int
    """The fingerprint of `modules`, or the study's recipe version."""
    watched: str = ""
    """A digest of anything else whose change should rerun the job, such as a template."""
    folder: str | None = None
    """Where an expensive result is kept. The rule's output is then a link to its manifest."""
    links: dict[str, str] | None = None
    """Further links, to the files in `folder` that users look for."""

    @classmethod
    def create(
        cls,
        action: str,
        settings: dict[str, Any],
        modules: list[str],
        version: int | Literal["code"],
        **places: Any,
    ) -> Self:
        revision = fingerprint(modules) if version == "code" else version
        return cls(
            action=action, settings=settings, places=places, modules=modules, revision=revision
        )

    def kept(self, stem: Path, links: dict[Path, str] | None = None) -> Self:
        """With a folder keyed by its settings, its code and the keys of its `sources`."""
        sources = [Path(folder).name for folder in self.places.get("sources", [])]
        return replace(
            self,
            folder=f"{stem}-{digest([self.settings, self.revision, sources])}",
            links={str(link): name for link, name in (links or {}).items()},
        )

    @property
    def spec(self) -> dict[str, Any]:
        """Snakemake notices changes only in parameters of built-in types."""
        return asdict(self)


@dataclass(frozen=True)
class Workplace:
    output: Path
    """The job's kept folder or, if it has none, the rule's first output."""
    terminal: TextIO
    """The user's screen. Everything printed elsewhere goes to the log."""


def run_job(spec: dict[str, Any], output: Path, log: Path) -> None:
    terminal = _redirect_output(log)
    try:
        _run(Job(**spec), output, terminal)
    except ModelUnavailableError as error:
        print(error)
        output.write_text(json.dumps({GAP: str(error)}))
    except PdecastError as error:
        print(f"pdecast: {error}", file=terminal, flush=True)
        sys.exit(f"pdecast: {error}")


def _run(job: Job, output: Path, terminal: TextIO) -> None:
    code = fingerprint(job.modules)
    if isinstance(job.revision, str) and job.revision != code:
        raise PdecastError("the source was edited after the workflow started; run it again")
    action = resolve_name(job.action)
    if job.folder is None:
        action(Workplace(output, terminal), **job.settings, **job.places)
        return

    folder = Path(job.folder)

    def make() -> dict[str, Any]:
        summary = action(Workplace(folder, terminal), **job.settings, **job.places)
        return {"settings": job.settings, "modules": job.modules, "code": code, **(summary or {})}

    keep(folder, make, output, job.links)


def _redirect_output(log: Path) -> TextIO:
    """At the level of file descriptors, since the solvers print from Fortran and C."""
    terminal = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    with log.open("a") as file:
        os.dup2(file.fileno(), sys.stdout.fileno())
        os.dup2(file.fileno(), sys.stderr.fileno())
    logging.basicConfig(format="%(asctime)s %(name)s: %(message)s")
    logging.getLogger("pdecast").setLevel(logging.INFO)
    return terminal
