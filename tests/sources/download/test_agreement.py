"""The jobs that fetch a data set's files, in turn as under keep-going, from loopback."""

from functools import partial
from pathlib import Path

import h5py
import pytest

import mirror
from pdecast.errors import PdecastError
from pdecast.sources.download.convert import download
from pdecast.storage.cache import get_or_make

STUDY = """
context: 2
datasets:
  burgers: {source: download, grid: [8], %s}
models: {icnpde: {}}
experiments:
  joint: {models: [icnpde], datasets: [burgers]}
"""
FILES = "a.hdf5", "b.hdf5", "c.hdf5"


def stretch(name):
    def spoil(file):
        file[name][...] = 2 * file[name][...]

    return spoil


def shorten(file):
    for name in ("tensor", "t-coordinate"):
        values = file.pop(name)[...]
        file[name] = values[:, :-1] if name == "tensor" else values[:-1]


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "served").mkdir()
    with mirror.serving(tmp_path / "served") as server:
        yield server


def offer(server, spoil):
    """The second file is the odd one."""
    for number, name in enumerate(FILES, 1):
        mirror.write_burgers(server.folder / name, number / 100)
    with h5py.File(server.folder / FILES[1], "r+") as file:
        spoil(file)
    rows = [f"burgers,{n},{server.url}/{n},{mirror.md5(server.folder / n)}" for n in FILES]
    Path("files.csv").write_text("\n".join(["family,filename,url,md5", *rows]))


@pytest.fixture
def jobs(plan):
    def arguments(recipe=""):
        planned = plan(STUDY % recipe, None, pdebench={"catalogue": "files.csv"})
        names = planned.parts["burgers"]
        return {name: planned.arguments(f"data/downloads/burgers/{name}.json") for name in names}

    return arguments


def fetch(job):
    given = (job[key] for key in ("file", "shape", "trajectories", "others"))
    folder = job["cache"].folder
    download(folder, *given, stand_in=False, raw_dir=job["raw_dir"], own=None, keep=False)
    return {}


def failures(jobs):
    found = {}
    for name, job in jobs.items():
        try:
            get_or_make(job["cache"].folder, partial(fetch, job), Path("links", name))
        except PdecastError as error:
            found[name] = str(error)
    return found


def fetched(server):
    return [name for name, _ in server.requests]


@pytest.mark.parametrize(
    ("spoil", "message", "cure"),
    [
        (stretch("x-coordinate"), "b.hdf5 and a.hdf5 differ in the points of x", "exclude: [b*]"),
        (stretch("t-coordinate"), "b.hdf5 and a.hdf5 differ in their times", "exclude: [a*, c*]"),
        (shorten, "b.hdf5 has 5 frames and a.hdf5 has 6", "frames: 5"),
    ],
)
def test_the_first_file_that_disagrees_stops_the_rest_and_none_is_fetched_twice(
    server, jobs, spoil, message, cure
):
    offer(server, spoil)
    for _ in range(2):
        failed = failures(jobs())
        assert list(failed) == ["b.hdf5", "c.hdf5"]
        assert all(each.startswith(message) for each in failed.values())
        assert f"datasets.burgers.{cure.partition(':')[0]}" in failed["b.hdf5"]
        assert fetched(server) == ["a.hdf5", "b.hdf5"]
    assert not list(Path("results").rglob("*.hdf5"))
    assert failures(jobs(cure)) == {}
    assert len(fetched(server)) == len(set(fetched(server)))


def test_the_other_files_and_the_frames_are_no_reason_to_run_a_download_again(server, jobs):
    offer(server, shorten)
    before, after = jobs()["a.hdf5"], jobs("frames: 5, exclude: [b*]")["a.hdf5"]
    # Snakemake watches the params that are of built-in types.
    watched = [
        name for name, each in before.items() if isinstance(each, str | int | tuple | dict | list)
    ]
    assert "cache" in watched
    assert [repr(before[name]) for name in watched] == [repr(after[name]) for name in watched]
