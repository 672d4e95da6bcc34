from pdecast.report.captions import CAPTIONS


report: "../captions/study.rst"


rule describe_study:
    """Write down the study's settings, with every default filled in, and what is planned."""
    output:
        RESULTS / "study.json",
    log:
        LOGS / "describe.log",
    # A report of a study that was cut short starts from this file.
    priority: BEFORE_SHORT_JOBS + 1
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
        rules.take_census.output,
        rules.tabulate.output,
        table_of_llm(),
        expand(rules.evaluate_run.output, run=plan.evaluations),
        table_of_speed(),
        all_weights(),
    output:
        page=report(RESULTS / "report.html", caption="../captions/page.rst", category="Report"),
        figures=exhibits("Figures", "pdf", "gif"),
        tables=exhibits("Tables", "csv"),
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
        captions=CAPTIONS,
    script:
        "../scripts/job.py"


onsuccess:
    if Path(rules.write_report.output.page).exists():
        logger.info(f"The report is {rules.write_report.output.page}")
