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
  compressible_ns: {<<: *tiny, trajectories: 6}
  shear_flow: {trajectories: 3, frames: 48, solver_grid: [16, 32], grid: [12, 24]}
  euler: {<<: *tiny, trajectories: 4, per_shard: 2}
  waves: null

models:
  icnpde:
    operator: {width: 8, groups: 2}
    hypernetwork: {width: 16, blocks: 1, head_width: 16}
    substeps: 2
  icnpde_fixed: {operator: {width: 8, groups: 2}}
  avit: {width: 8, blocks: 1}
  unet: {width: 4, levels: 2}
  fno: {width: 4, blocks: 1, modes: 4}
  diffusion: {width: 4, levels: 1, noise_steps: 11}

training: {steps: 6, batch_size: 2, validate_every: 2, validation_windows: 2}
# One rate leaves nothing to search.
tuning: {rates: [3e-3]}
evaluation: {windows: 1}
embedding: {contexts: 8}

experiments:
  joint:
    models: [icnpde, avit, terms, auto]
    datasets:
      [burgers, shallow_water, diffusion_reaction, incompressible_ns, compressible_ns, shear_flow]
    training: {snapshots: [0]}
  finetune:
    models: [icnpde, avit, unet, fno, diffusion, terms, auto]
  single:
    models: [icnpde, avit]
    datasets: [shear_flow, euler]
    jointly: false
    training: &alone {accumulate: 1}
  substeps: &sweep
    models: [icnpde]
    datasets: [euler]
    jointly: false
    training: *alone
    evaluation: {split: validation}
    vary: {substeps: [0, 2, 6]}
    show: [errors, curves]
  size:
    <<: *sweep
    vary:
      - hypernetwork: [{blocks: 1, heads: 2, width: 16}, {blocks: 2, heads: 2, width: 16}]
      - operator: [{width: 8}, {width: 16}]
  optimizer:
    <<: *sweep
    vary: {optimizer: [adan, adamw]}
  joint_vs_single:
    models: [icnpde, avit]
    datasets: [shear_flow]
    vary: {trained_in: [joint, single]}
    show: [errors]
  learning_curves: {models: [icnpde, avit], datasets: [euler], trained_in: single, show: [curves]}
  translation:
    models: [icnpde, avit]
    datasets: [shear_flow]
    trained_in: single
    evaluation: {horizons: [1]}
    vary: {shift: [0, 3]}
    show: [errors]
  fitted:
    models: [icnpde_fit]
    datasets: [burgers, shallow_water]
    training: *alone
  control: {models: [icnpde_fixed], datasets: [burgers], training: *alone, show: [errors]}
  unseen: {models: [icnpde_fit], datasets: [euler], trained_in: fitted}
  embedding: {models: [icnpde], datasets: [compressible_ns], trained_in: joint, show: [embedding]}

speed: {preset: smoke}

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
