"""Cache keys, worked out from the rules themselves.

A job's key is a digest of its params, of its inputs' keys and of its code. Snakemake's own
`cache:` does the same, but neither resumes a job nor sees the code that a script imports.
"""

import json
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pdecast.imports import module_of
from pdecast.runner.snakemake_compat import Declared, maker_of, rule_with
from pdecast.storage.fingerprint import SCRIPTS, digest, fingerprint
from pdecast.validation import plain

# An input of this name is only waited for, and comes and goes. It is in no key or stamp.
WAITS = "preflight"

type Of[Value] = Callable[[Any], Value]
"""A function of a job's wildcards."""


class CacheEntry(NamedTuple):
    """A rule's param `cache`. It is a tuple, so that Snakemake reruns a job when it changes."""

    folder: Path
    settings: dict[str, Any]
    origins: dict[str, Path]
    """The entries that it is made from, by the inputs that lead to them."""
    modules: tuple[str, ...]
    code: str
    """The fingerprint of `modules`."""
    follows_code: bool
    """Whether that is in the key, and not a recipe version."""

    def __repr__(self) -> str:
        return str(self.folder)


class _BriefDict(dict[str, Any]):
    def __repr__(self) -> str:
        return digest(_plain(self))


class _BriefList(list[Any]):
    __repr__ = _BriefDict.__repr__


def brief(param: dict[str, Any] | list[Any]) -> Any:
    """A large param, shown as a digest: Snakemake prints in full those that have changed."""
    return _BriefDict(param) if isinstance(param, dict) else _BriefList(param)


class Keys:
    """`own` are references to the user's code, which counts under a recipe version too."""

    def __init__(self, workflow: Any, own: Collection[str]) -> None:
        self.workflow, self.own = workflow, own
        self._fingerprint, self._maker_of = cache(fingerprint), cache(partial(maker_of, workflow))

    def cached(
        self,
        stem: Of[Path],
        *,
        code: Of[Sequence[str]] = lambda _: (),
        version: int | Literal["code"] = "code",
        unkeyed: Collection[str] = (),
        suffix: Of[str] = lambda _: "",
    ) -> Of[CacheEntry]:
        """The param `cache` of a rule whose result lies in the folder `stem`-key.

        `code` names what its script loads by name, as "module:name". The params in `unkeyed`
        do not change the result.
        """
        known: dict[tuple[Any, ...], CacheEntry] = {}

        def entry(wildcards: Any) -> CacheEntry:
            if (which := tuple(sorted(wildcards.items()))) in known:
                return known[which]
            job, loaded = rule_with(self.workflow, "cache", entry, wildcards), code(wildcards)
            settings = _plain(job.params(without={"cache", *unkeyed}))
            for each in (each for each in loaded if each in self.own):
                own_code = settings.setdefault("own_code", [])
                own_code += [each, self._fingerprint((module_of(each),))]
            made = ((path, self.entry_of(path)) for path in job.paths(without=[WAITS]))
            origins = {path: each.folder for path, each in made if each}
            modules = (f"{SCRIPTS}.{job.script}", *sorted(set(map(module_of, loaded))))
            now, names = self._fingerprint(modules), [each.name for each in origins.values()]
            key = digest([settings, now if version == "code" else version, names])
            folder = Path(f"{stem(wildcards)}-{key}{suffix(wildcards)}")
            known[which] = CacheEntry(folder, settings, origins, modules, now, version == "code")
            return known[which]

        return entry

    def stamped(self, *, with_their_code: bool = False) -> Of[str]:
        """A cheap rule's `stamp`: a digest of its params, its code and the entries before it."""

        def stamp(wildcards: Any) -> str:
            job = rule_with(self.workflow, "stamp", stamp, wildcards)
            before = {
                e.folder.name + (e.code if with_their_code else "") for e in self._before(job)
            }
            code = self._fingerprint((f"{SCRIPTS}.{job.script}",))
            return digest([_plain(job.params(without={"stamp"})), code, sorted(before)])

        return stamp

    def arguments_of(self, output: str | Path) -> dict[str, Any]:
        """The inputs and params of the job that makes this file, by name."""
        job = self._maker_of(str(output))
        assert job
        return job.inputs() | job.params()

    def entry_of(self, output: str | Path) -> CacheEntry | None:
        job = self._maker_of(str(output))
        return job.param("cache") if job else None

    def _before(self, job: Declared) -> Iterator[CacheEntry]:
        pending, seen = [job], set[str]()
        while pending:
            job = pending.pop()
            yield from entries_in({name: job.param(name) for name in ("cache", "inline")})
            paths = set(job.paths(without=[WAITS])) - seen
            seen |= paths
            pending += filter(None, map(self._maker_of, paths))


def entries_in(params: Mapping[str, Any]) -> list[CacheEntry]:
    """A job's own, and those of the small jobs that it does `inline`."""
    jobs = [params, *(params.get("inline") or {}).values()]
    return [entry for each in jobs if (entry := each.get("cache"))]


def _plain(value: Any) -> Any:
    return json.loads(json.dumps(value, default=plain))
