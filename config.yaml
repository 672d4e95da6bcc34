# Any key can also be given for one run: ./run study --config study=smoke
# docs/studies.md describes them all.

# smoke, laptop, workstation, paper, or the path of a study file of your own.
study: laptop

# Where data sets and trained models are kept, for all studies. On a cluster, use scratch space.
data_dir: results/_store/data
runs_dir: results/_store/runs

# auto takes a GPU when there is one; cpu and cuda insist.
device: auto

# Your own files as a data set, in any format that `pdecast inspect` reads. See docs/data.md.
# own_datasets:
#   wake:
#     files: ~/simulations/wake-*.nc

# For the studies that download PDEBench.
# pdebench:
#   folder: /data/pdebench   # files that you have already
#   keep_raw: false
