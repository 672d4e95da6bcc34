rule evaluate_shard:
    """Roll one method out on a share of a large data set's held-out trajectories."""
    input:
        inputs_of_evaluation_shard,
    output:
        RESULTS / "runs/{run}/shards/{shard}.json",
    log:
        LOGS / "evaluate/{run}/{shard}.log",
    conda:
        environment_for(sizing.evaluation_shard)
    threads: threads_for(sizing.evaluation_shard)
    resources:
        **resources_for(sizing.evaluation_shard),
    params:
        job=lambda wildcards: plan.shards[wildcards.run, wildcards.shard].spec,
    script:
        "../scripts/job.py"


rule evaluate_run:
    """Roll one method out on the small data sets, and gather its errors on all."""
    input:
        inputs_of_evaluation,
    output:
        RESULTS / "runs/{run}/errors.csv",
        directory(RESULTS / "runs/{run}/samples"),
    log:
        LOGS / "evaluate/{run}.log",
    conda:
        environment_for(sizing.evaluation)
    threads: threads_for(sizing.evaluation)
    resources:
        **resources_for(sizing.evaluation),
    params:
        job=lambda wildcards: plan.evaluations[wildcards.run].spec,
    script:
        "../scripts/job.py"


rule embed:
    """Map the θ that a model emits, at several stages of its training."""
    input:
        inputs_of_embedding,
    output:
        RESULTS / "runs/{run}/embedding-{dataset}.json",
    log:
        LOGS / "embed/{run}-{dataset}.log",
    conda:
        environment_for(sizing.embedding)
    threads: threads_for(sizing.embedding)
    resources:
        **resources_for(sizing.embedding),
    params:
        job=lambda wildcards: plan.embeddings[wildcards.run, wildcards.dataset].spec,
    script:
        "../scripts/job.py"


rule tabulate:
    """Average the errors over trajectories and compare them in pairs, with intervals."""
    input:
        expand(rules.evaluate_run.output, run=plan.evaluations),
        all_embeddings(),
    output:
        RESULTS / "metrics.csv",
        RESULTS / "comparisons.csv",
    log:
        LOGS / "tabulate.log",
    localrule: True
    conda:
        environment_for(sizing.bookkeeping)
    threads: threads_for(sizing.bookkeeping)
    resources:
        **resources_for(sizing.bookkeeping),
    params:
        job=plan.tables["metrics.csv"].spec,
    script:
        "../scripts/job.py"
