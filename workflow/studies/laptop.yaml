# The first run: small grids and a small model, in under 30 minutes on 2 cores.

datasets:
  burgers:
    trajectories: 400
    per_shard: 200
    frames: 101
    interval: 0.01
    solver_grid: [512]
    grid: [128]
    physics: {viscosities: [0.004, 0.01, 0.02, 0.04, 0.1]}
  euler:
    trajectories: 100
    per_shard: 50
    frames: 64
    interval: 0.015
    solver_grid: [64, 64]
    grid: [32, 32]
  shear_flow:
    trajectories: 40
    per_shard: 10
    frames: 64
    interval: 0.1
    solver_grid: [40, 80]
    grid: [24, 48]
    # Thicker layers and more viscous fluids than the Well's, so that this grid resolves them.
    physics:
      reynolds: [500, 1000, 2000]
      schmidt: [0.2, 0.5, 1]
      widths: [1, 1.5, 2, 3, 4]

models:
  icnpde:
    operator: {width: 32, groups: 4}
    hypernetwork: {width: 64, blocks: 2, heads: 2, head_width: 64, drop_path: 0}
    substeps: 1

training:
  steps: 3000
  batch_size: 4
  accumulate: 3
  learning_rate: 3e-3
  validate_every: 150
  validation_windows: 48

experiments:
  joint:
    models: [icnpde]
    datasets: [burgers, euler, shear_flow]
