"""Commands on a disk that takes no more. A limit on file sizes stands in for it without root."""

import errno
import os
import resource
import subprocess
import sys
from pathlib import Path

import pytest

from builders import travelling_waves
from pdecast.cli import main
from pdecast.errors import plain_message
from pdecast.storage.atomic import atomic
from pdecast.storage.layout import LOCK, is_held

FULL = OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


@pytest.fixture
def complaint(tmp_path, monkeypatch):
    """Runs a command that can write files of `room` bytes, and returns its last words."""
    monkeypatch.chdir(tmp_path)
    travelling_waves(frames=20).to_netcdf("waves.nc")

    def run(*arguments, room):
        monkeypatch.setattr(sys, "argv", ["pdecast", *arguments])
        limits = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
        try:
            with pytest.raises(SystemExit) as stop:
                main()
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        return stop.value.code

    return run


@pytest.mark.parametrize(
    ("command", "room", "named"),
    [
        ("train waves.nc --out run --minutes 0.01", 2000, "run/.data/data.zarr"),
        ("forecast waves.nc --trajectory 0 --method linear --out a.nc", 0, "a.nc"),
        ("forecast waves.nc --trajectory 0 --method linear --out a.nc", 2000, "a.nc"),
        ("forecast waves.nc --trajectory 0 --method linear --out a.zarr", 100, "a.zarr"),
        ("init new/study", 10_000, "new/study/envs/pdecast-"),
    ],
)
def test_one_line_names_the_file_and_the_cause(complaint, command, room, named):
    (line,) = complaint(*command.split(), room=room).splitlines()
    assert named in line
    assert "File too large" in line


def test_a_failed_init_leaves_nothing_and_can_be_repeated(complaint, pdecast):
    complaint("init", "new/study", room=10_000)
    assert not Path("new").exists()
    assert "Next" in pdecast("init", "new/study")


def test_output_to_a_full_disk_gives_one_line(tmp_path):
    travelling_waves().to_netcdf(tmp_path / "waves.nc")
    with Path("/dev/full").open("w") as full:
        command = "pdecast", "inspect", tmp_path / "waves.nc"
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.stderr == "pdecast: No space left on device; make room and run again\n"


def test_a_lock_is_asked_after_without_writing(tmp_path, monkeypatch):
    def read_only(path, *_, **__):
        raise OSError(errno.EROFS, os.strerror(errno.EROFS), path)

    (tmp_path / LOCK).touch()
    with monkeypatch.context() as patch:
        patch.setattr(os, "open", read_only)
        assert not is_held(tmp_path / LOCK)


def caused_by(cause):
    error = ValueError("I/O operation on closed file")
    error.__context__ = cause
    return error


@pytest.mark.parametrize(
    "error",
    [
        FULL,
        caused_by(FULL),
        ExceptionGroup("tasks", [FULL]),
        RuntimeError("file write failed: errno = 28, error message = 'No space left on device'"),
    ],
)
def test_the_cause_is_found_however_a_library_wraps_it(tmp_path, error):
    with pytest.raises(OSError, match="No space") as caught, atomic(tmp_path / "out"):
        raise error
    assert plain_message(caught.value).startswith(f"{tmp_path / 'out'}: No space left on device")


@pytest.mark.parametrize("bug", [KeyError("u"), RuntimeError("NetCDF: HDF error"), OSError()])
def test_a_bug_is_not_blamed_on_the_disk(tmp_path, bug):
    with pytest.raises(type(bug)) as caught, atomic(tmp_path / "out.nc"):
        raise bug
    assert plain_message(caught.value) is None
