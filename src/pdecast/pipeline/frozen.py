"""Handing cluster jobs the plan as it stood when the workflow started.

A cluster job starts a Snakemake of its own, which plans again from the files as they are by then.
After an edit it would work under keys that the main process knows nothing of.
"""

import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pdecast.storage.atomic import write_json
from pdecast.storage.fingerprint import digest

VARIABLE = "PDECAST_PLANNED_JOBS"


def freeze(snakemake_jobs: Iterable[Any]) -> None:
    submitted = (job for job in snakemake_jobs if not job.is_local)
    specs = {str(job.output[0]): job.params.job for job in submitted if job.params.get("job")}
    path = Path(".snakemake", "pdecast", f"{digest(specs)}.json").absolute()
    write_json(path, specs)
    os.environ[VARIABLE] = str(path)


def as_planned(spec: dict[str, Any], output: Path) -> dict[str, Any]:
    if VARIABLE not in os.environ:
        return spec
    return json.loads(Path(os.environ[VARIABLE]).read_text()).get(str(output), spec)
