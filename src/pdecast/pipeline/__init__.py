"""From a config to jobs: what the Snakemake rules call."""
