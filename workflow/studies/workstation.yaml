# More data, longer training and every experiment, in a few hours on 2 cores.
extends: laptop

datasets:
  burgers: {trajectories: 2000, per_shard: 500}
  shallow_water: {trajectories: 200, per_shard: 100, solver_grid: [128, 128]}
  diffusion_reaction: {trajectories: 200, per_shard: 100, frames: 101}
  incompressible_ns: {trajectories: 200, per_shard: 100, frames: 101}
  compressible_ns: {trajectories: 400, per_shard: 100}
  shear_flow: {trajectories: 200, frames: 101, solver_grid: [48, 96], grid: [32, 64]}
  euler: {trajectories: 300, per_shard: 100, frames: 101}
  llm_tasks:
    {trajectories: 2000, per_shard: 2000, frames: 48, interval: 0.02, solver_grid: [14], grid: [14]}

models:
  icnpde: {substeps: 2}

training: {steps: 3000, validate_every: 150}
tuning: {found: null}
evaluation: {windows: 2}

experiments:
  joint:
    training: {snapshots: [0, 0.03, 0.1, 0.3]}
  single:
    models: [icnpde, avit, terms, auto]
    datasets: [burgers, diffusion_reaction, incompressible_ns, shear_flow, euler]
    jointly: false
    vary: {emit: [each_step, once]}
    # As many samples of its data set as joint training sees of each.
    training: {steps: 1500, batch_size: 8, accumulate: 1, validate_every: 50}
  finetune:
    training: &short {steps: 1000, batch_size: 8, accumulate: 1, validate_every: 50}
  substeps: &sweep
    models: [icnpde]
    datasets: [euler]
    jointly: false
    training: *short
    evaluation: {split: validation}
    vary: {substeps: [0, 2, 6]}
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
    models: [icnpde, avit]
    datasets: [burgers, diffusion_reaction, incompressible_ns, shear_flow]
    vary: {trained_in: [joint, single]}
    show: [errors]
  learning_curves:
    models: [icnpde, avit]
    datasets: [diffusion_reaction, euler]
    trained_in: single
    show: [curves]
  translation:
    models: [icnpde, avit]
    datasets: [shear_flow]
    trained_in: single
    evaluation: {horizons: [1]}
    vary: {shift: [0, 1, 2, 4, 6, 10, 16]}
    show: [errors]
  embedding:
    models: [icnpde]
    datasets: [compressible_ns]
    trained_in: joint
    show: [embedding]
  llm_tasks:
    models: [icnpde]
    datasets: [llm_tasks]
    training: {batch_size: 32, accumulate: 1}

speed: {preset: paper}

llm:
  models: [HuggingFaceTB/SmolLM2-360M, HuggingFaceTB/SmolLM2-135M, HuggingFaceTB/SmolLM2-135M-Instruct]
  methods: []
  sweeps:
    nt_sweep: &lengths
      models: &small [SmolLM2-360M]
      equations: &equations [allen_cahn, fisher_kpp, heat, heat_neumann, wave]
      methods: [terms, icnpde]
      values: [2, 4, 10, 20]
      starts: 3
    fixed_step: {<<: *lengths, equations: [allen_cahn]}
    nx_sweep: {models: *small, methods: [terms], values: [4, 14, 20, 40], starts: 2}
    rollout: &rollout
      models: *small
      equations: *equations
      methods: [terms, icnpde]
      starts: 2
      first_start: 0
    rollout15: {<<: *rollout, equations: [allen_cahn]}
    rollout_chebyshev: {models: *small, methods: [terms], starts: 2}
    conservation: {models: *small, methods: [terms, icnpde], starts: 2}
    parameters:
      preset: nt_sweep
      models: *small
      equations: [heat_k0.05, heat_k0.09, wave_c0.5, wave_c0.9]
      values: [4, 20]
      starts: 2
    words: {preset: nt_sweep, models: *small, prompt: [numbers, words], values: [2, 4, 10], starts: 3}
    square:
      preset: nt_sweep
      models: *small
      equations: [allen_cahn_2d]
      methods: [terms]
      n_x: 6
      values: [4, 10, 20]
      starts: 2

    # The authors' protocol, with their sampling.
    other_models: {preset: nt_sweep, protocol: authors, values: [2, 4, 10, 20], starts: 3}
    rollout_single_ic: &sampled {models: *small, protocol: authors, repeats: 5, distributions: false}
    wave_picture:
      {<<: *sampled, preset: rollout_single_ic, equations: [wave_c0.3], first_start: 42, repeats: 1}

    # Without a language model: the floors and the classical schemes on all the published starts.
    classical_nt: &classical {preset: nt_sweep, models: [], protocol: authors, equations: *equations}
    classical_nx: {<<: *classical, preset: nx_sweep}
    classical_rollout:
      <<: *classical
      preset: rollout
      equations: [allen_cahn, fisher_kpp, heat, heat_neumann_01, wave]
    classical_single_ic: {<<: *classical, preset: rollout_single_ic, equations: [allen_cahn]}
    classical_chebyshev: {<<: *classical, preset: rollout_chebyshev, equations: [allen_cahn]}
    classical_rollout15: {<<: *classical, preset: rollout15, equations: [allen_cahn]}
