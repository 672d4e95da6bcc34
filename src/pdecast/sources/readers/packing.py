"""CF's ways of packing values and of marking those that are missing."""

import numpy as np
import xarray as xr

# Models overshoot their stated range a little, as in a humidity of 100.3%. Fill values are far off.
OVERSHOOT = 0.1


def unpacked(dataset: xr.Dataset) -> xr.Dataset:
    dataset = dataset.copy()
    for variable in dataset.variables.values():
        # xarray unpacks in these attributes' precision, and float32 loses a small spread.
        for key in {"scale_factor", "add_offset"} & variable.attrs.keys():
            variable.attrs[key] = np.float64(np.asarray(variable.attrs[key]).item())
    return xr.decode_cf(dataset, decode_times=False, decode_timedelta=False)


def valid_range(array: xr.Variable) -> tuple[float, float] | None:
    """The bounds outside which an unpacked array's values are missing, which xarray ignores."""
    stated = list(np.ravel(array.attrs.get("valid_range", [])))
    if len(stated) != 2:
        stated = [array.attrs.get("valid_min", -np.inf), array.attrs.get("valid_max", np.inf)]
    bounds = []
    for bound in map(np.ravel, stated):
        if bound.dtype.kind not in "iuf":
            return None
        # Whole numbers are in the packed units.
        packing = array.encoding if bound.dtype.kind in "iu" else {}
        bounds.append(
            float(bound[0]) * packing.get("scale_factor", 1) + packing.get("add_offset", 0)
        )
    low, high = sorted(bounds)
    if (low, high) == (-np.inf, np.inf):
        return None
    slack = OVERSHOOT * (high - low) if np.isfinite(high - low) else 0
    return low - slack, high + slack
