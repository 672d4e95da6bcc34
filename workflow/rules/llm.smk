from pdecast.experiments.llm.journal import to_redo
from pdecast.forecasters.llm import hub
from pdecast.storage.fingerprint import digest, file_version
from pdecast.study import sweeps

LLMS = {each.name: each for each in STUDY.llm.models}
RIVALS = selection.llm_rivals
TASKS = sweeps.shards_of(STUDY.llm, RIVALS)
PROMPTED = [name for name, each in TASKS.items() if each.model in LLMS]
CLASSICAL = [name for name, each in TASKS.items() if each.model == sweeps.CLASSICAL]
SPEED = STUDY.speed
BENCHMARKED = [SPEED.llm_model] if SPEED and "llm_rollout" in SPEED.benchmarks else []


def note_name(model):
    return re.sub(r"\W+", "_", model).strip("_")[-80:] + f"-{digest(model)}"


FETCHED = {note_name(each): each for each in [*(m.model for m in LLMS.values()), *BENCHMARKED]}


def note_of(model):
    return rules.fetch_model.output.note.format(model=note_name(model))


def sweep_of(shard):
    return STUDY.llm.sweeps[TASKS[shard].sweep]


def llm_of(shard):
    return LLMS[TASKS[shard].model]


def stem_of(wildcards):
    task = TASKS[wildcards.shard]
    return CONFIG.runs_dir / "llm" / f"{task.model}-{task.equation}"


def version_of_folder(wildcards):
    """A model in a folder of the user's may be replaced under the same name."""
    folder = hub.folder_of(llm_of(wildcards.shard).model)
    return f"-{file_version(folder.iterdir())}" if folder else ""


def prompting(shard):
    fetched = read_json(note_of(llm_of(shard).model))
    return sizing.prompting(sweep_of(shard), fetched.get("megabytes", 0))


def baseline(shard):
    return sizing.baseline(sweep_of(shard), trained=TASKS[shard].model in RIVALS)


def shards_of_llm(wildcards):
    """A shard that lacked its model is run again once the model can be had."""
    outputs = dict(zip(TASKS, expand(rules.prompt_model.output, shard=TASKS)))
    models = {outputs[shard]: llm_of(shard).model for shard in PROMPTED}
    jobs = ((model, note_of(model), each, folder_of(each)) for each, model in models.items())
    compat.force_files(workflow, to_redo(jobs))
    return list(outputs.values())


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
