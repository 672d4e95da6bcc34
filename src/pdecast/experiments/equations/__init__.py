"""Equations on which to measure `terms` and `auto`: `python -m pdecast.experiments.equations`."""
