rule fetch_model:
    """Download a language model."""
    output:
        RESULTS / "language_models/{model}.json",
    log:
        LOGS / "fetch_model/{model}.log",
    localrule: True
    conda:
        environment_for(sizing.bookkeeping)
    threads: threads_for(sizing.bookkeeping)
    resources:
        **resources_for(sizing.bookkeeping),
    params:
        job=lambda wildcards: plan.llm.fetches[wildcards.model].spec,
    script:
        "../scripts/job.py"


rule prompt_model:
    """Have one language model continue one equation, over one sweep."""
    input:
        model_of_shard,
    output:
        RESULTS / "llm/{shard}.json",
    log:
        LOGS / "llm/{shard}.log",
    wildcard_constraints:
        shard=one_of(plan.llm.prompts),
    conda:
        environment_for(sizing.prompting)
    threads: threads_for(sizing.prompting)
    resources:
        **resources_for(sizing.prompting),
    params:
        job=lambda wildcards: plan.llm.prompts[wildcards.shard].spec,
    script:
        "../scripts/job.py"


rule run_baseline:
    """Put the classical schemes, or another forecaster, to the same tasks."""
    input:
        weights_of_shard,
    output:
        RESULTS / "llm/{shard}.json",
    log:
        LOGS / "llm/{shard}.log",
    wildcard_constraints:
        shard=one_of(plan.llm.baselines),
    group:
        "baselines"
    conda:
        environment_for(sizing.baseline)
    threads: threads_for(sizing.baseline)
    resources:
        **resources_for(sizing.baseline),
    params:
        job=lambda wildcards: plan.llm.baselines[wildcards.shard].spec,
    script:
        "../scripts/job.py"


rule tabulate_llm:
    """Average the scores over starts, and fit the slopes."""
    input:
        shards_of_llm,
    output:
        RESULTS / "llm.csv",
        RESULTS / "llm.json",
    log:
        LOGS / "tabulate_llm.log",
    localrule: True
    conda:
        environment_for(sizing.bookkeeping)
    threads: threads_for(sizing.bookkeeping)
    resources:
        **resources_for(sizing.bookkeeping),
    params:
        job=plan.tables["llm.csv"].spec,
    script:
        "../scripts/job.py"
