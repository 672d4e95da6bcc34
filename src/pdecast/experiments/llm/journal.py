"""Running a sweep so that a rerun carries on: after a kill, or once a missing model can be had."""

import json
import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from itertools import batched
from pathlib import Path
from typing import Any

from pdecast.experiments.llm.scoring import MethodResult
from pdecast.experiments.llm.sweeps import Design
from pdecast.experiments.llm.tasks import Posed, Protocol
from pdecast.forecasters.llm.hub import ModelUnavailableError, PromptTooLongError, obstacle_to
from pdecast.storage.atomic import JOURNAL_SUFFIX, Journal
from pdecast.storage.layout import MANIFEST, read_json

logger = logging.getLogger(__name__)

JOURNAL = f"starts{JOURNAL_SUFFIX}"

type Contestant = Callable[[Posed], Iterable[MethodResult]]
# The key under which a job's output says why it lacked its model.
GAP = "gap"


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


def _result(entry: MethodResult, n: int, pictured: bool) -> dict[str, Any]:
    scores = {name: each[n] for name, each in entry.scores.items()}
    kept = entry.kept[n] if entry.kept else {}
    return {"model": entry.model, "decoder": entry.decoder, "scores": scores} | {
        name: each for name, each in kept.items() if pictured or name != "picture"
    }


@contextmanager
def noting_a_gap(output: str) -> Iterator[None]:
    try:
        yield
    except ModelUnavailableError as error:
        print(error)
        Path(output).write_text(json.dumps({GAP: str(error)}))


def to_redo(jobs: Iterable[tuple[str, str, str, Path]]) -> Iterator[str]:
    """The outputs that lacked a model which can now be had, and those that fetch it again.

    Each job is its model, the output that fetched that, its own output and its cache entry.
    """
    obstacle = cache(obstacle_to)
    for model, fetch, output, entry in jobs:
        fetched = read_json(fetch)
        at_hand = "folder" in fetched and Path(fetched["folder"]).exists()
        if GAP in read_json(output):
            if not obstacle(model):
                yield from (output, fetch)
        elif fetched and not at_hand and not (entry / MANIFEST).exists():
            yield fetch
