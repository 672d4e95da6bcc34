"""Each load is a process of its own, since a damaged library kills the one that loads it."""

import os
import subprocess
import sys

import pytest

from pdecast.forecasters.compilation import find_compiler

pytestmark = pytest.mark.skipif(not find_compiler(), reason="there is no C++ compiler")

# Importing torch would take most of the time, and only the processor's name is asked of it.
LOAD = """
import pathlib, sys, unittest.mock
sys.modules["torch"] = unittest.mock.Mock()
from pdecast.forecasters.compilation import load_library
print(load_library(pathlib.Path(sys.argv[1]), []).answer())
"""


def load_at_once(folder, processes):
    (folder / "kernel.cpp").write_text('extern "C" int answer() { return 42; }')
    command = sys.executable, "-c", LOAD, folder / "kernel.cpp"
    environment = os.environ | {"XDG_CACHE_HOME": str(folder)}
    started = [
        subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)
        for _ in range(processes)
    ]
    return [each.communicate()[0].strip() for each in started]


@pytest.mark.parametrize(
    "damage",
    [
        pytest.param(lambda content: b"", id="empty"),
        pytest.param(lambda content: content[:2000], id="truncated"),
        pytest.param(lambda content: content[:4096].ljust(len(content), b"\0"), id="zeroed"),
    ],
)
def test_a_damaged_library_is_built_again_in_the_cache(tmp_path, damage):
    load_at_once(tmp_path, 1)
    (library,) = tmp_path.glob("pdecast/*.so")
    whole = library.read_bytes()
    library.write_bytes(damage(whole))
    assert load_at_once(tmp_path, 1) == ["42"]
    assert library.read_bytes() == whole


def test_processes_that_start_together_build_once(tmp_path, monkeypatch):
    counting = tmp_path / "counting"
    counting.write_text(f'#!/bin/sh\necho >>"$0.log"\nsleep 0.5\nexec {find_compiler()[0]} "$@"')
    counting.chmod(0o755)
    monkeypatch.setenv("CXX", str(counting))
    assert load_at_once(tmp_path, 3) == ["42"] * 3
    assert (tmp_path / "counting.log").read_text() == "\n"
