"""The one form that all data takes: its contract, grid, store, subsampling and splits."""
