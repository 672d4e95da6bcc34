"""Benchmarks, each beside the baseline that it is to beat."""
