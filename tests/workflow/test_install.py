"""pip, from a wheel and from a git URL, into an environment that has nothing of the checkout."""

import os
import shutil
import subprocess
import sysconfig
import tomllib
import venv
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

from project import ROOT, build_wheel

CLEAN = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
OURS = Path(sysconfig.get_path("purelib"))


def run(*command, cwd, succeeds=True):
    done = subprocess.run(command, cwd=cwd, env=CLEAN, capture_output=True, text=True)
    assert (done.returncode == 0) == succeeds, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.fixture(scope="module")
def scripts(tmp_path_factory):
    """It borrows our torch alone, since PyPI's comes with gigabytes of CUDA."""
    folder = tmp_path_factory.mktemp("venv")
    venv.create(folder, with_pip=True, symlinks=True)
    for each in OURS.glob("torch*"):
        if each.name.partition("-")[0] in ("torch", "torchgen"):
            (next(folder.glob("lib/*/site-packages")) / each.name).symlink_to(each)
    return folder / "bin"


def git_url(folder):
    """Of the files as they are now, committed or not."""
    listed = run("git", "ls-files", "-z", "-co", "--exclude-standard", cwd=ROOT).split("\0")
    for name in (name for name in listed if (ROOT / name).is_file()):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / name)
    author = "-c", "user.name=test", "-c", "user.email=test@example.invalid"
    for command in (["init"], ["add", "."], [*author, "commit", "--message=test"]):
        run("git", *command, cwd=folder)
    return f"git+{folder.as_uri()}"


def wheel_of_a_project(scripts, folder):
    run(scripts / "pip", "install", build_wheel(folder), cwd=folder.parent)
    run(scripts / "pdecast", "init", folder / "study", cwd=folder.parent)
    manifest = tomllib.loads((folder / "study/pixi.toml").read_text())
    assert list(manifest["tasks"]) == ["study"]
    assert os.access(folder / "study/run", os.X_OK)
    return folder / "study" / manifest["pypi-dependencies"]["pdecast"]["path"]


@pytest.mark.parametrize("origin", ["wheel", "git", "init"])
def test_it_installs_and_forecasts_a_file(scripts, tmp_path, origin):
    source = {
        "wheel": build_wheel,
        "git": git_url,
        "init": lambda folder: wheel_of_a_project(scripts, folder),
    }[origin](tmp_path / "source")
    run(scripts / "pip", "uninstall", "--yes", "pdecast", cwd=tmp_path)
    run(scripts / "pip", "install", source, cwd=tmp_path)
    shutil.rmtree(tmp_path / "source")

    axes = {"time": 0.1 * np.arange(20), "x": np.arange(32) * np.pi / 16}
    wave = np.sin(axes["x"] - axes["time"][:, None])
    xr.Dataset({"u": (list(axes), wave)}, axes)[{"time": slice(16)}].to_netcdf(tmp_path / "u.nc")
    for method in ("auto", "icnpde_fit"):
        run(scripts / "pdecast", "forecast", "u.nc", "--steps=4", "--method", method, cwd=tmp_path)
        forecast = xr.load_dataset(tmp_path / "u_forecast.nc")["u"]
        np.testing.assert_allclose(forecast, wave[16:], atol=1e-6)
    command = scripts / "pdecast", "forecast", "u.nc", "--method=llm"
    assert "pip install 'pdecast[llm]'" in run(*command, cwd=tmp_path, succeeds=False)
