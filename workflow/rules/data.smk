rule simulate:
    """Solve one shard of a data set on the solver's grid."""
    output:
        RESULTS / "data/shards/{dataset}/{part}.json",
    log:
        LOGS / "simulate/{dataset}-{part}.log",
    priority: BEFORE_SHORT_JOBS
    conda:
        ENVIRONMENT
    params:
        job=lambda wildcards: plan.data.shards[wildcards.dataset][wildcards.part].spec,
    script:
        "../scripts/job.py"


rule download:
    """Fetch one of PDEBench's files, check it, subsample it and remove it."""
    output:
        RESULTS / "data/downloads/{dataset}/{part}.json",
    log:
        LOGS / "download/{dataset}-{part}.log",
    priority: BEFORE_SHORT_JOBS
    conda:
        ENVIRONMENT
    resources:
        raw_files=1,
    params:
        job=lambda wildcards: plan.data.downloads[wildcards.dataset][wildcards.part].spec,
    script:
        "../scripts/job.py"


rule assemble:
    """Join a data set's parts, or the user's files, into one store on the study's grid."""
    input:
        parts_of_dataset,
    output:
        RESULTS / "data/{dataset}.json",
    log:
        LOGS / "assemble/{dataset}.log",
    priority: BEFORE_SHORT_JOBS
    conda:
        ENVIRONMENT
    params:
        job=lambda wildcards: plan.data.stores[wildcards.dataset].spec,
    script:
        "../scripts/job.py"
