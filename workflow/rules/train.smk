rule train_model:
    """Train one model, or resume its unfinished run."""
    input:
        data_of_run,
    output:
        RESULTS / "runs/{run}/manifest.json",
    log:
        LOGS / "train/{run}.log",
    conda:
        ENVIRONMENT
    threads: 8
    params:
        job=lambda wildcards: plan.trainings[wildcards.run].spec,
    script:
        "../scripts/job.py"
