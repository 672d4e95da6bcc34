"""The script of every rule: hands the rule's job to the package."""
# ruff: noqa: F821

from pathlib import Path

from pdecast.pipeline.machine import Machine
from pdecast.pipeline.running import run_job

machine = Machine.of(snakemake.config, snakemake.resources, snakemake.threads)
run_job(snakemake.params.job, Path(snakemake.output[0]), Path(snakemake.log[0]), machine)
