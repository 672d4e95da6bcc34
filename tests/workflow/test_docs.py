"""Every command in the README and the manual. Studies and benchmarks are only planned."""

import os
import re
import shlex
import subprocess

import numpy as np
import pytest
import xarray as xr

from language_models import save_tiny_model
from pdecast.sources.simulate.base import record
from project import ROOT, Project

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), ROOT / "results/reference/README.md"]
# The first is in test_install.py and the second in test_smoke.py. The third runs this test.
ELSEWHERE = re.compile(r"pip install|\./run study --report|\./run test")


def blocks(language):
    texts = (page.read_text("utf-8") for page in PAGES)
    pattern = rf"^ *```{language}\n(.*?)```"
    return [block for text in texts for block in re.findall(pattern, text, re.M | re.S)]


def commands():
    lines = "".join(blocks("sh")).replace("\\\n", "").splitlines()
    lines += re.findall(r"run with (.*)", "".join(blocks("yaml")))
    plain = (" ".join(line.partition(" # ")[0].split()) for line in lines)
    return [each for each in dict.fromkeys(plain) if each and not ELSEWHERE.match(each)]


def shortened(command):
    if re.match(r"\./run (study|snakemake)", command):
        return command + " --dry-run" * ("--dry-run" not in command)
    if "python -m" in command:
        return f"{command} --help"
    command = re.sub(r"--minutes \d+", "--minutes 0.05", command)
    return command.replace("--method llm", "--method llm --model tiny")


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """With the files that the commands speak of, and a `run` that needs no second environment."""
    project = Project.create(tmp_path_factory.mktemp("docs"), "laptop")
    folder = project.folder
    (folder / "run").write_text(
        '#!/bin/sh\n[ "$1" = study ] && shift && set -- snakemake "$@"\n"$@"'
    )
    (folder / "runs").mkdir()
    axes = {"time": 0.1 * np.arange(64), "x": np.arange(8) * np.pi / 4}
    for phase, name in enumerate(["run", "new", "runs/a", "runs/b", "runs/c"]):
        wave = np.sin(axes["x"] - axes["time"][:, None] + phase)
        xr.Dataset({"u": (list(axes), wave)}, axes).to_netcdf(folder / f"{name}.nc")
    save_tiny_model(folder / "tiny")
    for block in blocks("yaml"):
        if named := re.match(r"# (\w+\.yaml); run with", block):
            (folder / named[1]).write_text(block)
    for study in ("laptop", "paper"):
        project.snakemake(f"results/{study}/study.json", "--config", f"study={study}")
    return project


def run(project, command):
    done = subprocess.run(
        ["bash", "-c", command],
        cwd=project.folder,
        env=project.environment | {"SLURM_CONF": os.devnull},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("command", commands())
def test_a_command_works(project, command):
    run(project, shortened(command))


def test_the_python_example_works(project):
    (example,) = (block for block in blocks("python") if block.startswith("import pdecast"))
    run(project, shlex.join(["python", "-c", example]))


def test_the_example_of_an_equation_gives_a_travelling_wave():
    (example,) = (block for block in blocks("python") if block.startswith("# advection.py"))
    names = {}
    exec(example, names)
    family = names["Advection"](speed=2)
    grid = family.grid((8,), 1 / 16)
    first, second = record(family.run(0, 0, grid), 2, grid)["u"].values[0]
    np.testing.assert_allclose(second, np.roll(first, 1), atol=1e-6)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    prose = re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.S)
    for target, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        path = page.parent / target if target else page
        assert path.exists()
        if heading:
            titles = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.M)
            assert heading in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]
