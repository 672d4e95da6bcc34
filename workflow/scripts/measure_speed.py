import os
from pathlib import Path

import torch

from pdecast.experiments.speed.table import measure
from pdecast.forecasters.icnpde.fused import load_kernel
from pdecast.runner.job import running
from pdecast.runner.provenance import provenance
from pdecast.storage.atomic import write_json
from pdecast.training.device import describe, pick_device
from pdecast.validation import plain

# Any language model has been fetched already, and this node may have no network.
os.environ["HF_HUB_OFFLINE"] = "1"
# The job takes every core to have the machine to itself, and not to use them.
torch.set_num_threads(1)

with running(snakemake) as job:
    speed, device = snakemake.params.speed, pick_device(job.machine.device)
    measure(speed, device).to_csv(snakemake.output.table, index=False, float_format="%.4g")
    kernel = speed.compile and device.type == "cpu" and bool(load_kernel(torch.float32, False))
    origin = {"settings": plain(speed), "device": describe(device), "cpu_kernel": kernel}
    write_json(Path(snakemake.output.origin), origin | provenance())
