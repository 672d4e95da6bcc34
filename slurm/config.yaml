# The profile behind `snakemake --profile slurm`. What differs from cluster to cluster, such as the
# partition and the GPUs, goes under `slurm` in config.yaml. See docs/cluster.md.
executor: slurm
jobs: 100
local-cores: 4
latency-wait: 60

# Attempts that save new work are not counted.
retries: 2
keep-going: true
rerun-incomplete: true
show-failed-logs: true

# sacct would wait for ever on a cluster that keeps no accounts.
slurm-status-command: squeue
slurm-requeue: true
# Paths with spaces do not survive sbatch's --wrap.
slurm-pass-command-as-script: true
group-components:
  baselines: 4
  simulations: 4
# SLURM kills all of a stopped job once its shell is gone. This leaves time to save a checkpoint.
precommand: "trap 'sleep 20' TERM"
