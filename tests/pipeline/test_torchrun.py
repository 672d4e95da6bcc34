"""Two nodes, played by two launchers on this machine."""

import socket

from pdecast.pipeline.jobs import Job
from pdecast.pipeline.machine import Machine
from pdecast.pipeline.torchrun import run_ranks

SRUN = """#!/bin/bash
while [[ $1 == --* ]]; do shift; done
"$@" & "$@" && wait $!
"""
ACTION = """
import torch
from pdecast.training.ranks import Ranks

def count(work):
    ranks = Ranks.join(torch.device("cpu"))
    return {"sum": ranks.total([1.0 + ranks.index]), "threads": torch.get_num_threads()}
"""


def test_the_ranks_of_two_nodes_find_each_other(tmp_path, monkeypatch):
    (tmp_path / "srun").write_text(SRUN)
    (tmp_path / "srun").chmod(0o755)
    (tmp_path / "counting.py").write_text(ACTION)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.setenv("SLURM_JOB_ID", "4711")
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    monkeypatch.setattr(socket, "gethostname", lambda: "127.0.0.1")
    job = Job.create("counting:count", {}, [], 1).kept(tmp_path / "run")
    (tmp_path / job.folder).mkdir()
    answer = run_ranks(job, Machine("cpu", ranks=2, nodes=2, threads=1))
    assert answer == {"sum": [3], "threads": 1}
