"""The Python API, which the commands call: `open`, `inspect`, `forecast`, `explain` and `train`."""
