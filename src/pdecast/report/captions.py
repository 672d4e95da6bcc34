"""What to see in each kind of figure and table, in plain text for `snakemake --report` too."""

CAPTIONS = {
    # Across experiments
    "head_to_head": "Test NRMSE of every method on the same windows of the same trajectories; the "
    "lowest in each column is bold. A trained method has a row for each experiment that trained "
    "it, with its first variant and seed.",
    "shared_tasks": "RMSE × 1000 on the language-model study's tasks, at the longest context, "
    "finest grid or last step of each sweep. Every method is shown the same quantised frames.",
    "forecast_cost": "Error against the processor time of one rollout, to the last horizon. "
    "Methods towards the lower left are better. Bars are 95% intervals.",
    "training_cost": "Error against the time that a run trained for, on all its data sets "
    "together. The level lines need no training, so a point above one has not paid for itself.",
    "movie": "The first field of the first held-out trajectory, with the truth and every forecast "
    "on one scale. Look for where each forecast first smears, lags or breaks up.",
    # Of an experiment
    "paper": "Means over trajectories, with 95% intervals; the lowest in each column is bold. The "
    "last row is the lowest figure of any model in any of the IC-NPDE paper's tables.",
    "apebench": "NRMSE summed over fields and averaged over trajectories, then the geometric mean "
    "over the steps, with 95% intervals. The lowest in each row is bold.",
    "emulators": "The same score for each of APEBench's trained emulators: a ConvNet, a ResNet, a "
    "U-Net, a dilated ResNet and an FNO.",
    "seconds": "The processor time of one rollout to the last horizon, with any fit that it needs.",
    "growth": "How the error grows along a rollout; lower is better. A method is of use where it "
    "lies below both grey lines. Bands are 95% intervals.",
    "sweep": "How the error at the first horizon depends on the setting. Bars are 95% intervals "
    "over trajectories; the paired ratios say which differences hold.",
    "learning": "Learning curves. One that lies further left needs fewer samples, and one that "
    "still falls would gain from more.",
    "errors": "Means over trajectories, with 95% intervals. The lowest of ours in each column is "
    "bold. Rows marked paper are the published figures, on other data and at full size.",
    "further": "Means over trajectories, with 95% intervals. The report's notes define the metric.",
    "swapped": "Does the hypernetwork read its context? If so, the θ that it emits for another "
    "trajectory raises the error, and the ratio is above 1. That is to be expected only where "
    "trajectories differ in their physics or their scales.",
    "ratios": "Paired ratios of NRMSE. One is bold where its 95% interval leaves out 1.",
    "rollout": "The first field of the first held-out trajectory, at each horizon. Truth and "
    "forecasts share a scale. Errors that outline the features mean a wrong speed or width.",
    "fields": "All fields at one lead, side by side. A row shares a colour scale, so a paler "
    "panel has lost amplitude.",
    "stencils": "The first stencils that the model emits for that trajectory, a row for each "
    "input. Opposite signs on opposite sides make a first derivative; a centre against its "
    "neighbours makes a second.",
    "embedding": "UMAP of the pointwise weights that the model emits for held-out contexts. If "
    "they hold the physics, the colours part as training goes on.",
    "readout": "How well the physical parameter can be read from the emitted weights, by a ridge "
    "regression and by the nearest training context. Step 0, before training, is the control.",
    # Of a language-model sweep
    "llm_errors": "Errors in physical units; lower is better. Upright lines are 95% intervals, "
    "and dashed curves are the authors' published results.",
    "llm_table": "Errors in physical units with 95% intervals over starts, and the log-log slope. "
    "The lowest of ours in each column is bold.",
    "llm_drift": "Between closed walls the integral should not change. The reference is the true "
    "solution on this coarse grid.",
    "beliefs": "Above: the entropy of each value as the authors define it, over the 701 codes, "
    "and as their code computes it, after temperature, top-k and top-p. The three stages appear "
    "if it peaks in a shaded band. Below: what the model would write if it were not constrained, "
    "and how often its interval holds the truth.",
    "stages": "Whether each kind of entropy peaks between 2 and 10 frames, and by how many nats "
    "it has risen there from 2 frames.",
    "tokens": "The eight likeliest codes for each value. They close in on the true code as the "
    "context grows, if the model has learned the dynamics.",
    "changes": "A model that only copied the last frame would be wrong by this many codes.",
    "space_time": "The frames above the white line are predicted. Look for whether the bands "
    "carry on across it.",
    "bias": "Where the mean of the rollouts errs. A trend means a bias that more samples will not "
    "average out.",
    # Of the whole study
    "findings": "Each claim, with the verdict that this study's data gives.",
    "speed": "Each variant was timed in turn with its baseline, after a check that both compute "
    "the same thing. The speed-up is the ratio of the two.",
    "runs": "Each run was evaluated with the weights of its best validation. Runs with the same "
    "settings are trained once.",
    "rates": "Validation error after a short run at each learning rate. A winner at the edge of "
    "the grid calls for a wider one.",
}
