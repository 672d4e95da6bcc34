"""Forecasting methods, one file or folder each. `methods.py` lists them."""
