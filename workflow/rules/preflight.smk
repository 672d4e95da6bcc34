import os

PREFLIGHT = RESULTS / "preflight.txt"
CASES = preflight_cases(selection)
MEASURED = RESULTS / "preflight.json"

# IC-NPDE's jobs look up their backend there. As an input or a param, it would make them rerun.
os.environ.update(PDECAST_PREFLIGHT=str(MEASURED.absolute()) if CONFIG.preflight else "")


rule check_setup:
    """Train and roll out each model briefly on the real device and ranks, against the CPU."""
    input:
        # Their grids are known only once they have been read.
        own_stores=stores_of(n for n in OWN_DATASETS if n in {c.dataset for c in CASES.values()}),
    output:
        manifest=MEASURED,
    log:
        LOGS / "preflight.log",
    priority: BEFORE_SHORT_JOBS + 1
    conda:
        environment_for(sizing.preflight)
    threads: threads_for(sizing.preflight)
    resources:
        **resources_for(sizing.preflight),
    params:
        cases=brief(CASES),
        context=STUDY.context,
        rollouts=STUDY.evaluation.batch_size,
        hardware=hardware,
        cache=cached(
            lambda w: CONFIG.runs_dir / "preflight" / "check",
            code=lambda w: sorted({case.method.forecaster for case in CASES.values()}),
        ),
    script:
        "../scripts/check_setup.py"


rule estimate_hours:
    """Print what was measured, and the hours that the study will take."""
    input:
        checked=rules.check_setup.output.manifest,
    output:
        text=PREFLIGHT,
    log:
        LOGS / "estimate.log",
    priority: BEFORE_SHORT_JOBS + 1
    localrule: True
    conda:
        CPU_ENVIRONMENT
    params:
        hours=lambda w: sizing.hours(),
    script:
        "../scripts/estimate_hours.py"
