"""Digests for keys: of values, of files, and of code, less its comments, docstrings and layout."""

import ast
import functools
import hashlib
import json
from collections.abc import Iterable, Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from pdecast.errors import PdecastError

# Adding a line to a registry changes no existing result.
REGISTRIES = {"pdecast.forecasters.methods", "pdecast.sources.simulate.equations"}


def digest(value: Any) -> str:
    """A short, stable key for anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


def stamp(paths: Iterable[Path]) -> str:
    """Changes when any of these files does. Reading 100 GB to be sure would not do."""
    stats = ((path.name, path.stat()) for path in sorted(filter(Path.is_file, paths)))
    return digest([(name, stat.st_size, stat.st_mtime_ns) for name, stat in stats])


def fingerprint(modules: Iterable[str]) -> str:
    """Covers `modules` and whatever they import from their own packages, without running them."""
    pending = list(modules)
    packages = {name.partition(".")[0] for name in pending}
    sources: dict[str, str] = {}
    while pending:
        name = pending.pop()
        if name in sources or name in REGISTRIES or name.partition(".")[0] not in packages:
            continue
        sources[name] = ""
        if path := _source_file(name):
            sources[name], imports = _essence(path, path.read_bytes())
            pending += imports
    return digest({name: source for name, source in sources.items() if source})


def _source_file(name: str) -> Path | None:
    """None for a name that is no module, such as the `c` of `from a.b import c`."""
    package, *parts = name.split(".")
    spec = find_spec(package)
    if spec is None or spec.origin is None:
        return None
    stem = Path(spec.origin).parent.joinpath(*parts)
    candidates = [stem / "__init__.py", stem.with_suffix(".py")] if parts else [Path(spec.origin)]
    return next(filter(Path.is_file, candidates), None)


@functools.cache
def _essence(path: Path, source: bytes) -> tuple[str, tuple[str, ...]]:
    try:
        tree = ast.parse(source)
    except SyntaxError as error:
        raise PdecastError(f"{path}, line {error.lineno}: {error.msg}") from error
    return ast.unparse(_DropDocstrings().visit(tree)), tuple(_imports(tree))


def _imports(tree: ast.AST) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            yield node.module
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


class _DropDocstrings(ast.NodeTransformer):
    def visit_Expr(self, node: ast.Expr) -> ast.Expr | None:
        return None if isinstance(node.value, ast.Constant) else node
