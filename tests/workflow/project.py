"""A user's project in a scratch folder, running pdecast as its wheel installs it."""

import os
import subprocess
import sys
import zipfile
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]


def build_wheel(folder):
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", folder]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    return next(folder.glob("*.whl"))


@dataclass
class Project:
    folder: Path
    package: Path
    """A copy of the package that tests may edit."""

    @classmethod
    def create(cls, scratch, study):
        with zipfile.ZipFile(build_wheel(scratch / "wheel")) as wheel:
            wheel.extractall(scratch / "site")
        project = cls(scratch / "my project", scratch / "site/pdecast")
        subprocess.run(["pdecast", "init", project.folder], env=project.environment, check=True)
        (project.folder / "config.yaml").write_text(f"study: {study}\n")
        return project

    @property
    def environment(self):
        return os.environ | {
            "PYTHONPATH": str(self.package.parent),
            "SNAKEMAKE_PROFILE": str(self.folder / "workflow/profiles/local"),
            "no_proxy": "127.0.0.1",
        }

    def snakemake(self, *arguments, succeeds=True):
        done = subprocess.run(
            ["snakemake", *arguments],
            cwd=self.folder,
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert (done.returncode == 0) == succeeds, done.stdout
        return done.stdout

    def planned_rules(self, *arguments):
        """The rules that a dry run would start."""
        lines = self.snakemake(*arguments, "--dry-run").splitlines()
        return {line.split()[1].rstrip(":") for line in lines if line.startswith("rule ")}
