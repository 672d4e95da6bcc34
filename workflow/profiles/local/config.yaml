# Snakemake's options under ./run, unless --profile names another profile.
cores: all
rerun-incomplete: true
show-failed-logs: true
