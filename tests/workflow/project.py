"""A user's project in a scratch folder, running pdecast as its wheel installs it."""

import os
import subprocess
import sys
import zipfile
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
# An included file's default target does not carry over.
SNAKEFILE = """
include: "{package}/Snakefile"

workflow.default_target = "report"
"""


def unpack_wheel(folder):
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", folder]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        wheel.extractall(folder / "site")
    return folder / "site/pdecast"


@dataclass
class Project:
    folder: Path
    package: Path
    """A copy of the package that tests may edit."""

    @classmethod
    def create(cls, scratch, study):
        project = cls(scratch / "my project", unpack_wheel(scratch / "wheel"))
        project.folder.mkdir()
        (project.folder / "config.yaml").write_text(f"study: {study}\n")
        (project.folder / "Snakefile").write_text(SNAKEFILE.format(package=project.package))
        return project

    def snakemake(self, *arguments, succeeds=True):
        done = subprocess.run(
            ["snakemake", *arguments, "--profile", self.package / "workflow/profiles/local"],
            cwd=self.folder,
            env=os.environ | {"PYTHONPATH": str(self.package.parent), "no_proxy": "127.0.0.1"},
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
