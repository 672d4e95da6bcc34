#!/usr/bin/env bash
# Snakemake runs this from the project's folder, once it has made the environment.
# A folder from `pdecast init` has the package as a wheel, and a checkout has its source.
package=$(compgen -G "envs/pdecast-*.whl") || package="--editable=."
python -m pip install "${package}[baselines,embedding,llm]"
