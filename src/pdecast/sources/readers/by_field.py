"""A run whose fields are in different files, such as `t2m.nc` and `msl.nc`, as one data set."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import xarray as xr

from pdecast.errors import PdecastError
from pdecast.sources.readers.choices import Choices, holds
from pdecast.sources.readers.listing import grouped
from pdecast.sources.readers.numbering import common_name, family
from pdecast.trajectories.contract import field_names

type Runs = list[list[Path]]


def merged(
    runs: Runs, choices: Choices, open_runs: Callable[[Runs, Choices], xr.Dataset]
) -> xr.Dataset | None:
    """None, unless files of different names share no field, or `--fields` lists those names."""
    families = grouped(runs, lambda run: family(run[0]))
    groups = {
        common_name([file for run in group for file in run if family(file) == pattern]): group
        for pattern, group in families.items()
    }
    if len(groups) < max(2, len(families)):
        return None
    whole = replace(choices, fields=(), given=())
    if choices.fields and set(choices.fields) <= groups.keys():
        parts = {name: _called(name, open_runs(groups[name], whole)) for name in choices.fields}
        return _on_one_grid(parts)

    homes: dict[str, str] = {}
    for name, group in groups.items():
        try:
            held = field_names(open_runs(group[:1], whole))
        except PdecastError:
            return None
        if homes.keys() & held:
            return None
        homes |= dict.fromkeys(held, name)
    if unknown := [f for f in choices.fields if not any(holds(f, name) for name in homes)]:
        raise PdecastError(f"there is no field {unknown[0]!r}; choose from {', '.join(homes)}")
    chosen = [n for n in homes if not choices.fields or any(holds(f, n) for f in choices.fields)]
    by_home = grouped(chosen, homes.__getitem__)
    return _on_one_grid({k: open_runs(groups[k], whole)[held] for k, held in by_home.items()})


def _called(name: str, part: xr.Dataset) -> xr.Dataset:
    """A lone field takes the name of its files."""
    first, *others = field_names(part)
    return part if others else part.rename({first: name})


def _on_one_grid(parts: dict[str, xr.Dataset]) -> xr.Dataset:
    (name, whole), *others = parts.items()
    for other, part in others:
        if (
            part.sizes != whole.sizes
            or not all(part[dim].variable.equals(whole[dim].variable) for dim in whole.dims)
            or part["time"].attrs.get("units") != whole["time"].attrs.get("units")
        ):
            raise PdecastError(
                f"the files of {name} and {other} differ in their times or their grid; "
                "pick fields that share them with --fields"
            )
        if twice := whole.data_vars.keys() & part.data_vars:
            raise PdecastError(f"the files of {name} and {other} both hold {min(map(str, twice))}")
        whole = whole.assign({field: part.variables[field] for field in field_names(part)})
    return whole
