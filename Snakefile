configfile: "config.yaml"


include: "workflow/rules/common.smk"
include: "workflow/rules/data.smk"
include: "workflow/rules/train.smk"
include: "workflow/rules/evaluate.smk"
include: "workflow/rules/llm.smk"
include: "workflow/rules/report.smk"


rule report:
    default_target: True
    input:
        stage("report", rules.write_report.output, done_by=["write_report"]),
        # Snakemake would not miss these while the report is up to date.
        expand(rules.assemble.output, dataset=plan.data.stores),
        expand(rules.train_model.output, run=plan.trainings),


rule data:
    input:
        stage("data", rules.describe_study.output, done_by=["simulate", "download", "assemble"]),


rule train:
    input:
        stage(
            "train", expand(rules.train_model.output, run=plan.trainings), done_by=["train_model"]
        ),


rule evaluate:
    input:
        stage("evaluate", rules.tabulate.output, done_by=["evaluate_run"]),


rule llm:
    input:
        stage("llm", table_of_llm(), done_by=["prompt_model", "run_baseline"]),
