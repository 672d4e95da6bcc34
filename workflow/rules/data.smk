rule simulate:
    """Solve one shard of a data set on the solver's grid."""
    output:
        RESULTS / "data/shards/{dataset}/{part}.json",
    log:
        LOGS / "simulate/{dataset}-{part}.log",
    priority: BEFORE_SHORT_JOBS
    group:
        group_if_short(sizing.simulation, "simulations")
    conda:
        environment_for(sizing.simulation)
    threads: threads_for(sizing.simulation)
    resources:
        **resources_for(sizing.simulation),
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
    localrule: plan.config.slurm.download_on_login_node
    conda:
        environment_for(sizing.download)
    threads: threads_for(sizing.download)
    resources:
        **resources_for(sizing.download),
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
        environment_for(sizing.assembly)
    threads: threads_for(sizing.assembly)
    resources:
        **resources_for(sizing.assembly),
    params:
        job=lambda wildcards: plan.data.stores[wildcards.dataset].spec,
    script:
        "../scripts/job.py"


rule take_census:
    """Say what each data set holds, and how far its splits overlap."""
    input:
        expand(rules.assemble.output, dataset=plan.data.stores),
    output:
        RESULTS / "data.json",
    log:
        LOGS / "census.log",
    localrule: True
    conda:
        environment_for(sizing.bookkeeping)
    threads: threads_for(sizing.bookkeeping)
    resources:
        **resources_for(sizing.bookkeeping),
    params:
        job=plan.tables["data.json"].spec,
    script:
        "../scripts/job.py"
