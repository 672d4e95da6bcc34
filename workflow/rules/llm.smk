LLMS = {each.name: each for each in STUDY.llm.models}
RIVALS = selection.llm_rivals
TASKS = sweeps.shards_of(STUDY.llm, RIVALS)
PROMPTED = [name for name, each in TASKS.items() if each.model in LLMS]
CLASSICAL = [name for name, each in TASKS.items() if each.model == sweeps.CLASSICAL]
SPEED = STUDY.speed
BENCHMARKED = [SPEED.llm_model] if SPEED and "llm_rollout" in SPEED.benchmarks else []


FETCHED = {note_name(each): each for each in [*(m.model for m in LLMS.values()), *BENCHMARKED]}


rule fetch_model:
    """Download a language model, and note where it is or why it cannot be had."""
    output:
        note=RESULTS / "language_models/{model}.json",
    log:
        LOGS / "fetch_model/{model}.log",
    localrule: True
    conda:
        CPU_ENVIRONMENT
    params:
        model=lambda w: FETCHED[w.model],
    script:
        "../scripts/fetch_model.py"


rule prompt_model:
    """Have one language model continue one equation, over one sweep."""
    input:
        # Not ancient(): Snakemake would then overlook every job after a fetch that is to run.
        fetched=lambda w: note_of(llm_of(w.shard).model),
    output:
        manifest=RESULTS / "llm/{shard}.json",
    log:
        LOGS / "llm/{shard}.log",
    wildcard_constraints:
        shard=one_of(PROMPTED),
    conda:
        environment_for(prompting)
    threads: threads_for(prompting)
    resources:
        **resources_for(prompting),
    params:
        design=lambda w: sweep_of(w.shard).design,
        equation=lambda w: TASKS[w.shard].equation,
        protocol=lambda w: TASKS[w.shard].protocol,
        model=lambda w: llm_of(w.shard),
        decodings=lambda w: sweep_of(w.shard).decodings(TASKS[w.shard].protocol),
        prompts=lambda w: sorted(set(sweep_of(w.shard).prompt)),
        batch=STUDY.llm.batch,
        cache=cached(
            stem_of, version=STUDY.recipe_version.llm, unkeyed=["batch"], suffix=version_of_folder
        ),
    script:
        "../scripts/prompt_model.py"


rule run_schemes:
    """Put the classical schemes and the trivial methods to the same tasks."""
    output:
        manifest=RESULTS / "llm/{shard}.json",
    log:
        LOGS / "llm/{shard}.log",
    wildcard_constraints:
        shard=one_of(CLASSICAL),
    group:
        "baselines"
    conda:
        environment_for(baseline)
    threads: threads_for(baseline)
    resources:
        **resources_for(baseline),
    params:
        design=lambda w: sweep_of(w.shard).design,
        equation=lambda w: TASKS[w.shard].equation,
        protocol=lambda w: TASKS[w.shard].protocol,
        cache=cached(stem_of, version=STUDY.recipe_version.llm),
    script:
        "../scripts/run_schemes.py"


rule run_baseline:
    """Put another forecaster to the same tasks."""
    input:
        weights=lambda w: weights_of(RIVALS.get(TASKS[w.shard].model)),
    output:
        manifest=RESULTS / "llm/{shard}.json",
    log:
        LOGS / "llm/{shard}.log",
    wildcard_constraints:
        shard=one_of(name for name in TASKS if name not in {*PROMPTED, *CLASSICAL}),
    group:
        "baselines"
    conda:
        environment_for(baseline)
    threads: threads_for(baseline)
    resources:
        **resources_for(baseline),
    params:
        design=lambda w: sweep_of(w.shard).design,
        equation=lambda w: TASKS[w.shard].equation,
        protocol=lambda w: TASKS[w.shard].protocol,
        method=lambda w: TASKS[w.shard].model,
        cache=cached(
            stem_of,
            code=lambda w: METHODS[TASKS[w.shard].model].code,
            version=STUDY.recipe_version.llm,
        ),
    script:
        "../scripts/run_baseline.py"


rule tabulate_llm:
    """Average the scores over starts, and fit the slopes."""
    input:
        shards=shards_of_llm,
    output:
        table=RESULTS / "llm.csv",
        notes=RESULTS / "llm.json",
    log:
        LOGS / "tabulate_llm.log",
    localrule: True
    conda:
        CPU_ENVIRONMENT
    params:
        labels=brief(list(TASKS.values())),
        stamp=stamped(),
    script:
        "../scripts/tabulate_llm.py"
