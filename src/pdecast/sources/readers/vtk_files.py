"""VTK, legacy or XML. A file is one frame, whose points or cells must lie on a rectangular grid."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from pdecast.errors import PdecastError
from pdecast.imports import optional
from pdecast.sources.readers.choices import MAX_VALUES_IN_MEMORY, Choices, check_bytes, check_size
from pdecast.sources.readers.coordinates import not_a_box
from pdecast.sources.readers.lattice import Lattice
from pdecast.sources.readers.lazy import damaged
from pdecast.sources.readers.numbering import time_in_title

HEAD_BYTES = 2**16
# A line of a legacy text file that starts with a word.
HEADING = re.compile(rb"(?im)^ *(?!nan\b|inf\b)[a-z_].*")
CURE = "save a coarser copy, or fewer arrays"


def read(path: Path, choices: Choices) -> xr.Dataset:
    check_bytes(path, 8 * MAX_VALUES_IN_MEMORY, CURE)
    with path.open("rb") as file:
        head = file.read(HEAD_BYTES)
    check_size(str(path), _declared_values(head), CURE)
    grid = _loaded(path, is_legacy=head.startswith(b"# vtk"))
    on_points, on_cells = _arrays(grid.GetPointData()), _arrays(grid.GetCellData())
    if not (on_points or on_cells):
        raise PdecastError(f"{path} holds a grid, and no values on it")
    if re.match(rb"(?i)# vtk.*\n.*\n\s*ASCII", head):
        _check_last_array(path, [*on_points.values(), *on_cells.values()])

    wanted = choices.among(on_points | on_cells)
    # Points and cells are two grids, and fields must share one.
    use_cells = len(on_cells.keys() & wanted) > len(on_points.keys() & wanted)
    arrays, others = (on_cells, on_points) if use_cells else (on_points, on_cells)
    left_out = [name for name in wanted if name not in arrays and name in others]
    if left_out and choices.fields:
        raise PdecastError(f"{path} has some of these fields on its points and some on its cells")
    notes = [
        f"left out, since they are on another grid: {', '.join(left_out)}; --fields picks them"
    ]

    axes, gridded = _on_their_grid(grid, arrays, use_cells)
    flat = {name: 0 for name, points in axes.items() if len(points) == 1}
    dataset = xr.Dataset(coords=axes, attrs={"assumed": notes if left_out else []})
    if head.startswith(b"# vtk"):
        dataset.attrs |= time_in_title(str(head.splitlines()[1]))
    for name, values in gridded.items():
        dataset[name] = _field(name, values)
    for name, values in _arrays(grid.GetFieldData()).items():
        if name.lower() in ("timevalue", "time", "t") and values.size == 1:
            dataset.coords["time"] = values.item()
    return dataset.isel(flat, drop=True)


def _declared_values(head: bytes) -> int:
    """At least as many as the file will give. A few bytes can declare any number."""
    points = 0
    if match := re.search(rb'WholeExtent="([^"]*)"', head):
        ends = list(map(int, match[1].split()))
        points = math.prod(high - low + 1 for low, high in zip(ends[::2], ends[1::2], strict=True))
    elif match := re.search(rb'(?im)(?:^\s*DIMENSIONS|^POINTS|NumberOfPoints=")([\d \t]+)', head):
        points = math.prod(map(int, match[1].split()))
    fields = b"".join(re.findall(rb"(?s)<(?:Point|Cell)Data.*?(?:</(?:Point|Cell)Data>|$)", head))
    counts = re.findall(rb'<DataArray(?:[^>]*NumberOfComponents="(\d+)")?', fields)
    return points * max(1, sum(int(count or 1) for count in counts))


def _loaded(path: Path, is_legacy: bool) -> Any:
    if is_legacy:
        reader = optional("vtkmodules.vtkIOLegacy").vtkDataSetReader()
        for kind in ("Scalars", "Vectors", "Tensors", "Fields"):
            getattr(reader, f"ReadAll{kind}On")()
    else:
        reader = optional("vtkmodules.vtkIOXML").vtkXMLGenericDataObjectReader()
    reader.SetFileName(str(path))
    with _complaints_raised(path):
        reader.Update()
    grid = reader.GetOutputDataObject(0)
    if grid is None or not grid.IsA("vtkDataSet"):
        raise not_a_box(f"{path} has several blocks, or none")
    return grid


@contextmanager
def _complaints_raised(path: Path) -> Iterator[None]:
    """VTK only logs that a file ends too soon, and returns what its memory happened to hold."""
    core = optional("vtkmodules.vtkCommonCore")
    window, verbosity = (
        core.vtkOutputWindow.GetInstance(),
        core.vtkLogger.GetCurrentVerbosityCutoff(),
    )
    core.vtkOutputWindow.SetInstance(log := core.vtkStringOutputWindow())
    core.vtkLogger.SetStderrVerbosity(core.vtkLogger.VERBOSITY_OFF)
    try:
        yield
    finally:
        core.vtkOutputWindow.SetInstance(window)
        core.vtkLogger.SetStderrVerbosity(verbosity)
    if complaints := log.GetOutput().strip():
        cause = complaints.splitlines()[:2][-1].rpartition("): ")[2]
        raise damaged(path, cause)


def _check_last_array(path: Path, arrays: list[np.ndarray]) -> None:
    """Of a text file that ends within its last array, VTK does not even complain."""
    text = path.read_bytes()
    *_, heading = HEADING.finditer(text)
    if (
        not heading[0]
        .split()[0]
        .upper()
        .startswith((b"METADATA", b"INFORMATION", b"NAME", b"DATA"))
    ):
        count = len(text[heading.end() :].split())
        # These follow the arrays, and state their own length.
        stated = re.fullmatch(
            rb"(?:LOOKUP_TABLE \S+|\S+ (\d+)) +(\d+)(?: \w+)?", heading[0].strip()
        )
        sizes = [int(stated[1] or 4) * int(stated[2])] if stated else [a.size for a in arrays]
        if count < max(sizes) and count not in sizes:
            raise damaged(path, f"its last array has only {count} values")


def _numpy(array: Any) -> np.ndarray:
    return optional("vtkmodules.util.numpy_support").vtk_to_numpy(array)


def _arrays(data: Any) -> dict[str, np.ndarray]:
    """Without VTK's own, such as `vtkGhostType`."""
    arrays = (data.GetArray(index) for index in range(data.GetNumberOfArrays()))
    named = {each.GetName() or "u": each for each in arrays if each is not None}
    return {name: _numpy(each) for name, each in named.items() if not name.startswith("vtk")}


