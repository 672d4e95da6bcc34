# More data, longer training and every experiment, in a few hours on 2 cores.
extends: laptop

datasets:
  burgers: {trajectories: 2000, per_shard: 500}
  euler: {trajectories: 300, frames: 101}
  shear_flow: {trajectories: 120, frames: 101, solver_grid: [48, 96], grid: [32, 64]}

models:
  icnpde: {substeps: 2}

training: {steps: 8000, validate_every: 400}

experiments:
  single:
    models: [icnpde]
    datasets: [burgers, euler, shear_flow]
    jointly: false
    # As many samples of each data set as joint training sees.
    training: {accumulate: 1}
