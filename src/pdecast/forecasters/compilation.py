"""What this machine can run fast: C++ that is compiled once for it, and native bfloat16."""

import ctypes
import hashlib
import logging
import os
import platform
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

import torch
from filelock import FileLock

from pdecast.storage.atomic import atomic

logger = logging.getLogger(__name__)

FLAGS = ("-std=c++17", "-O2", "-ffp-contract=fast", "-fopenmp", "-fPIC", "-shared")
# Not -march=native: a cluster's nodes share a cache, and the flags must tell their builds apart.
INSTRUCTIONS = {
    "AVX512": ("-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl", "-mfma"),
    "AVX2": ("-mavx2", "-mfma"),
}
# A library ends with this digest of the rest of it, which the loader ignores.
SEAL = "sha256"


def find_compiler() -> list[str] | None:
    """The command in `CXX`, or else `c++`, if it is installed."""
    command = shlex.split(os.environ.get("CXX", "")) or ["c++"]
    return command if shutil.which(command[0]) else None


def load_library(source: Path, flags: Sequence[str]) -> ctypes.CDLL | None:
    """None if it cannot be built. The headers of `source` are the `.h` files beside it."""
    if not (compiler := find_compiler()):
        logger.info("there is no C++ compiler, so torch's slower operations are used")
        return None
    instructions = INSTRUCTIONS.get(torch.backends.cpu.get_cpu_capability(), ())
    command = [*compiler, *FLAGS, *instructions, *flags]
    texts = [path.read_text("utf-8") for path in (source, *sorted(source.parent.glob("*.h")))]
    system = shutil.which(compiler[0]), platform.machine(), platform.libc_ver()
    key = hashlib.sha256(repr((command, texts, system, SEAL)).encode()).hexdigest()[:16]
    name = f"{source.stem}-{key}.so"
    try:
        try:
            return _built(command, source, _cache() / name)
        except (OSError, RuntimeError):
            # Compute nodes often have no home folder, or cannot write to it.
            with tempfile.TemporaryDirectory() as scratch:
                return _built(command, source, Path(scratch, name))
    except (OSError, subprocess.CalledProcessError) as error:
        reason = (getattr(error, "stderr", "") or str(error)).strip()[-300:]
        logger.warning("cannot build %s, so torch's slower operations are used: %s", name, reason)
        return None


def _built(command: Sequence[str], source: Path, library: Path) -> ctypes.CDLL:
    if not _is_whole(library):
        # A whole library is never replaced: on a shared disk that kills those who have loaded it.
        with FileLock(library.with_suffix(".lock")):
            if not _is_whole(library):
                _build(command, source, library)
    return ctypes.CDLL(str(library))


def _build(command: Sequence[str], source: Path, library: Path) -> None:
    with atomic(library) as draft:
        subprocess.run([*command, source, "-o", draft], check=True, capture_output=True, text=True)
        content = draft.read_bytes()
        draft.write_bytes(content + hashlib.new(SEAL, content).digest())


def _is_whole(library: Path) -> bool:
    """Loading one that is not can kill the process."""
    content = library.read_bytes() if library.is_file() else b""
    size = hashlib.new(SEAL).digest_size
    return hashlib.new(SEAL, content[:-size]).digest() == content[-size:]


def _cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "pdecast")


def has_native_bfloat16(device: torch.device) -> bool:
    """Where it is emulated, its matrix products are tens of times slower than float32's."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
