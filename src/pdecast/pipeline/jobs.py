"""A job: what a rule hands to its script.

The whole job is the rule's parameter, so Snakemake reruns it exactly when it changes.
"""

from dataclasses import asdict, dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any, Literal, Self

from pdecast.storage.fingerprint import digest, fingerprint

# The key under which a job that could not have its model says why, in place of a manifest.
GAP = "gap"


@cache
def code_of(*modules: str) -> str:
    """A fingerprint that hundreds of jobs share. Each new plan forgets it."""
    return fingerprint(modules)


class Spec(dict[str, Any]):
    """Snakemake compares parameters by their `repr`, and prints both when they differ."""

    def __repr__(self) -> str:
        return f"job {digest(repr(dict(self)))}"


@dataclass(frozen=True, kw_only=True)
class Job:
    action: str
    """A "module:function", which is called with a `Workplace`, `settings` and `places`."""
    settings: dict[str, Any]
    """What decides the result."""
    places: dict[str, Any]
    """Where things are, which does not."""
    modules: list[str]
    revision: str | int
    """The fingerprint of `modules`, or the study's recipe version."""
    watched: str = ""
    """A digest of anything else whose change should rerun the job, such as a template."""
    mark: str = ""
    """For a table, a digest of what it sums up. A report knows by it a table of another plan."""
    folder: str | None = None
    """Where an expensive result is kept. The rule's output is then a link to its manifest."""
    links: dict[str, str] | None = None
    """Further links, to the files in `folder` that users look for."""
    parts: dict[str, "Job"] = field(default_factory=dict)
    """Kept jobs to finish first, by the link to each. They save a start-up apiece."""
    parallel: bool = False
    """Whether the action can run as several ranks."""

    @classmethod
    def create(
        cls,
        action: str,
        settings: dict[str, Any],
        modules: list[str],
        version: int | Literal["code"],
        **places: Any,
    ) -> Self:
        revision = code_of(*modules) if version == "code" else version
        return cls(
            action=action, settings=settings, places=places, modules=modules, revision=revision
        )

    @classmethod
    def of(cls, spec: dict[str, Any]) -> Self:
        parts = {link: cls.of(each) for link, each in spec["parts"].items()}
        return replace(cls(**spec), parts=dict(parts))

    def kept(self, stem: Path, links: dict[Path, str] | None = None) -> Self:
        """With a folder keyed by its settings, its code and the keys of what it is made from."""
        keys = [folder.name for folder in self.origins]
        return replace(
            self,
            folder=f"{stem}-{digest([self.settings, self.revision, keys])}",
            links={str(link): name for link, name in (links or {}).items()},
        )

    @property
    def origins(self) -> list[Path]:
        """The kept folders that it is made from."""
        folders = [*self.places.get("sources", []), *map(self.places.get, ("search", "pretrained"))]
        return [Path(folder) for folder in folders if folder]

    @property
    def spec(self) -> Spec:
        """Snakemake notices changes only in parameters of built-in types."""
        return Spec(asdict(self))


def kept_folders(spec: dict[str, Any] | None) -> list[Path]:
    """Those of a job and of its parts. A rule that only lists targets has no job."""
    jobs = [spec, *spec["parts"].values()] if spec else []
    return [Path(job["folder"]) for job in jobs if job["folder"]]
