from pdecast.evaluation.tables import tables
from pdecast.runner.job import running

with running(snakemake):
    given, output = snakemake.input, snakemake.output
    metrics, comparisons = tables(snakemake.params.entries, given.errors, given.embeddings)
    metrics.to_csv(output.metrics, index=False, float_format="%.6g")
    comparisons.to_csv(output.comparisons, index=False, float_format="%.6g")
