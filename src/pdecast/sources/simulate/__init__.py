"""Simulated data sets, one file per equation. `equations.py` lists them."""
