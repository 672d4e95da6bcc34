"""A file with a line of JSON for each finished piece of work, so that a rerun carries on."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

SUFFIX = ".jsonl"


@dataclass(frozen=True)
class Journal:
    path: Path

    def resume(self) -> list[Any]:
        """The lines so far. Half a line, which a kill can leave, is removed."""
        with self.path.open("a+b") as file:
            file.truncate(self.path.read_bytes().rfind(b"\n") + 1)
        return self.read()

    def read(self) -> list[Any]:
        return [json.loads(line) for line in self.path.read_text().splitlines()]

    def append(self, lines: Iterable[Any]) -> None:
        with self.path.open("a") as file:
            for line in lines:
                print(json.dumps(line, default=lambda array: array.tolist()), file=file)
