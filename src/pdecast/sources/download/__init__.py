"""PDEBench's files: which there are, fetching one, and turning it into a store."""
