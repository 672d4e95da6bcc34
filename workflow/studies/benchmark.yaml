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
    # The files share their starts, and an interval takes several.
    at_hand: {trajectories: 4, exclude: ["*Nu4.0*"]}
  shallow_water: &square
    trajectories: 4
    per_shard: 4
    frames: 100
    interval: 0.01
    solver_grid: [128, 128]
    grid: [128, 128]
    seed: *seed
    at_hand: {trajectories: 4, most_files: 1}
  diffusion_reaction: {<<: *square, trajectories: 8, interval: 0.05}
  incompressible_ns:
    {<<: *square, per_shard: 1, frames: 1000, interval: 0.005, solver_grid: [256, 256]}
  compressible_ns:
    <<: *square
    trajectories: 6
    per_shard: 6
    frames: 21
    interval: 0.05
    physics: {viscosities: [1e-8, 0.01, 0.1]}
    at_hand: {trajectories: 2}
  shear_flow: &costly
    trajectories: 4
    per_shard: 1
    frames: 200
    interval: 0.1
    solver_grid: [256, 512]
    grid: [128, 256]
    seed: *seed
    # One run at each Reynolds number. Thinner layers and sharper tracers outrun this grid, and
    # thicker layers hardly roll up.
    physics: {schmidt: [10, 2, 0.5, 0.1], in_pairs: true, widths: [1]}
  euler: {<<: *costly, interval: 0.015, solver_grid: [512, 512], grid: [128, 128], physics: {}}

  # APEBench's test sets. Methods are developed on other seeds.
  ape_1d_dispersion: &line {source: apebench, trajectories: 30}
  ape_1d_kdv: *line
  ape_1d_ks: *line
  ape_1d_burgers: *line
  ape_2d_anisotropic: &box {source: apebench, trajectories: 3}
  ape_2d_kolmogorov: *box
  ape_2d_gray_scott: *box
  ape_2d_burgers: *box
  ape_2d_ks: *box
  ape_2d_ks_coarse: *box
  ape_3d_advection: *box
  ape_3d_gray_scott: *box
  ape_3d_swift_hohenberg: *box
  ape_3d_burgers: *box
  ape_3d_ks: *box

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
  apebench:
    models: *rivals
    datasets:
      - ape_1d_dispersion
      - ape_1d_kdv
      - ape_1d_ks
      - ape_1d_burgers
      - ape_2d_anisotropic
      - ape_2d_kolmogorov
      - ape_2d_gray_scott
      - ape_2d_burgers
      - ape_2d_ks
      - ape_2d_ks_coarse
      - ape_3d_advection
      - ape_3d_gray_scott
      - ape_3d_swift_hohenberg
      - ape_3d_burgers
      - ape_3d_ks
    evaluation: {horizons: [1, 4, 16, 32, 100], windows: 1, per_shard: 30, gmean: true}
    show: [published, errors, rollouts]
