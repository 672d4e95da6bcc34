# The published sizes and data. This needs a GPU cluster and fetches about 3 TB.

# A run here costs GPU-days, so an edit to the code does not rerun it: raising this number does.
recipe_version: 1
# As in the paper, leaks included; the report counts them.
split: published

datasets:
  burgers: {source: download, grid: [1024], frames: 200, exclude: ["*Nu4.0*"]}
  shallow_water: {source: download, grid: [128, 128], frames: 100}
  diffusion_reaction: {source: download, grid: [128, 128], frames: 100}
  incompressible_ns: {source: download, grid: [128, 128]}
  compressible_ns: {source: download, grid: [128, 128]}
  shear_flow:
    trajectories: 1120
    per_shard: 2
    frames: 200
    interval: 0.1
    solver_grid: [256, 512]
    grid: [128, 256]
    # The Well itself splits its 40 starts 32/4/4.
    split: by_start
  euler:
    trajectories: 1000
    per_shard: 10
    frames: 200
    interval: 0.015
    solver_grid: [512, 512]
    grid: [128, 128]

models:
  icnpde:
    preset: paper
    operator: {stencil_by_dataset: {compressible_ns: 11}}

# Both train on 300 epochs of 2000 batches.
experiments:
  joint:
    models: [icnpde]
    datasets: [burgers, shallow_water, diffusion_reaction, incompressible_ns, compressible_ns]
    training: {steps: 120000, batch_size: 8, accumulate: 5, validate_every: 400}
  single:
    models: [icnpde]
    datasets: [burgers, diffusion_reaction, incompressible_ns, shear_flow, euler]
    jointly: false
    training: {steps: 600000, batch_size: 32, accumulate: 1, validate_every: 2000}
