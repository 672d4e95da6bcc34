#!/usr/bin/env bash
# Snakemake runs this from the project's folder, once it has made the environment.
# A folder from `pdecast init` has the package as a wheel, and a checkout has its source.
package=$(compgen -G "envs/pdecast-*.whl") || package="--editable=."
python -m pip install "${package}[baselines,embedding,llm]"

# As in pixi.toml: PyPI's torch would load the system's C++ library, which can be too old for SciPy.
mkdir -p "$CONDA_PREFIX/etc/conda/activate.d"
echo 'export LD_PRELOAD=$CONDA_PREFIX/lib/libstdc++.so.6' >"$CONDA_PREFIX/etc/conda/activate.d/libstdcxx.sh"
