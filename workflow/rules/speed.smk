rule measure_speed:
    """Time each benchmark beside its baseline."""
    input:
        models_of_speed,
    output:
        RESULTS / "speed.csv",
        RESULTS / "speed.json",
    log:
        LOGS / "speed.log",
    conda:
        environment_for(sizing.benchmarks)
    threads: threads_for(sizing.benchmarks, alone=True)
    resources:
        **resources_for(sizing.benchmarks),
    params:
        job=plan.tables["speed.csv"].spec,
    script:
        "../scripts/job.py"
