# The paper's grids and architectures on data that is simulated here: about a day on one 40 GB GPU.
extends: paper

split: by_start

datasets:
  burgers:
    source: simulate
    trajectories: 1100
    per_shard: 110
    frames: 200
    interval: 0.01
    solver_grid: [1024]
    grid: [1024]
  shallow_water: &square
    source: simulate
    trajectories: 200
    per_shard: 25
    frames: 100
    interval: 0.01
    solver_grid: [128, 128]
    grid: [128, 128]
  diffusion_reaction: {<<: *square, interval: 0.05}
  incompressible_ns: {<<: *square, interval: 0.005}
  compressible_ns: {<<: *square, trajectories: 1000, frames: 21, interval: 0.05}
  euler: {trajectories: 200, frames: 100, solver_grid: [256, 256]}
  shear_flow: null
  llm_tasks: null

tuning:
  training: {steps: 125, validate_every: 125}

evaluation: {windows: 2}

experiments:
  joint:
    training: {steps: 3600, validate_every: 200, snapshots: []}
  finetune:
    training: {steps: 1200, validate_every: 100}
  single: null
  substeps: null
  size: null
  optimizer: null
  joint_vs_single: null
  learning_curves: null
  translation: null
  embedding: null
  llm_tasks: null

speed: null
llm: null
