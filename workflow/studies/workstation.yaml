# More data, longer training and every experiment, in a few hours on 2 cores.
extends: laptop

datasets:
  burgers: {trajectories: 2000, per_shard: 500}
  shallow_water: {trajectories: 200, per_shard: 100, solver_grid: [128, 128]}
  diffusion_reaction: {trajectories: 200, per_shard: 100, frames: 101}
  incompressible_ns: {trajectories: 200, per_shard: 100, frames: 101}
  compressible_ns: {trajectories: 400, per_shard: 100}
  shear_flow: {trajectories: 120, frames: 101, solver_grid: [48, 96], grid: [32, 64]}
  euler: {trajectories: 300, per_shard: 100, frames: 101}

models:
  icnpde: {substeps: 2}

training: {steps: 3000, validate_every: 150}

experiments:
  single:
    datasets: [burgers, diffusion_reaction, incompressible_ns, shear_flow, euler]
