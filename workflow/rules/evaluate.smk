SHARDS, EMBEDDED = selection.shards, selection.embedded


rule evaluate_shard:
    """Roll one method out on a share of a data set's held-out trajectories."""
    input:
        store=lambda w: stores_of([tested(w).dataset])[0],
        weights=lambda w: weights_of(tested(w).run),
    output:
        manifest=RESULTS / "runs/{run}/shards/{shard}.json",
    log:
        LOGS / "evaluate/{run}/{shard}.log",
    conda:
        environment_for(sizing.evaluation_shard)
    threads: threads_for(sizing.evaluation_shard)
    resources:
        **resources_for(sizing.evaluation_shard),
    params:
        forecaster=lambda w: METHODS[tested(w).model],
        changes=lambda w: brief(selection.changes_for(tested(w))),
        evaluation=lambda w: tested(w).evaluation,
        metrics=selection.metrics,
        shard=lambda w: SHARDS[w.run][w.shard].share,
        split=lambda w: STUDY.split_of(tested(w).dataset),
        context=STUDY.context,
        cache=cached(
            lambda w: home_of(tested(w)),
            code=lambda w: [*METHODS[tested(w).model].code, *selection.metrics.values()],
            unkeyed=["forecaster"],
        ),
    script:
        "../scripts/evaluate_shard.py"


rule evaluate_run:
    """Roll one method out on the small data sets, and gather its errors on all."""
    input:
        stores=lambda w: stores_of(sorted({each.dataset for each in selection.evaluated[w.run]})),
        weights=lambda w: weights_of(RUNS.get(w.run)),
        shards=lambda w: large_shards(w.run),
    output:
        errors=RESULTS / "runs/{run}/errors.csv",
        costs=RESULTS / "runs/{run}/costs.csv",
        samples=directory(RESULTS / "runs/{run}/samples"),
    log:
        LOGS / "evaluate/{run}.log",
    conda:
        environment_for(sizing.evaluation)
    threads: threads_for(sizing.evaluation)
    resources:
        **resources_for(sizing.evaluation),
    params:
        inline=lambda w: brief({each: keys.arguments_of(each) for each in small_shards(w.run)}),
        trials=lambda w: brief(trials_of(w.run)),
        stamp=stamped(),
    script:
        "../scripts/evaluate_run.py"


rule embed:
    """Map the θ that a model emits, at several stages of its training."""
    input:
        store=lambda w: stores_of([w.dataset])[0],
        weights=lambda w: weights_of(RUNS[w.run])[0],
    output:
        manifest=RESULTS / "runs/{run}/embedding-{dataset}.json",
    log:
        LOGS / "embed/{run}-{dataset}.log",
    conda:
        environment_for(sizing.embedding)
    threads: threads_for(sizing.embedding)
    resources:
        **resources_for(sizing.embedding),
    params:
        embedding=STUDY.embedding,
        held_out=lambda w: EMBEDDED[w.run, w.dataset].evaluation.split,
        split=lambda w: STUDY.split_of(w.dataset),
        context=STUDY.context,
        cache=cached(
            lambda w: home_of(EMBEDDED[w.run, w.dataset]),
            code=lambda w: [METHODS[RUNS[w.run].method].forecaster],
        ),
    script:
        "../scripts/embed.py"


rule tabulate:
    """Average the errors over trajectories and compare them in pairs, with intervals."""
    input:
        errors=expand(rules.evaluate_run.output.errors, run=SHARDS),
        embeddings=[rules.embed.output[0].format(run=run, dataset=data) for run, data in EMBEDDED],
    output:
        metrics=RESULTS / "metrics.csv",
        comparisons=RESULTS / "comparisons.csv",
    log:
        LOGS / "tabulate.log",
    localrule: True
    conda:
        CPU_ENVIRONMENT
    params:
        entries=brief(selection.labels),
        stamp=stamped(),
    script:
        "../scripts/tabulate.py"
