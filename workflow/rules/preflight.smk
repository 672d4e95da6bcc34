rule check_setup:
    """Train and roll out each model briefly on the real device and ranks, against the CPU."""
    input:
        stores_of(plan.preflight.own),
    output:
        RESULTS / "preflight.json",
    log:
        LOGS / "preflight.log",
    priority: BEFORE_SHORT_JOBS + 1
    conda:
        environment_for(sizing.preflight)
    threads: threads_for(sizing.preflight)
    resources:
        **resources_for(sizing.preflight),
    params:
        job=lambda wildcards: sizing.preflight_job(on_cluster()).spec,
    script:
        "../scripts/job.py"


rule estimate_hours:
    """Print what was measured, and the hours that the study will take."""
    input:
        rules.check_setup.output,
    output:
        PREFLIGHT,
    log:
        LOGS / "estimate.log",
    priority: BEFORE_SHORT_JOBS + 1
    localrule: True
    conda:
        environment_for(sizing.bookkeeping)
    threads: threads_for(sizing.bookkeeping)
    resources:
        **resources_for(sizing.bookkeeping),
    params:
        job=lambda wildcards: sizing.announcement().spec,
    script:
        "../scripts/job.py"
