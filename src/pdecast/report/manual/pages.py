"""Where the tables go: each follows a line `<!-- table: NAME -->` in a page."""

import re
from collections.abc import Callable
from pathlib import Path

from pdecast.report.manual import benchmark, equations, language_models, networks

PLACE = re.compile(r"^(<!-- table: (\w+) -->\n)(?:\|.*\n)*", re.MULTILINE)
TABLES: dict[str, Callable[[Path], str]] = {
    **benchmark.TABLES,
    **equations.TABLES,
    **language_models.TABLES,
    **networks.TABLES,
}


def outdated(root: Path) -> dict[Path, str]:
    """The pages whose tables differ from the files, each with the text that it should have."""

    def filled(place: re.Match[str]) -> str:
        return f"{place[1]}{TABLES[place[2]](root / 'results/reference')}\n"

    texts = {page: page.read_text("utf-8") for page in sorted(root.glob("docs/*.md"))}
    return {page: new for page, old in texts.items() if (new := PLACE.sub(filled, old)) != old}
