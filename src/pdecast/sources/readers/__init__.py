"""Users' files as lazy trajectories, one module per format. `series.py` is the way in.

A reader returns what its file says as a lazy `xarray.Dataset`, with the axes in any order, or as
`Bare` arrays for `unlabelled.py` to name. `arrange.py` then gives every format the same shape.
"""
