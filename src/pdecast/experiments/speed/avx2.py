"""`train_step` as on a processor without AVX-512, in a process that is held to AVX2."""

import logging
import os
import pickle
import subprocess
import sys
from collections.abc import Iterator
from functools import partial

import torch

from pdecast.errors import PdecastError
from pdecast.experiments.speed.icnpde import train_step
from pdecast.experiments.speed.settings import SpeedSettings
from pdecast.experiments.speed.timing import Seconds, TimedCase, Timing, time_case

logger = logging.getLogger(__name__)

# Each library reads its own as it loads. Our kernel is built for the instructions that torch uses.
HELD_TO_AVX2 = {
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "OPENBLAS_CORETYPE": "Haswell",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "GLIBC_TUNABLES": "glibc.cpu.hwcaps=-AVX512F,-AVX512VL,-AVX512BW,-AVX512DQ,-AVX512CD",
}


def train_step_avx2(settings: SpeedSettings, device: torch.device) -> Iterator[TimedCase]:
    if device.type != "cpu" or torch.backends.cpu.get_cpu_capability() != "AVX512":
        logger.info("train_step_avx2 is left out: there is no AVX-512 to do without")
        return
    done = subprocess.run(
        [sys.executable, "-m", __name__],
        input=pickle.dumps((settings, torch.get_num_threads())),
        env=os.environ | HELD_TO_AVX2 | {"PYTHONPATH": os.pathsep.join(sys.path)},
        capture_output=True,
    )
    if done.returncode:
        reason = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise PdecastError(f"train_step_avx2 failed: {reason}")
    size, timings = pickle.loads(done.stdout)
    rows = {each.variant: partial(Seconds, each.seconds, each.peak_mb) for each in timings}
    peak = {"matrix_peak": rows.pop("matrix_peak")}
    # That process has checked the variants, and has taken them through their rounds.
    yield TimedCase("train_step_avx2", size, dict(rows), lambda: None, 1, dict(peak))


def _measure(settings: SpeedSettings, threads: int) -> tuple[str, list[Timing]]:
    if unheld := _libraries_with_avx512():
        raise PdecastError(f"{' and '.join(unheld)} would not be held to AVX2")
    torch.set_num_threads(threads)
    cpu = torch.device("cpu")
    (case,) = train_step(settings, cpu, others=["uncompiled"])
    return case.size, time_case(case, settings.rounds, cpu)


def _libraries_with_avx512() -> list[str]:
    from threadpoolctl import threadpool_info

    kernels = {each.get("architecture") for each in threadpool_info()}
    has_it = {
        "torch": torch.backends.cpu.get_cpu_capability() != "AVX2",
        # It counts bfloat16 as supported with any AVX-512.
        "oneDNN": torch.ops.mkldnn._is_mkldnn_bf16_supported(),
        "OpenBLAS": not kernels <= {"Haswell", None},
    }
    return [name for name, found in has_it.items() if found]


if __name__ == "__main__":
    sys.stdout.buffer.write(pickle.dumps(_measure(*pickle.load(sys.stdin.buffer))))
