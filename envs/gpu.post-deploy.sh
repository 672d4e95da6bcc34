#!/usr/bin/env bash
# Snakemake runs this from the project's folder, once it has made the environment.
python -m pip install --editable ".[baselines,embedding,llm]"

# As in pixi.toml: PyPI's torch would load the system's C++ library, which can be too old for SciPy.
mkdir -p "$CONDA_PREFIX/etc/conda/activate.d"
echo 'export LD_PRELOAD=$CONDA_PREFIX/lib/libstdc++.so.6' >"$CONDA_PREFIX/etc/conda/activate.d/libstdcxx.sh"
