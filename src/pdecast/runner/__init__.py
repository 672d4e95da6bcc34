"""What the rules need beside Snakemake: cache keys, resources, logs, ranks and retries.

Nothing here shapes a result, so none of it is in a fingerprint.
"""
