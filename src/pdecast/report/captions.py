"""What to see in each kind of figure and table, in plain text for `snakemake --report` too.

A caption says only what is true of every exhibit of its kind. The rest are notes on each.
"""

INTERVALS_IN_TABLES = "Small figures are the limits of 95% intervals."
PUBLISHED_ROWS = "Rows marked paper are the published figures, on other data and at full size."
BAND = "The part of NRMSE at wavelengths {} cells."
METRICS = {
    "vrmse": "VRMSE is the root-mean-square error over the field's spatial spread, so that a large "
    "mean does not flatter it.",
    "nrmse_low": BAND.format("over 16"),
    "nrmse_mid": BAND.format("of 4 to 16"),
    "nrmse_high": BAND.format("under 4"),
    "drift": "Drift is the error in the mean over space, relative to the field's size, for the "
    "fields whose true mean stays constant.",
    "by_terms": "The weight that the forecast of terms has in the blend.",
    "damped": "The share of cells whose change the model's limiter damps.",
    "fell_back": "The share of rollouts in which the limiter has taken over half of some cell's "
    "change.",
}

CAPTIONS = {
    # Across experiments
    "overview": "NRMSE against the lead; lower is better.",
    "winners": "The lowest NRMSE on each data set. The margin is the next method's error over the "
    "winner's. Errors within 1% are a tie.",
    "ranking": "Every method on the same windows of the same trajectories, lowest error first. The "
    "ratio is its error over that of the first row.",
    "head_to_head": "Each method's lowest NRMSE on each data set; the lowest in a column is bold.",
    "shared_tasks": "RMSE × 1000 on the language-model study's tasks, at the longest context, "
    "finest grid or last step of each sweep. Every method is shown the same quantised frames.",
    "forecast_cost": "Error against the processor time of one rollout, to the last horizon. "
    "Methods towards the lower left are better.",
    "training_cost": "Error against the time that a run trained for, on all its data sets "
    "together. The level lines need no training, so a point above one has not paid for itself.",
    "movie": "The first field of the first held-out trajectory, by the methods with the lowest "
    "errors. The truth and the forecasts share a scale, and so do the errors.",
    # Of an experiment
    "paper": "Means over trajectories; the lowest in each column is bold.",
    "apebench": "NRMSE summed over fields and averaged over trajectories, then the geometric mean "
    "over the steps. The lowest in each row is bold.",
    "emulators": "The same score for each of APEBench's trained emulators: a ConvNet, a ResNet, a "
    "U-Net, a dilated ResNet and an FNO.",
    "seconds": "The processor time of one rollout to the last horizon, with any fit that it needs.",
    "growth": "How the error grows along a rollout; lower is better. A method is of use where it "
    "lies below both grey lines.",
    "sweep": "How the error at the first horizon depends on the setting. The paired ratios "
    "say which differences hold.",
    "learning": "Learning curves. One that lies further left needs fewer samples, and one that "
    "still falls would gain from more.",
    "errors": "Means over trajectories. The lowest of ours in each column is bold.",
    "further": "Means over trajectories.",
    "swapped": "Does the hypernetwork read its context? If so, the θ that it emits for another "
    "trajectory raises the error, and the difference is above 0. That is to be expected only where "
    "trajectories differ in their physics or their scales.",
    "ratios": "Paired ratios of NRMSE. One is bold where its 95% interval leaves out 1.",
    "rollout": "The first field of the first held-out trajectory, at each horizon. Truth and "
    "forecasts share a scale. Errors that outline the features mean a wrong speed or width.",
    "fields": "All fields at one lead, side by side. A row shares a colour scale, so a paler "
    "panel has lost amplitude.",
    "stencils": "The first stencils that the model emits for the first held-out trajectory, a row "
    "for each input. Opposite signs on opposite sides make a first derivative; a centre against "
    "its neighbours makes a second.",
    "embedding": "UMAP of the pointwise weights that the model emits for held-out contexts. If "
    "they hold the physics, the colours part as training goes on.",
    "readout": "How well the physical parameter can be read from the emitted weights, by a ridge "
    "regression and by the nearest training context. Step 0, before training, is the control.",
    # Of a language-model sweep
    "llm_errors": "Root-mean-square errors in physical units; lower is better.",
    "llm_table": "Root-mean-square errors in physical units, as means over starts. The lowest of "
    "ours in each column is bold.",
    "llm_drift": "Between closed walls the integral should not change. The reference is the true "
    "solution on this coarse grid.",
    "drift_table": "How much the integral has changed. Between closed walls it should not.",
    "entropy_table": "The entropy of each value as the authors' code computes it, after "
    "truncation by temperature, top-k and top-p.",
    "beliefs": "Above: the entropy of each value as the authors define it, over the 701 codes, "
    "and as their code computes it, after temperature, top-k and top-p. Below: what the model "
    "would write if it were not constrained, and how often its interval holds the truth.",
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
    "findings": "Every test behind the verdicts.",
    "evidence": "The tests of one claim.",
    "speed": "Ours was timed in turn with the baseline, where there is one. The speed-up is the "
    "baseline's time over ours.",
    "speed_variants": "The benchmarks' other variants, and yardsticks to hold them against. The "
    "speed-up is over the baseline of the same benchmark and size.",
    "size": "The main experiment's models, each by its first run.",
    "data": "The data sets, and how they are split.",
    "runs": "Each run was evaluated with the weights of its best validation. Runs with the same "
    "settings are trained once.",
    "rates": "Validation error after a short run at each learning rate. A winner at the edge of "
    "the grid calls for a wider one.",
}
