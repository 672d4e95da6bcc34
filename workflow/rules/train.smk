rule train_model:
    """Train one model, or resume its unfinished run."""
    input:
        data_of_run,
    output:
        RESULTS / "runs/{run}/manifest.json",
    log:
        LOGS / "train/{run}.log",
    priority: BEFORE_SHORT_JOBS
    conda:
        ENVIRONMENT
    # Small models scale poorly, so half of the cores are left to other jobs.
    threads: min(8, max(1, (workflow.resource_settings.cores or 16) // 2))
    params:
        job=lambda wildcards: plan.trainings[wildcards.run].spec,
    script:
        "../scripts/job.py"
