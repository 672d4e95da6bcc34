DATASETS, RECIPES = selection.datasets, STUDY.datasets
OWN_DATASETS = [name for name, each in DATASETS.items() if each.versions]
GENERATED = [name for name in DATASETS if RECIPES[name].source == "apebench"]

workflow.register_resource("raw_files", CONFIG.pdebench.at_once)


rule simulate:
    """Solve one shard of a data set on the solver's grid."""
    output:
        manifest=RESULTS / "data/shards/{dataset}/{part}.json",
    log:
        LOGS / "simulate/{dataset}-{part}.log",
    priority: BEFORE_SHORT_JOBS
    group:
        group_if_short(sizing.simulation, "simulations")
    conda:
        environment_for(sizing.simulation)
    threads: threads_for(sizing.simulation)
    resources:
        **resources_for(sizing.simulation),
    params:
        equation=lambda w: w.dataset,
        physics=lambda w: RECIPES[w.dataset].physics,
        seed=lambda w: RECIPES[w.dataset].seed,
        shape=lambda w: RECIPES[w.dataset].solver_grid,
        interval=lambda w: RECIPES[w.dataset].interval,
        frames=lambda w: RECIPES[w.dataset].frames,
        span=lambda w: DATASETS[w.dataset].spans[w.part],
        cache=cached(
            lambda w: CONFIG.data_dir / "parts" / f"{w.dataset}-{w.part}",
            code=lambda w: [EQUATIONS[w.dataset]],
            version=STUDY.recipe_version.data,
        ),
    script:
        "../scripts/simulate.py"


rule download:
    """Fetch one of PDEBench's files, check it, subsample it and remove it."""
    output:
        manifest=RESULTS / "data/downloads/{dataset}/{part}.json",
    log:
        LOGS / "download/{dataset}-{part}.log",
    priority: BEFORE_SHORT_JOBS
    localrule: CONFIG.slurm.download_on_login_node
    conda:
        environment_for(sizing.download)
    threads: threads_for(sizing.download)
    resources:
        **resources_for(sizing.download),
        raw_files=1,
    params:
        # Keyed by MD5 and not by name, so a file that is published twice is fetched once.
        md5=lambda w: DATASETS[w.dataset].downloads[w.part].md5,
        shape=lambda w: RECIPES[w.dataset].grid,
        trajectories=lambda w: RECIPES[w.dataset].trajectories,
        stand_in=lambda w: RECIPES[w.dataset].stand_in,
        file=lambda w: DATASETS[w.dataset].downloads[w.part],
        raw_dir=CONFIG.data_dir / "raw",
        pdebench=CONFIG.pdebench,
        others=lambda w: Agreement(
            w.dataset,
            {file: folder_of(each) for file, each in downloads_of(w.dataset).items()},
            RECIPES[w.dataset].frames,
        ),
        cache=cached(
            lambda w: CONFIG.data_dir / "parts" / w.dataset,
            code=lambda w: [READERS["PDEBench"]],
            version=RECIPE_VERSION,
            unkeyed=["file", "raw_dir", "pdebench", "others"],
        ),
    script:
        "../scripts/download.py"


rule assemble:
    """Join a data set's parts into one store on the study's grid."""
    input:
        parts=lambda w: parts_of(w.dataset),
    output:
        manifest=RESULTS / "data/{dataset}.json",
    log:
        LOGS / "assemble/{dataset}.log",
    wildcard_constraints:
        dataset=one_of(name for name in DATASETS if name not in OWN_DATASETS + GENERATED),
    priority: BEFORE_SHORT_JOBS
    conda:
        environment_for(sizing.assembly)
    threads: threads_for(sizing.assembly)
    resources:
        **resources_for(sizing.assembly),
    params:
        name=lambda w: w.dataset,
        shape=lambda w: RECIPES[w.dataset].grid,
        sampling=lambda w: RECIPES[w.dataset].sampling,
        frames=lambda w: RECIPES[w.dataset].frames if downloads_of(w.dataset) else None,
        downloaded=lambda w: bool(downloads_of(w.dataset)),
        cache=cached(
            lambda w: CONFIG.data_dir / w.dataset,
            version=STUDY.recipe_version.data,
            unkeyed=["downloaded"],
        ),
    script:
        "../scripts/assemble.py"


rule generate:
    """Make one of APEBench's test sets with its own package."""
    output:
        manifest=RESULTS / "data/{dataset}.json",
    log:
        LOGS / "generate/{dataset}.log",
    wildcard_constraints:
        dataset=one_of(GENERATED),
    priority: BEFORE_SHORT_JOBS
    conda:
        str(ENVIRONMENTS / "apebench.yaml")
    threads: threads_for(sizing.generation)
    resources:
        **resources_for(sizing.generation),
    params:
        name=lambda w: w.dataset,
        trajectories=lambda w: RECIPES[w.dataset].trajectories,
        frames=lambda w: RECIPES[w.dataset].frames,
        seed=lambda w: RECIPES[w.dataset].seed,
        cache=cached(lambda w: CONFIG.data_dir / w.dataset, version=STUDY.recipe_version.data),
    script:
        "../scripts/generate.py"


rule import_files:
    """Read the user's files into one store."""
    output:
        manifest=RESULTS / "data/{dataset}.json",
    log:
        LOGS / "assemble/{dataset}.log",
    wildcard_constraints:
        dataset=one_of(OWN_DATASETS),
    priority: BEFORE_SHORT_JOBS
    conda:
        environment_for(sizing.assembly)
    threads: threads_for(sizing.assembly)
    resources:
        **resources_for(sizing.assembly),
    params:
        name=lambda w: w.dataset,
        recipe=lambda w: replace(RECIPES[w.dataset], files="", split="auto"),
        # Not as inputs, since Snakemake takes braces in a name for wildcards.
        files=lambda w: brief(list(DATASETS[w.dataset].versions)),
        versions=lambda w: brief(list(DATASETS[w.dataset].versions.values())),
        cache=cached(
            lambda w: CONFIG.data_dir / w.dataset,
            code=lambda w: list(READERS.values()),
            version=STUDY.recipe_version.data,
            unkeyed=["files"],
        ),
    script:
        "../scripts/import_files.py"


rule take_census:
    """Say what each data set holds, how far its splits overlap, and what code made it."""
    input:
        stores=stores_of(DATASETS),
    output:
        summary=RESULTS / "data.json",
    log:
        LOGS / "data.log",
    localrule: True
    conda:
        CPU_ENVIRONMENT
    params:
        splits=splits_of(DATASETS),
        context=STUDY.context,
        first_parts=lambda w: [list(map(folder_of, parts_of(name)[:1])) for name in DATASETS],
        stamp=stamped(),
    script:
        "../scripts/take_census.py"
