"""What torchrun starts: one rank of a job. Its argument is the folder that holds the order."""

import json
import logging
import os
import sys
from pathlib import Path

from torch import distributed

from pdecast.pipeline.jobs import Job
from pdecast.pipeline.machine import Machine
from pdecast.pipeline.running import Workplace, act, reporting_to
from pdecast.pipeline.torchrun import ANSWER, ORDER
from pdecast.storage.atomic import write_json


def main(scratch: Path) -> None:
    order, first = json.loads((scratch / ORDER).read_text()), os.environ["RANK"] == "0"
    job, machine = Job.of(order["job"]), Machine(**order["machine"])
    with reporting_to(sys.stderr), Path(os.devnull).open("w") as no_screen:
        if not first:
            logging.getLogger("pdecast").setLevel(logging.ERROR)
        summary = act(job, Workplace(Path(str(job.folder)), no_screen, machine))
    if first:
        write_json(scratch / ANSWER, summary)
    distributed.destroy_process_group()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
