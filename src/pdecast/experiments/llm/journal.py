"""Running a sweep, with a line of JSON for each finished start, so that a rerun carries on."""

import logging
from collections.abc import Callable, Iterable
from itertools import batched
from pathlib import Path
from typing import Any

from pdecast.experiments.llm.scoring import Entry
from pdecast.experiments.llm.sweeps import Design
from pdecast.experiments.llm.tasks import Posed, Protocol
from pdecast.forecasters.llm.availability import PromptTooLongError
from pdecast.storage.journal import SUFFIX, Journal

logger = logging.getLogger(__name__)

JOURNAL = f"starts{SUFFIX}"

type Contestant = Callable[[Posed], Iterable[Entry]]


def run_sweep(
    folder: Path,
    design: Design,
    equation: str,
    protocol: Protocol,
    contestant: Contestant,
    batch: int,
) -> list[str]:
    """Score the starts that the journal lacks, `batch` at a time. Returns what was refused."""
    journal, refusals = Journal(folder / JOURNAL), []
    done = {(line["x"], line["start"]) for line in journal.resume()}
    for x, task in design.tasks(equation).items():
        for starts in batched((s for s in design.start_numbers if (x, s) not in done), batch):
            logger.info("%s, %s %d, starts %s", equation, design.vary, x, starts)
            posed = Posed(task, protocol, list(starts), task.solve(list(starts)))
            try:
                entries = list(contestant(posed))
            except PromptTooLongError as error:
                refusals.append(f"{design.vary} = {x}: {error}")
                break
            for n, start in enumerate(starts):
                results = [_result(each, n, design.is_pictured(x, start)) for each in entries]
                journal.append([{"x": x, "start": start, "results": results}])
    return refusals


def read_journal(folder: Path) -> list[dict[str, Any]]:
    return Journal(folder / JOURNAL).read()


def _result(entry: Entry, n: int, pictured: bool) -> dict[str, Any]:
    scores = {name: each[n] for name, each in entry.scores.items()}
    kept = entry.kept[n] if entry.kept else {}
    return {"model": entry.model, "decoder": entry.decoder, "scores": scores} | {
        name: each for name, each in kept.items() if pictured or name != "picture"
    }
