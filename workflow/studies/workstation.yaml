# More data, longer training and every experiment: the study behind results/reference.
extends: laptop

datasets:
  burgers: {trajectories: 1000, per_shard: 500}
  shallow_water: {trajectories: 200, per_shard: 100, solver_grid: [128, 128]}
  diffusion_reaction: {trajectories: 200, per_shard: 100, frames: 101}
  incompressible_ns: {trajectories: 200, per_shard: 100, frames: 101}
  compressible_ns: {trajectories: 200, per_shard: 100}
  shear_flow: {trajectories: 125, frames: 72, solver_grid: [48, 96], grid: [32, 64]}
  euler: {trajectories: 300, per_shard: 100, frames: 101}
  waves: {trajectories: 1000, per_shard: 1000}
  llm_tasks:
    {trajectories: 2000, per_shard: 2000, frames: 48, interval: 0.02, solver_grid: [14], grid: [14]}

training: {steps: 1000, validate_every: 100}

experiments:
  joint:
    models: [icnpde, avit, icnpde_published, avit_published, icnpde_fixed, terms]
    training: {snapshots: [0, 0.03, 0.1, 0.3]}
  single:
    models: &published [icnpde_published, avit_published]
    datasets: [burgers, diffusion_reaction, incompressible_ns, shear_flow, euler]
    jointly: false
    vary: {emit: [each_step, once]}
    # As many samples of its data set as joint training sees of each.
    training: &short {steps: 500, batch_size: 8, accumulate: 1, validate_every: 50}
  finetune:
    models: [icnpde, avit, icnpde_published, avit_published, unet, fno, diffusion]
    training: *short
  substeps: &sweep
    models: [icnpde_published]
    datasets: [euler]
    jointly: false
    training: *short
    evaluation: {split: validation}
    vary: {substeps: [0, 2, 6, 14]}
    show: [errors, curves]
  size:
    <<: *sweep
    vary:
      - hypernetwork:
          - {blocks: 1, heads: 1, width: 32}
          - {blocks: 2, heads: 2, width: 64}
          - {blocks: 4, heads: 4, width: 128}
      - operator: [{width: 16}, {width: 32}, {width: 64}]
  optimizer:
    <<: *sweep
    vary: {optimizer: [adan, adamw]}
  joint_vs_single:
    models: *published
    datasets: [burgers, diffusion_reaction, incompressible_ns, shear_flow]
    vary: {trained_in: [joint, single]}
    show: [errors]
  learning_curves:
    models: *published
    datasets: [diffusion_reaction, euler]
    trained_in: single
    show: [curves]
  translation:
    models: *published
    datasets: [shear_flow]
    trained_in: single
    evaluation: {horizons: [1]}
    vary: {shift: [0, 1, 2, 4, 6, 10, 16]}
    show: [errors]
  embedding:
    models: [icnpde, icnpde_published]
    datasets: [compressible_ns]
    trained_in: joint
    show: [embedding]
  llm_tasks:
    models: [icnpde]
    datasets: [llm_tasks]
    training: {steps: 1500, batch_size: 32, accumulate: 1, validate_every: 125}

  # Ours: see docs/icnpde-fit.md.
  fitted:
    models: [icnpde_fit, icnpde, avit, terms]
    datasets:
      [burgers, shallow_water, diffusion_reaction, incompressible_ns, compressible_ns, shear_flow, euler]
    training: {validation_windows: 8}
    # These steps give each rival at least the time that icnpde_fit takes on one core.
    training_by_model:
      icnpde_fit: &fit {steps: 840, batch_size: 2, accumulate: 1, learning_rate: 1e-2, validate_every: 210}
      icnpde: {steps: 425, validate_every: 85}
      avit: {steps: 600, validate_every: 120}
    vary: {tries_terms: [true, false]}
  ablation:
    models: [icnpde_fit]
    datasets: [burgers, diffusion_reaction, incompressible_ns, compressible_ns]
    training: {<<: *fit, steps: 280, validate_every: 140, validation_windows: 8}
    evaluation: {split: validation, horizons: [1, 4, 16]}
    vary:
      - {tries_terms: [false], gates: [2, 0]}
      - {tries_terms: [false], unroll: [1]}
      - {tries_terms: [false], conserves: [false]}
    show: [errors]
  unseen:
    models: [icnpde_fit]
    datasets: [shallow_water, shear_flow, euler]
    trained_in: ablation
    vary: {tries_terms: [false]}
    show: [errors, rollouts]

llm:
  models: [HuggingFaceTB/SmolLM2-360M, HuggingFaceTB/SmolLM2-135M, HuggingFaceTB/SmolLM2-135M-Instruct]
  methods: []
  sweeps:
    nt_sweep: {models: &small [SmolLM2-360M], methods: [terms, icnpde], values: [2, 4, 6, 10, 20, 40], starts: 5}
    rollout: {models: *small, methods: [terms, icnpde], starts: 4, first_start: 0}
    fixed_step: {models: *small, methods: [terms], values: [2, 4, 10, 20], starts: 3}

    # Without its distributions, a value costs a fraction of the time.
    nx_sweep: &quick
      {models: *small, decoder: greedy, distributions: false, methods: [terms], starts: 4, values: [4, 20, 30]}
    others_nt:
      <<: *quick
      preset: nt_sweep
      equations: [fisher_kpp, heat, heat_neumann, wave]
      values: [2, 4, 10, 20]
    parameters:
      <<: *quick
      preset: nt_sweep
      methods: []
      equations: [heat_k0.01, heat_k0.09, wave_c0.1, wave_c0.9]
      values: [4, 20]
    words: {<<: *quick, preset: nt_sweep, methods: [], prompt: [numbers, words], values: [2, 4, 10]}
    square: {<<: *quick, preset: nt_sweep, equations: [allen_cahn_2d], n_x: 6, values: [4, 10, 20]}
    rollout15: &rollout {<<: *quick, values: []}
    rollout_chebyshev: *rollout
    conservation: *rollout
    others_rollout: {<<: *rollout, preset: rollout, equations: [fisher_kpp, heat, wave]}

    # The authors' protocol, with their sampling.
    other_models: {preset: nt_sweep, protocol: authors, distributions: false, values: [2, 4, 10, 20], starts: 5}
    rollout_single_ic: &sampled {models: *small, protocol: authors, repeats: 5, distributions: false}
    wave_picture:
      {<<: *sampled, preset: rollout_single_ic, equations: [wave_c0.3], first_start: 42, repeats: 1}
