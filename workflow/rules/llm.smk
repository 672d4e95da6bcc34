rule prompt_model:
    """Have one language model continue one equation, over one sweep."""
    output:
        RESULTS / "llm/{shard}.json",
    log:
        LOGS / "llm/{shard}.log",
    wildcard_constraints:
        shard=one_of(plan.llm.prompts),
    conda:
        ENVIRONMENT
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
    conda:
        ENVIRONMENT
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
    conda:
        ENVIRONMENT
    params:
        job=plan.llm.table.spec,
    script:
        "../scripts/job.py"
