rule evaluate_run:
    """Roll one method out on held-out trajectories."""
    input:
        data_of_run,
        weights_of_run,
    output:
        RESULTS / "runs/{run}/errors.csv",
        directory(RESULTS / "runs/{run}/samples"),
    log:
        LOGS / "evaluate/{run}.log",
    conda:
        ENVIRONMENT
    params:
        job=lambda wildcards: plan.evaluations[wildcards.run].spec,
    script:
        "../scripts/job.py"


rule tabulate:
    """Average the errors over trajectories, with intervals."""
    input:
        expand(rules.evaluate_run.output, run=plan.evaluations),
    output:
        RESULTS / "metrics.csv",
    log:
        LOGS / "tabulate.log",
    conda:
        ENVIRONMENT
    params:
        job=plan.table.spec,
    script:
        "../scripts/job.py"
