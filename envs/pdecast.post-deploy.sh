#!/usr/bin/env bash
# Snakemake runs this from the project's folder, once it has made the environment.
python -m pip install --editable ".[baselines,embedding,llm]"
