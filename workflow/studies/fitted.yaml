# icnpde_fit against the others on the laptop's data: the run behind the tables in docs/icnpde-fit.md.
extends: laptop

llm: null
speed: null

experiments:
  joint: null
  finetune: null
  fitted:
    models: [icnpde_fit, icnpde, avit, terms]
    datasets: &all
      [burgers, shallow_water, diffusion_reaction, incompressible_ns, compressible_ns, shear_flow, euler]
    # Each trains for about five minutes on one core.
    training_by_model:
      icnpde_fit: &brief
        {steps: 560, batch_size: 3, accumulate: 1, learning_rate: 1e-2, validate_every: 140, validation_windows: 9}
      icnpde: {steps: 950, accumulate: 7}
      avit: {steps: 260, accumulate: 7, validate_every: 65}
  ablation:
    models: [icnpde_fit]
    datasets: *all
    trained_in: fitted
    evaluation: {split: validation}
    vary:
      - {tries_terms: [false], conserves: [true, false]}
      - {tries_terms: [false], falls_back: [false]}
    show: [errors]
  four_sets:
    models: [icnpde_fit]
    datasets: [burgers, diffusion_reaction, incompressible_ns, compressible_ns]
    training: {<<: *brief, steps: 280}
    evaluation: {split: validation}
    vary: {tries_terms: [false], gates: [2, 0]}
    show: [errors, curves]
  unseen:
    models: [icnpde_fit]
    datasets: [shallow_water, shear_flow, euler]
    trained_in: four_sets
