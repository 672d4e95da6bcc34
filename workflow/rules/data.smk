rule simulate:
    """Solve one shard of a data set on the solver's grid."""
    output:
        RESULTS / "data/shards/{dataset}/{shard}.json",
    log:
        LOGS / "simulate/{dataset}-{shard}.log",
    conda:
        ENVIRONMENT
    params:
        job=lambda wildcards: plan.shards[wildcards.dataset][int(wildcards.shard)].spec,
    script:
        "../scripts/job.py"


rule subsample:
    """Join a data set's shards into one store on the study's grid."""
    input:
        shards_of_dataset,
    output:
        RESULTS / "data/{dataset}.json",
    log:
        LOGS / "subsample/{dataset}.log",
    conda:
        ENVIRONMENT
    params:
        job=lambda wildcards: plan.stores[wildcards.dataset].spec,
    script:
        "../scripts/job.py"
