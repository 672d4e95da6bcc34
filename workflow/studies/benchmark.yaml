# The methods that need no training, on the grids of published benchmarks. See docs/benchmark.md.

split: all_test

datasets:
  # The IC-NPDE paper's seven sets. Methods are developed on other seeds.
  burgers:
    trajectories: 22
    per_shard: 22
    frames: 200
    interval: 0.01
    solver_grid: [1024]
    grid: [1024]
    seed: &seed 2027
  shallow_water: &square
    trajectories: 4
    per_shard: 4
    frames: 100
    interval: 0.01
    solver_grid: [128, 128]
    grid: [128, 128]
    seed: *seed
  diffusion_reaction: {<<: *square, interval: 0.05}
  incompressible_ns:
    {<<: *square, per_shard: 1, frames: 1000, interval: 0.005, solver_grid: [256, 256]}
  compressible_ns:
    <<: *square
    trajectories: 6
    per_shard: 1
    frames: 21
    interval: 0.05
    physics: {viscosities: [1e-8, 0.01, 0.1]}
  shear_flow:
    <<: *square
    per_shard: 1
    frames: 200
    interval: 0.1
    solver_grid: [256, 512]
    grid: [128, 256]
    # One run at each Reynolds number, with Schmidt numbers from the lowest to the highest.
    physics: {stride: 9}
  euler: {<<: *square, per_shard: 1, frames: 200, interval: 0.015, solver_grid: [512, 512]}

# Each rollout is saved as it ends.
evaluation: {batch_size: 1, per_shard: 4}

experiments:
  paper_resolution:
    models: &rivals [auto, dmd, pysindy, terms, icnpde_fit_shipped]
    datasets:
      - burgers
      - shallow_water
      - diffusion_reaction
      - incompressible_ns
      - compressible_ns
      - shear_flow
      - euler
    show: [published, errors, rollouts]
