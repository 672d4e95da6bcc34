"""Two nodes, played by two launchers on this machine."""

import socket

from pdecast.runner.machine import Machine, run_ranks

SRUN = """#!/bin/bash
while [[ $1 == --* ]]; do shift; done
"$@" & "$@" && wait $!
"""
SCRIPT = """
from types import SimpleNamespace as Given
import torch
from pdecast.runner.job import running
from pdecast.training.ranks import Ranks

def count(folder):
    ranks = Ranks.join(torch.device("cpu"))
    return {"sum": ranks.total([1.0 + ranks.index]), "threads": torch.get_num_threads()}

with running(Given(params={})) as job:
    job.cached_on_ranks(Given(folder=None), "", count)
"""


def test_the_ranks_of_two_nodes_find_each_other(tmp_path, monkeypatch):
    (tmp_path / "srun").write_text(SRUN)
    (tmp_path / "srun").chmod(0o755)
    (tmp_path / "counting.py").write_text(SCRIPT)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.setenv("SLURM_JOB_ID", "4711")
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    monkeypatch.setattr(socket, "gethostname", lambda: "127.0.0.1")
    answer = run_ranks(
        tmp_path / "counting.py", tmp_path, Machine("cpu", ranks=2, nodes=2, threads=1)
    )
    assert answer == {"sum": [3], "threads": 1}
