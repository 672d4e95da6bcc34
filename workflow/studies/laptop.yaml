# The first run: small grids and a small model, in under 30 minutes on 2 cores.

datasets:
  burgers:
    trajectories: 300
    per_shard: 300
    frames: 101
    interval: 0.01
    solver_grid: [512]
    grid: [128]
    physics: {viscosities: [0.004, 0.01, 0.02, 0.04, 0.1]}
  shallow_water:
    trajectories: 60
    per_shard: 60
    frames: 64
    interval: 0.02
    solver_grid: [96, 96]
    grid: [32, 32]
  diffusion_reaction:
    trajectories: 60
    per_shard: 60
    frames: 64
    interval: 0.05
    solver_grid: [128, 128]
    grid: [32, 32]
  incompressible_ns:
    trajectories: 60
    per_shard: 60
    frames: 64
    interval: 0.005
    solver_grid: [64, 64]
    grid: [32, 32]
  compressible_ns:
    trajectories: 80
    per_shard: 80
    frames: 48
    # At PDEBench's 0.05, sound outruns a stencil on this grid.
    interval: 0.005
    solver_grid: [64, 64]
    grid: [32, 32]
  shear_flow:
    # With fewer starts than this, the joint model overfits them.
    trajectories: 100
    per_shard: 25
    frames: 64
    interval: 0.1
    solver_grid: [32, 64]
    grid: [24, 48]
    # Layers thick enough for this grid, in fluids viscous enough, yet thin enough to roll up.
    physics:
      reynolds: [1000, 2000]
      schmidt: [0.2, 0.5, 1]
      blobs: [1, 2, 3, 5, 7]
      widths: [0.7, 0.75, 0.8, 0.85, 0.9, 0.95, 1, 1.05, 1.1, 1.15]
  euler:
    trajectories: 80
    per_shard: 80
    frames: 64
    interval: 0.015
    solver_grid: [64, 64]
    grid: [32, 32]
  waves:
    trajectories: 300
    per_shard: 300
    frames: 48
    # The fastest waves move one cell per frame.
    interval: 0.015625
    solver_grid: [64]
    grid: [64]

# The paper's claims are judged on the two as published. The third is a control.
aliases: {icnpde_published: icnpde, avit_published: avit, icnpde_fixed: icnpde}

models:
  icnpde: {preset: small}
  icnpde_fixed: {preset: small, hypernetwork: null}
  icnpde_published: {preset: paper_tiny}
  avit_published: {preset: paper_tiny}
  avit: {preset: small}
  unet: {preset: small}
  fno: {preset: small}
  diffusion: {preset: small}

training:
  steps: 700
  batch_size: 4
  accumulate: 7
  validate_every: 100
  validation_windows: 32

tuning:
  rates: [1e-3, 3e-3, 1e-2, 3e-2, 1e-1]
  training: {steps: 250, batch_size: 8, accumulate: 1, validate_every: 250, validation_windows: 128}
  # By the workstation study's search.
  found:
    icnpde: 1e-2
    icnpde_fixed: 1e-2
    icnpde_published: 1e-2
    avit_published: 1e-2
    avit: 1e-2
    unet: 3e-2
    fno: 3e-2
    diffusion: 3e-3

evaluation: {windows: 1}

experiments:
  joint:
    models: [icnpde, avit, icnpde_published, avit_published, icnpde_fixed, terms, auto]
    # The paper's first claim needs two.
    seeds_by_model: {icnpde_published: [0, 1], avit_published: [0, 1]}
    datasets:
      [burgers, shallow_water, diffusion_reaction, incompressible_ns, compressible_ns, shear_flow, waves]
    vary: {emit: [each_step, once]}
    show: [errors, curves, rollouts, stencils]
  finetune:
    models: [icnpde, avit, unet, fno, diffusion, terms, auto]
    datasets: [euler]
    jointly: false
    pretrained_in: joint
    vary: {start: [pretrained, scratch]}
    training: {steps: 300, batch_size: 8, accumulate: 1, validate_every: 50}

speed: {preset: laptop}

llm:
  # The smallest model that shows the effect.
  models: [HuggingFaceTB/SmolLM2-360M]
  methods: [terms]
  sweeps:
    nt_sweep: {values: [2, 4, 10, 20], starts: 3}
    rollout: {starts: 1, first_start: 1}
