# Every rule and method at a tiny size, for tests. Its numbers mean nothing.
extends: laptop

datasets:
  burgers: {trajectories: 20, per_shard: 10, frames: 50, solver_grid: [128], grid: [64]}
  euler: {trajectories: 4, frames: 48, solver_grid: [32, 32], grid: [16, 16]}
  shear_flow: {trajectories: 3, frames: 48, solver_grid: [16, 32], grid: [12, 24]}

models:
  icnpde:
    operator: {width: 8, groups: 2}
    hypernetwork: {width: 16, blocks: 1, head_width: 16}
    substeps: 2

training: {steps: 12, batch_size: 2, validate_every: 4, validation_windows: 4}
evaluation: {windows: 1}
