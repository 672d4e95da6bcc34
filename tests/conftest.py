import os

# Before NumPy, torch or Dedalus load: tests run side by side, one core each.
os.environ["OMP_NUM_THREADS"] = "1"

from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")
