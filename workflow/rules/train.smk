RUNS, SEARCHES = selection.runs, selection.searches
FINETUNED = [name for name, run in RUNS.items() if run.pretrained]
TRAINED = [name for name in RUNS if name not in FINETUNED]


rule tune_rate:
    """Find a model's learning rate, by short runs."""
    input:
        stores=lambda w: stores_of(SEARCHES[w.search].datasets),
        preflight=lambda w: preflight_before(*search_of(SEARCHES[w.search])),
    output:
        manifest=RESULTS / "tuning/{search}.json",
    log:
        LOGS / "tune/{search}.log",
    priority: BEFORE_SHORT_JOBS
    conda:
        environment_for(sizing.search)
    threads: threads_for(sizing.search)
    resources:
        **resources_for(sizing.search),
    params:
        rates=lambda w: STUDY.tuning.rates,
        method=lambda w: SEARCHES[w.search].method,
        model=lambda w: brief(SEARCHES[w.search].model),
        training=lambda w: brief(SEARCHES[w.search].training),
        seed=lambda w: SEARCHES[w.search].seed,
        splits=lambda w: splits_of(SEARCHES[w.search].datasets),
        context=STUDY.context,
        forecaster=lambda w: METHODS[SEARCHES[w.search].method],
        cache=cached(
            lambda w: CONFIG.runs_dir / "tuning" / SEARCHES[w.search].method,
            code=lambda w: [METHODS[SEARCHES[w.search].method].forecaster],
            version=STUDY.recipe_version.training,
            unkeyed=["forecaster"],
        ),
    script:
        "../scripts/tune_rate.py"


rule train_model:
    """Train one model, or resume its unfinished run."""
    input:
        stores=lambda w: stores_of(RUNS[w.run].datasets),
        search=lambda w: search_of(RUNS[w.run].search),
        pretrained=lambda w: weights_of(RUNS[w.run].pretrained),
        preflight=lambda w: preflight_before(*weights_of(RUNS[w.run])),
    output:
        manifest=RESULTS / "runs/{run}/manifest.json",
    log:
        LOGS / "train/{run}.log",
    wildcard_constraints:
        run=one_of(TRAINED),
    priority: BEFORE_SHORT_JOBS
    conda:
        environment_for(sizing.training)
    threads: threads_for(sizing.training)
    resources:
        **resources_for(sizing.training),
    params:
        method=lambda w: RUNS[w.run].method,
        model=lambda w: brief(RUNS[w.run].model),
        training=lambda w: brief(RUNS[w.run].training),
        seed=lambda w: RUNS[w.run].seed,
        splits=lambda w: splits_of(RUNS[w.run].datasets),
        context=STUDY.context,
        forecaster=lambda w: METHODS[RUNS[w.run].method],
        cache=cached(
            lambda w: CONFIG.runs_dir / RUNS[w.run].method,
            code=lambda w: [METHODS[RUNS[w.run].method].forecaster],
            version=STUDY.recipe_version.training,
            unkeyed=["forecaster"],
        ),
    script:
        "../scripts/train_model.py"


use rule train_model as finetune_model with:
    wildcard_constraints:
        run=one_of(FINETUNED),
