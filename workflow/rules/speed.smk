rule measure_speed:
    """Time each benchmark beside its baseline, and note what was measured on."""
    input:
        models=[note_of(model) for model in BENCHMARKED],
    output:
        table=RESULTS / "speed.csv",
        origin=RESULTS / "speed.json",
    log:
        LOGS / "speed.log",
    conda:
        environment_for(sizing.benchmarks)
    threads: threads_for(sizing.benchmarks, alone=True)
    resources:
        **resources_for(sizing.benchmarks),
    params:
        speed=STUDY.speed,
        stamp=stamped(),
    script:
        "../scripts/measure_speed.py"
