"""Files and folders that appear whole or not at all."""

import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any


@contextmanager
def atomic(target: Path) -> Iterator[Path]:
    """Yield a scratch path to write a file, folder or link to; on success it becomes `target`.

    An existing file is replaced. An existing folder with anything in it is an error.
    """
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".partial-") as scratch:
        draft = Path(scratch, target.name)
        yield draft
        if draft.is_file() and not draft.is_symlink():
            # Or a node that loses power could leave the new name on an empty file.
            with draft.open("rb") as file:
                os.fsync(file.fileno())
        draft.replace(target)


def write_json(target: Path, content: Any) -> None:
    with atomic(target) as draft:
        draft.write_text(json.dumps(content, indent=2))
