"""Digests for keys: of values, of files, and of code, less its comments, docstrings and layout."""

import ast
import functools
import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from importlib.util import find_spec, resolve_name
from pathlib import Path
from typing import Any

from pdecast.errors import PdecastError

# Adding a line to a registry changes no existing result.
REGISTRIES = {"pdecast.forecasters.methods", "pdecast.sources.simulate.equations"}
# Nor does a change to how jobs are started and shown.
PLUMBING = ("pdecast.runner.", "pdecast.training.bar")
PACKAGE = Path(__file__).parents[1]
# What holds `workflow/`: a wheel has it inside the package, and a checkout beside `src`.
HOME = PACKAGE if (PACKAGE / "Snakefile").exists() else PACKAGE.parents[1]
SCRIPTS = "workflow.scripts"


def digest(value: Any) -> str:
    """A short, stable key for anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


def file_version(paths: Iterable[Path]) -> str:
    """Changes when any of these files does. Reading 100 GB to be sure would not do."""
    stats = ((path.name, path.stat()) for path in sorted(filter(Path.is_file, paths)))
    return digest([(name, stat.st_size, stat.st_mtime_ns) for name, stat in stats])


def fingerprint(modules: Iterable[str]) -> str:
    """Covers `modules` and what they import, from their own packages or from beside them.

    Nothing is run. Beside a user's module lie the user's others; beside an installed package lie
    only other libraries, which do not count. A rule's script is named as a module of `SCRIPTS`.
    """
    pending = list(modules)
    packages = {name.partition(".")[0] for name in pending if not name.startswith(SCRIPTS)}
    homes = {package: _home(package) for package in packages}
    project = [Path.cwd()] if Path.cwd() in homes.values() else []
    if any(name.startswith(SCRIPTS) for name in pending):
        homes |= {"workflow": HOME, "pdecast": PACKAGE.parent}
    sources: dict[str, str] = {}
    while pending:
        name = pending.pop()
        if name in sources or name in REGISTRIES or name.startswith(PLUMBING):
            continue
        sources[name], home = "", homes.get(name.partition(".")[0])
        if path := _source_file(name, [home] if home else project):
            package = name if path.name == "__init__.py" else name.rpartition(".")[0]
            sources[name], imports = _essence(path, path.read_bytes(), package)
            pending += imports
            sources[name] += _named_files(sources[name], path.parent)
    return digest({name: source for name, source in sources.items() if source})


def _named_files(source: str, folder: Path) -> str:
    """A module stands for the C++, CUDA or weights files that it names, and for their headers."""
    names = re.findall(r"'([\w./-]+\.(?:cpp|cu|safetensors))'", source)
    named = [
        path
        for name in names
        for below in ("", "*/")
        for path in folder.glob(below + name.lstrip("/"))
    ]
    files = sorted({*named, *(header for path in named for header in path.parent.glob("*.h"))})
    return "".join(hashlib.sha256(path.read_bytes()).hexdigest() for path in files)


def _home(package: str) -> Path | None:
    """The folder that a top-level package or module lies in."""
    spec = find_spec(package)
    place = spec and next(iter(spec.submodule_search_locations or ()), spec.origin)
    return Path(place).parent if place else None


def _source_file(name: str, homes: Iterable[Path]) -> Path | None:
    """None for a name that is no module, such as the `c` of `from a.b import c`."""
    stems = [home.joinpath(*name.split(".")) for home in homes]
    files = (file for stem in stems for file in (stem / "__init__.py", stem.with_suffix(".py")))
    return next(filter(Path.is_file, files), None)


@functools.cache
def _essence(path: Path, source: bytes, package: str) -> tuple[str, tuple[str, ...]]:
    try:
        tree = ast.parse(source)
    except SyntaxError as error:
        raise PdecastError(f"{path}, line {error.lineno}: {error.msg}") from error
    return ast.unparse(_DropDocstrings().visit(tree)), tuple(_imports(tree, package))


def _imports(tree: ast.AST, package: str) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield module
            yield from (f"{module}.{alias.name}" for alias in node.names)


class _DropDocstrings(ast.NodeTransformer):
    def visit_Expr(self, node: ast.Expr) -> ast.Expr | None:
        return None if isinstance(node.value, ast.Constant) else node
