# Trains the icnpde_fit weights that come with the package. See docs/icnpde-fit.md.
extends: laptop

# No other study has these starts, so `auto` is never tested on what its weights have seen.
datasets:
  burgers: {seed: 1, trajectories: 100}
  shallow_water: &few {seed: 1, trajectories: 30}
  diffusion_reaction: *few
  incompressible_ns: *few
  compressible_ns: *few
  euler: *few
  shear_flow:
    trajectories: 30
    physics: {widths: [0.725, 0.925, 1.125]}

llm: null
speed: null

experiments:
  joint: null
  finetune: null
  shipped:
    models: [icnpde_fit]
    datasets:
      [burgers, shallow_water, diffusion_reaction, incompressible_ns, compressible_ns, shear_flow, euler]
    training:
      {steps: 840, batch_size: 2, accumulate: 1, learning_rate: 1e-2, validate_every: 210, validation_windows: 8}
    evaluation: {split: validation}
    vary: {tries_terms: [false]}
    show: [errors, curves]
