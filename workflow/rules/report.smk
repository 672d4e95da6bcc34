LLM_TABLES = rules.tabulate_llm.output if TASKS else []
SPEED_TABLES = rules.measure_speed.output if STUDY.speed else []
TEMPLATES = files("pdecast.report") / "templates"
EXHIBIT = r"{section,[^/]+}/{kind,[a-z_]+}-{detail,[^/]+}"


report: "../captions/study.rst"


rule describe_study:
    """Write down the study's settings, and enough for a report to tell what is still to come."""
    output:
        study=RESULTS / "study.json",
    log:
        LOGS / "describe.log",
    # A report of a study that was cut short starts from this file.
    priority: BEFORE_SHORT_JOBS + 1
    localrule: True
    conda:
        CPU_ENVIRONMENT
    params:
        study=brief(selection.description()),
        runs=lambda w: brief({n: folder_of(*weights_of(run)).name for n, run in RUNS.items()}),
        stamps=stamps_of_tables,
    script:
        "../scripts/describe_study.py"


rule write_report:
    input:
        study=rules.describe_study.output.study,
        data=rules.take_census.output.summary,
        tables=rules.tabulate.output,
        samples=expand(rules.evaluate_run.output.samples, run=SHARDS),
        costs=expand(rules.evaluate_run.output.costs, run=SHARDS),
        weights=weights_of(*RUNS.values()),
        llm=LLM_TABLES,
        speed=SPEED_TABLES,
    output:
        page=report(RESULTS / "report.html", caption="../captions/page.rst", category="Report"),
        figures=exhibits("Figures", "pdf", "gif"),
        tables=exhibits("Tables", "csv"),
    log:
        LOGS / "report.log",
    localrule: True
    conda:
        CPU_ENVIRONMENT
    params:
        captions=brief(CAPTIONS),
        templates=digest(sorted(each.read_text("utf-8") for each in TEMPLATES.iterdir())),
        # It marks the results that were made by older code.
        stamp=stamped(with_their_code=True),
    script:
        "../scripts/write_report.py"
