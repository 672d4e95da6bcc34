"""Dates that are stored as text, or as the digits of a number, and not in CF's way."""

import numpy as np
import pandas as pd
import xarray as xr

from pdecast.sources.readers.names import stem

# By how many digits there are.
PATTERNS = {6: "%Y%m", 8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
YEARS = range(1850, 2250)


def from_text(times: xr.Variable) -> np.ndarray | None:
    """Dates in ISO's or WRF's form, or numbers. None for mere labels."""
    texts = np.char.replace(np.char.strip(times.values.astype(str)), "_", "T")
    for kind in (float, "datetime64[ns]"):
        try:
            return texts.astype(kind)
        except ValueError:
            continue
    return None


def from_digits(name: str, times: xr.Variable) -> np.ndarray | None:
    """Dates from numbers such as 20240131, which may end in a fraction of the day."""
    values = times.values
    if " since " in str(times.attrs.get("units", "")) or not (np.abs(values) < 1e14).all():
        return None
    whole = values.astype(np.int64)
    digits = len(str(whole[0]))
    if digits not in PATTERNS or (digits != 8 and (whole != values).any()):
        return None
    if not all(int(end) // 10 ** (digits - 4) in YEARS for end in (whole.min(), whole.max())):
        return None
    # 200001, 200002, ... may as well count a solver's steps.
    if digits == 6 and stem(name) not in ("date", "month") and len(set(np.diff(whole))) < 2:
        return None
    dates = pd.to_datetime(whole.astype(str), format=PATTERNS[digits], errors="coerce")
    if dates.hasnans:
        return None
    return (dates + pd.to_timedelta(np.round(86400 * (values - whole)), "s")).to_numpy()
