rule describe_study:
    """Write down the study's settings, with every default filled in, and what its data holds."""
    input:
        expand(rules.assemble.output, dataset=plan.data.stores),
    output:
        RESULTS / "study.json",
    log:
        LOGS / "describe.log",
    localrule: True
    conda:
        environment_for(sizing.bookkeeping)
    threads: threads_for(sizing.bookkeeping)
    resources:
        **resources_for(sizing.bookkeeping),
    params:
        job=plan.description.spec,
    script:
        "../scripts/job.py"


rule write_report:
    input:
        rules.describe_study.output,
        rules.tabulate.output,
        table_of_llm(),
        expand(rules.evaluate_run.output, run=plan.evaluations),
        table_of_speed(),
        all_weights(),
    output:
        RESULTS / "report.html",
    log:
        LOGS / "report.log",
    localrule: True
    conda:
        environment_for(sizing.bookkeeping)
    threads: threads_for(sizing.bookkeeping)
    resources:
        **resources_for(sizing.bookkeeping),
    params:
        job=plan.report.spec,
    script:
        "../scripts/job.py"


onsuccess:
    if Path(rules.write_report.output[0]).exists():
        logger.info(f"The report is {rules.write_report.output[0]}")