def _on_their_grid(
    grid: Any, arrays: dict[str, np.ndarray], use_cells: bool
) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """The axes, and the arrays over (x, y, z, *components)."""
    if (lines := _lines(grid)) is None:
        if use_cells:
            centres = optional("vtkmodules.vtkFiltersCore").vtkCellCenters()
            centres.SetInputData(grid)
            centres.Update()
            grid = centres.GetOutput()
        positions = _numpy(grid.GetPoints().GetData())
        # A flat grid's third coordinate may be round-off.
        positions = np.where(
            np.ptp(positions, axis=0) > 1e-7 * np.ptp(positions, axis=0).max(), positions, 0
        )
        lattice = Lattice.of(dict(zip("xyz", positions.T, strict=True)))
        if grid.GetNumberOfPoints() < math.prod(map(len, lattice.axes.values())):
            raise not_a_box("its points or cells do not fill a rectangle")
        return lattice.axes, {name: lattice.gridded(values) for name, values in arrays.items()}
    if use_cells:
        lines = [(line[1:] + line[:-1]) / 2 if len(line) > 1 else line for line in lines]
    shape = [len(line) for line in lines]
    return dict(zip("xyz", lines, strict=True)), {
        name: values.reshape(*shape[::-1], *values.shape[1:]).swapaxes(0, 2)
        for name, values in arrays.items()
    }


def _lines(grid: Any) -> list[np.ndarray] | None:
    """The points along each axis, where the kind of grid gives them."""
    if grid.IsA("vtkRectilinearGrid"):
        return [_numpy(getattr(grid, f"Get{axis}Coordinates")()) for axis in "XYZ"]
    if not grid.IsA("vtkImageData"):
        return None
    if not grid.GetDirectionMatrix().IsIdentity():
        raise not_a_box("it is turned against its axes")
    ends = np.reshape(grid.GetExtent(), (3, 2))
    return [
        origin + spacing * np.arange(low, high + 1)
        for origin, spacing, (low, high) in zip(
            grid.GetOrigin(), grid.GetSpacing(), ends, strict=True
        )
    ]


def _field(name: str, values: np.ndarray) -> xr.DataArray:
    if values.ndim == 3:
        return xr.DataArray(values, dims=list("xyz"))
    count = values.shape[-1]
    tensor = [a + b for a in "xyz" for b in "xyz"]
    labels = list("xyz"[:count]) if count <= 3 else tensor if count == 9 else map(str, range(count))
    dim = f"{name}_component"
    return xr.DataArray(values, {dim: list(labels)}, [*"xyz", dim])
