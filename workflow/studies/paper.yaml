# The published sizes and data. This needs a GPU cluster and fetches about 3 TB.

# A run here costs GPU-days, so an edit to the code does not rerun it: raising a number does.
recipe_version: {data: 1, training: 2, llm: 1}
# As in the paper, leaks included; the report counts them.
split: published

datasets:
  burgers: {source: download, grid: [1024], frames: 200, exclude: ["*Nu4.0*"]}
  shallow_water: {source: download, grid: [128, 128], frames: 100}
  diffusion_reaction: {source: download, grid: [128, 128], frames: 100}
  incompressible_ns: {source: download, grid: [128, 128]}
  compressible_ns: {source: download, grid: [128, 128]}
  shear_flow:
    trajectories: 1120
    per_shard: 2
    frames: 200
    interval: 0.1
    solver_grid: [256, 512]
    grid: [128, 256]
    # The Well itself splits its 40 starts 32/4/4.
    split: by_start
  euler:
    trajectories: 1000
    per_shard: 10
    frames: 200
    interval: 0.015
    solver_grid: [512, 512]
    grid: [128, 128]
  llm_tasks:
    {trajectories: 20000, per_shard: 2000, frames: 48, interval: 0.02, solver_grid: [14], grid: [14]}

models:
  icnpde:
    preset: paper
    operator: {stencil_by_dataset: {compressible_ns: 11}}
  avit: {preset: paper}
  unet: {preset: paper}
  fno: {preset: paper}
  diffusion: {preset: paper}

# The paper gives no learning rates, so each model tries these for two epochs on Euler.
tuning:
  rates: [1e-4, 3e-4, 1e-3, 3e-3]
  training: {steps: 4000, batch_size: 32, accumulate: 1, validate_every: 4000}
embedding: {parameter: eta, values: [0.01, 0.1]}

# An epoch is 2000 batches.
experiments:
  joint:
    models: [icnpde, avit]
    datasets: [burgers, shallow_water, diffusion_reaction, incompressible_ns, compressible_ns]
    # The first claim needs two.
    seeds_by_model: {icnpde: [0, 1], avit: [0, 1]}
    # 300 epochs.
    training:
      steps: 120000
      batch_size: 8
      accumulate: 5
      validate_every: 400
      snapshots: [0, 0.003, 0.03, 0.3]
    vary: {emit: [each_step, once]}
    show: [errors, curves, rollouts, stencils]
  single:
    models: [icnpde, avit]
    datasets: [burgers, diffusion_reaction, incompressible_ns, shear_flow, euler]
    jointly: false
    training: {steps: 600000, batch_size: 32, accumulate: 1, validate_every: 2000}
    vary: {emit: [each_step, once]}
  finetune:
    models: [icnpde, avit, unet, fno, diffusion]
    datasets: [euler]
    jointly: false
    pretrained_in: joint
    training: &fifty_epochs {steps: 100000, batch_size: 32, accumulate: 1, validate_every: 2000}
    vary: {start: [pretrained, scratch]}
  substeps: &sweep
    models: [icnpde]
    datasets: [euler]
    jointly: false
    training: *fifty_epochs
    evaluation: {split: validation}
    vary: {substeps: [0, 2, 6, 14, 30, 62]}
    show: [errors, curves]
  size:
    <<: *sweep
    vary:
      - hypernetwork:
          - {blocks: 4, heads: 3, width: 192}
          - {blocks: 12, heads: 6, width: 384}
          - {blocks: 12, heads: 12, width: 768}
      - operator: [{width: 32}, {width: 64}, {width: 128}]
  optimizer:
    <<: *sweep
    vary: {optimizer: [adan, adamw]}
  joint_vs_single:
    models: [icnpde, avit]
    datasets: [burgers, diffusion_reaction, incompressible_ns]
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
    vary: {shift: [0, 4, 8, 16, 24, 40, 64]}
    show: [errors]
  embedding:
    models: [icnpde]
    datasets: [compressible_ns]
    trained_in: joint
    show: [embedding]
  # Ours, so that IC-NPDE can compete in the language-model study.
  llm_tasks:
    models: [icnpde]
    datasets: [llm_tasks]
    training: {steps: 50000, batch_size: 32, accumulate: 1, validate_every: 1000}

speed: {preset: paper}

llm:
  # In float16, as the authors ran them. The Llama weights are gated; docs/llm.md says how to get them.
  models:
    - &authors {model: meta-llama/Llama-3.1-8B, precision: float16}
    - {<<: *authors, model: meta-llama/Llama-3.2-3B}
    - {<<: *authors, model: meta-llama/Llama-3.2-1B}
    - {<<: *authors, model: meta-llama/Llama-3.1-8B-Instruct}
    - {<<: *authors, model: meta-llama/Llama-3.2-3B-Instruct}
    - {<<: *authors, model: meta-llama/Llama-3.2-1B-Instruct}
    - {<<: *authors, model: microsoft/phi-4, name: Phi-4, temperature: 1, top_p: 1}
    - {<<: *authors, model: HuggingFaceTB/SmolLM3-3B-Base, top_p: 0.95}
  protocol: [authors, causal]
  methods: [terms, icnpde]
  sweeps:
    nt_sweep: {}
    nx_sweep: {methods: [terms]}
    rollout: {}
    rollout_single_ic: {models: &llama [Llama-3.1-8B, Llama-3.2-3B, Llama-3.2-1B]}
    wave_picture: {preset: rollout_single_ic, models: *llama, equations: [wave_c0.3], first_start: 42}
    conservation: {models: *llama}
    rollout_chebyshev: {models: *llama, methods: [terms]}
    rollout15: {models: *llama}

    others_nt: &others
      {preset: nt_sweep, models: *llama, equations: [fisher_kpp, heat, heat_neumann, wave]}
    others_nx: {<<: *others, preset: nx_sweep, methods: [terms]}
    others_rollout: {<<: *others, preset: rollout, equations: [fisher_kpp, heat, heat_neumann_01, wave]}

    diffusivity_nt: &diffusivity
      preset: nt_sweep
      models: [Llama-3.2-3B]
      methods: []
      values: [2, 4, 6, 10, 14, 20, 30, 40]
      equations:
        [heat_k0.01, heat_k0.02, heat_k0.03, heat_k0.04, heat_k0.05, heat_k0.06, heat_k0.07, heat_k0.08, heat_k0.09]
    diffusivity_nx: {<<: *diffusivity, preset: nx_sweep}
    speed_nt: &speed
      <<: *diffusivity
      starts: 10
      equations:
        [wave_c0.1, wave_c0.2, wave_c0.3, wave_c0.4, wave_c0.5, wave_c0.6, wave_c0.7, wave_c0.8, wave_c0.9]
    speed_nx: {<<: *speed, preset: nx_sweep}

    # Ours.
    fixed_step: {protocol: causal}
    words: {preset: nt_sweep, protocol: causal, prompt: [numbers, words]}
    square: {preset: nt_sweep, protocol: causal, equations: [allen_cahn_2d], n_x: 8, methods: [terms]}
