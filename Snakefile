from pdecast.study.config import check_config_files

check_config_files(["config.yaml", *workflow.config_settings.configfiles])


configfile: "config.yaml"


include: "workflow/rules/common.smk"
include: "workflow/rules/resources.smk"
include: "workflow/rules/data.smk"
include: "workflow/rules/preflight.smk"
include: "workflow/rules/train.smk"
include: "workflow/rules/evaluate.smk"
include: "workflow/rules/llm.smk"
include: "workflow/rules/speed.smk"
include: "workflow/rules/report.smk"
include: "workflow/rules/startup.smk"


rule report:
    default_target: True
    input:
        stage("report", [rules.write_report.output.page], done_by=["write_report"]),
        # Snakemake would not miss these while the report is up to date.
        stores_of(DATASETS),
        weights_of(*RUNS.values()),


rule data:
    input:
        stage(
            "data",
            rules.take_census.output,
            done_by=["simulate", "download", "assemble", "generate", "import_files"],
        ),


rule preflight:
    input:
        stage("preflight", [PREFLIGHT] if RUNS else [], done_by=["check_setup"]),


rule train:
    input:
        stage("train", weights_of(*map(RUNS.get, TRAINED)), done_by=["train_model"]),


rule finetune:
    input:
        stage(
            "finetune",
            weights_of(*map(RUNS.get, selection.finetuning)),
            done_by=["finetune_model"],
        ),


rule evaluate:
    input:
        stage(
            "evaluate", rules.tabulate.output, done_by=["evaluate_shard", "evaluate_run", "embed"]
        ),


rule llm:
    input:
        stage("llm", LLM_TABLES, done_by=["prompt_model", "run_schemes", "run_baseline"]),


rule speed:
    input:
        stage("speed", SPEED_TABLES, done_by=["measure_speed"]),
