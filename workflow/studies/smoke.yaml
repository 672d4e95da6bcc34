# Every rule and method at a tiny size, for tests. Its numbers mean nothing.
extends: laptop

datasets:
  burgers:
    source: download
    stand_in: true
    files: ["*Nu0.01.*", "*Nu0.1.*"]
    trajectories: 10
    frames: 48
    grid: [64]
  shallow_water: &tiny {trajectories: 3, frames: 48, solver_grid: [32, 32], grid: [16, 16]}
  diffusion_reaction: *tiny
  incompressible_ns: *tiny
  compressible_ns: *tiny
  shear_flow: {trajectories: 3, frames: 48, solver_grid: [16, 32], grid: [12, 24]}
  euler: {<<: *tiny, trajectories: 4, per_shard: 2}

models:
  icnpde:
    operator: {width: 8, groups: 2}
    hypernetwork: {width: 16, blocks: 1, head_width: 16}
    substeps: 2

training: {steps: 6, batch_size: 2, validate_every: 2, validation_windows: 2}
evaluation: {windows: 1}

llm:
  models: [distilbert/distilgpt2]
  methods: []
  sweeps:
    nt_sweep: {starts: 2, values: [2, 4, 10]}
    rollout:
      protocol: authors
      equations: [heat_neumann_01]
      methods: [terms]
      shown: 4
      steps: 2
      repeats: 2
