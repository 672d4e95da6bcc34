rule tune_rate:
    """Find a model's learning rate, by short runs."""
    input:
        inputs_of_search,
    output:
        RESULTS / "tuning/{search}.json",
    log:
        LOGS / "tune/{search}.log",
    priority: BEFORE_SHORT_JOBS
    conda:
        environment_for(sizing.search)
    threads: threads_for(sizing.search)
    resources:
        **resources_for(sizing.search),
    params:
        job=lambda wildcards: plan.searches[wildcards.search].spec,
    script:
        "../scripts/job.py"


rule train_model:
    """Train one model, or resume its unfinished run."""
    input:
        inputs_of_training,
    output:
        RESULTS / "runs/{run}/manifest.json",
    log:
        LOGS / "train/{run}.log",
    wildcard_constraints:
        run=one_of(TRAINED),
    priority: BEFORE_SHORT_JOBS
    conda:
        environment_for(sizing.training)
    threads: threads_for(sizing.training)
    resources:
        **resources_for(sizing.training),
    params:
        job=lambda wildcards: plan.trainings[wildcards.run].spec,
    script:
        "../scripts/job.py"


use rule train_model as finetune_model with:
    wildcard_constraints:
        run=one_of(FINETUNED),
