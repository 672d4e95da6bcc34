# The published sizes. This needs a GPU cluster and a few terabytes under data_dir.

# A run here costs GPU-days, so an edit to the code does not rerun it: raising this number does.
recipe_version: 1

datasets:
  burgers:
    trajectories: 110000
    per_shard: 1100
    frames: 200
    interval: 0.01
    solver_grid: [1024]
    grid: [1024]
  euler:
    trajectories: 1000
    per_shard: 10
    frames: 200
    interval: 0.015
    solver_grid: [512, 512]
    grid: [128, 128]
  shear_flow:
    trajectories: 1120
    per_shard: 1
    frames: 200
    interval: 0.1
    solver_grid: [256, 512]
    grid: [128, 256]

models:
  icnpde: {preset: paper}

experiments:
  single:
    models: [icnpde]
    datasets: [burgers, euler, shear_flow]
    jointly: false
    # 300 epochs of 2000 batches.
    training: {steps: 600000, batch_size: 32, accumulate: 1, validate_every: 2000}
