# Any key can also be given for one run: ./run study --config study=smoke
# docs/studies.md describes them all.

# smoke, laptop, workstation, paper, or the path of a study file of your own.
study: laptop

# Where data sets and trained models are kept, for all studies. On a cluster, use scratch space.
data_dir: results/_store/data
runs_dir: results/_store/runs

# auto takes a GPU when there is one; cpu and cuda insist.
device: auto

# On a cluster or a GPU, training waits for a short check of the set-up.
preflight: true

# The methods that the report shows, beside persistence and linear. All of them by default.
# report_models: [icnpde, avit]

# For `./run snakemake --profile slurm`. What is left blank is the cluster's default.
slurm:
  partition:
  account:
  qos:
  constraint:
  time_limit: 24h
  # For the jobs that use GPUs. Any of the keys above can be given again here.
  gpu:
    partition:
    type:
    count: 1 # for each training job; the paper uses 4 or 8
    per_node:

# A forecaster of your own, to compete with the others. See docs/own-model.md.
# own_models:
#   resnet:
#     forecaster: resnet.py:Resnet
#     settings: {width: 32}

# A metric of your own, beside the others. See docs/architecture.md.
# own_metrics:
#   max_error: max_error.py:max_error

# Your own files as a data set, in any format that `pdecast inspect` reads. See docs/data.md.
# own_datasets:
#   wake:
#     files: ~/simulations/wake-*.nc

# For the studies that download PDEBench.
# pdebench:
#   folder: /data/pdebench   # files that you have already
#   keep_raw: false
