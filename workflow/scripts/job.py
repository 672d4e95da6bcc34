"""The script of every rule: hands the rule's job to the package."""

from pathlib import Path

from pdecast.pipeline.jobs import run_job

run_job(snakemake.params.job, Path(snakemake.output[0]), Path(snakemake.log[0]))  # noqa: F821
