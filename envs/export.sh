#!/usr/bin/env bash
# Writes the environments for `--sdm conda` from pixi.toml, or with --check compares them with it.
set -euo pipefail
cd "$(dirname "$0")"

# conda would look for "." beside its copy of the file, so a script installs pdecast afterwards.
exported() {
    "$PIXI_EXE" workspace export conda-environment --environment "$1" --name "$2" |
        sed -e '/nodefaults/d' -e '/- -e \./d' -e '/^variables:/,$d'
}

for pair in default:pdecast gpu:gpu cuda12:cuda12 apebench:apebench; do
    name=${pair#*:}
    if [ "${1:-}" = --check ]; then
        exported "${pair%:*}" "$name" | diff "$name.yaml" -
    else
        exported "${pair%:*}" "$name" >"$name.yaml"
    fi
done
