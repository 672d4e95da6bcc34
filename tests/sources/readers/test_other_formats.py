"""VTK, TIFF, GRIB and PyTorch, each written by its own library."""

import os
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import tifffile
import torch
import xarray as xr
from PIL import Image

import pdecast
from pdecast import PdecastError, imports

REAL = Path(__file__).parents[4] / "shared/data/real"
T, X, Y = 0.5 * np.arange(6), 1 + 0.25 * np.arange(9), -1 + 0.5 * np.arange(7)
U = np.sin(X[:, None] - T[:, None, None]) * (3 + Y)


def needs(package):
    return pytest.mark.skipif(not find_spec(package), reason=f"{package} is not installed")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def vtk_grid(kind):
    from vtkmodules import vtkCommonDataModel as model
    from vtkmodules.util.numpy_support import numpy_to_vtk
    from vtkmodules.vtkCommonCore import vtkPoints
    from vtkmodules.vtkFiltersCore import vtkAppendFilter

    if kind == "ImageData":
        return model.vtkImageData(dimensions=(9, 7, 1), origin=(1, -1, 0), spacing=(0.25, 0.5, 1))
    if kind == "UnstructuredGrid":
        cells = vtkAppendFilter()
        cells.AddInputData(vtk_grid("ImageData"))
        cells.Update()
        return cells.GetOutput()
    grid = getattr(model, f"vtk{kind}")()
    grid.SetDimensions(9, 7, 1)
    if kind == "RectilinearGrid":
        for axis, points in zip("XYZ", (X, Y, [0.0]), strict=True):
            getattr(grid, f"Set{axis}Coordinates")(numpy_to_vtk(np.array(points), deep=True))
    else:
        positions = np.array([(x, y, 0) for y in Y for x in X])
        grid.SetPoints(vtkPoints(data=numpy_to_vtk(positions, deep=True)))
    return grid


def save_vtk(path, grid, binary=True, **places):
    from vtkmodules import vtkIOLegacy, vtkIOXML
    from vtkmodules.util.numpy_support import numpy_to_vtk

    for place, arrays in places.items():
        for name, values in arrays.items():
            rows = values.swapaxes(0, 1).reshape(-1, *values.shape[2:])
            array = numpy_to_vtk(rows, deep=True)
            array.SetName(name)
            getattr(grid, f"Get{place.title()}Data")().AddArray(array)
    if path.endswith(".vtk"):
        writer = vtkIOLegacy.vtkDataSetWriter(file_type=2 if binary else 1)
    else:
        writer = vtkIOXML.vtkXMLDataSetWriter()
    writer.SetFileName(path)
    writer.SetInputData(grid)
    writer.Write()


KINDS = {"vti": "ImageData", "vtr": "RectilinearGrid", "vts": "StructuredGrid"}
KINDS |= {"vtu": "UnstructuredGrid"}


@needs("vtkmodules")
@pytest.mark.parametrize("place", ["point", "cell"])
@pytest.mark.parametrize("legacy", [False, True])
@pytest.mark.parametrize("suffix", KINDS)
def test_vtk(suffix, legacy, place):
    u = U[:3] if place == "point" else U[:3, 1:, 1:]
    for i, frame in enumerate(u):
        arrays = {"p": frame, "v": np.stack([-frame, 2 * frame, 0 * frame], -1)}
        path = f"flow_{i}.{'vtk' if legacy else suffix}"
        time = {"TimeValue": np.full((1, 1), T[i])}
        save_vtk(
            path,
            vtk_grid(KINDS[suffix]),
            i > 0,
            field=time,
            **{place: arrays | {"H": u[0].round()}},
        )
    data = pdecast.open(".").isel(trajectory=0)
    x, y = (X, Y) if place == "point" else (X[1:] - 0.125, Y[1:] - 0.25)
    dims = ("time", "x", "y")
    expected = xr.Dataset(
        {"p": (dims, u), "v_x": (dims, -u), "v_y": (dims, 2 * u)},
        {"time": T[:3], "x": x, "y": y, "H": (dims[1:], u[0].round())},
    )
    xr.testing.assert_allclose(data, expected, rtol=1e-9)


@needs("vtkmodules")
def test_a_collection_gives_the_times_and_fields_choose_points_or_cells():
    for i in range(3):
        save_vtk(f"{i}.vti", vtk_grid("ImageData"), point={"u": U[i]}, cell={"c": U[i, 1:, 1:]})
    sets = "".join(f'<DataSet timestep="{T[i]}" part="0" file="{i}.vti"/>' for i in range(3))
    Path("run.pvd").write_text(f"<VTKFile><Collection>{sets}</Collection></VTKFile>")
    for source in ("run.pvd", ".", "*"):
        data = pdecast.open(source)
        np.testing.assert_array_equal(data["time"], T[:3])
        np.testing.assert_array_equal(data["u"][0], U[:3])
    np.testing.assert_array_equal(pdecast.open(".", fields="c")["c"][0], U[:3, 1:, 1:])


@needs("vtkmodules")
@pytest.mark.parametrize("name", ["a.vti", "binary.vtk", "ascii.vtk"])
def test_a_truncated_vtk_file_is_refused_in_one_line(name, capfd):
    save_vtk(name, vtk_grid("ImageData"), name != "ascii.vtk", point={"u": U[0]})
    os.truncate(name, Path(name).stat().st_size - 200)
    with pytest.raises(PdecastError, match="truncated"):
        pdecast.open(name)
    assert capfd.readouterr().err == ""


@needs("vtkmodules")
def test_vtk_as_a_solver_prints_it():
    head = "# vtk DataFile Version 2.0\nrun\nASCII\nDATASET STRUCTURED_POINTS\nDIMENSIONS 9 7 1\n"
    head += "ORIGIN 0 0 0\nSPACING 1 1 1\nPOINT_DATA 63\n"
    for i in range(3):
        arrays = (
            f"SCALARS {n} double\nLOOKUP_TABLE default\n" + "\n".join(map(str, U[i].T.ravel()))
            for n in "uv"
        )
        Path(f"{i}.vtk").write_text(head + "\n".join(arrays))
    np.testing.assert_array_equal(pdecast.open(".")["v"][0], U[:3])
    os.truncate("2.vtk", Path("2.vtk").stat().st_size - 40)
    with pytest.raises(PdecastError, match=r"2\.vtk; is it truncated"):
        pdecast.open(".")


@needs("vtkmodules")
def test_a_curved_vtk_grid_is_no_box():
    grid = vtk_grid("StructuredGrid")
    grid.GetPoints().SetPoint(12, 1.8, -0.45, 0)
    save_vtk("a.vts", grid, point={"u": U[0]})
    with pytest.raises(PdecastError, match="not a box"):
        pdecast.open("a.vts")


@pytest.mark.parametrize(
    "head",
    [
        "# vtk DataFile Version 3.0\nu\nASCII\nDATASET STRUCTURED_POINTS\nDIMENSIONS 999 999 999\n",
        '<VTKFile><ImageData WholeExtent="0 399 0 399 0 399"><PointData>'
        '<DataArray Name="v" NumberOfComponents="3"/>',
    ],
    ids=["legacy", "XML"],
)
def test_a_vtk_file_past_the_limit_is_refused_unread(head):
    Path("large.vtk").write_text(head)
    with pytest.raises(PdecastError, match="past the limit"):
        pdecast.open("large.vtk")


def appended(path, frames):
    for frame in frames:
        tifffile.imwrite(path, frame, append=True)


def by_pillow(path, frames, **options):
    first, *rest = map(Image.fromarray, frames)
    first.save(path, save_all=True, append_images=rest, **options)


@pytest.mark.parametrize(
    "save",
    [
        tifffile.imwrite,
        lambda path, frames: tifffile.imwrite(path, frames, byteorder=">", bigtiff=True),
        lambda path, frames: tifffile.imwrite(path, frames, compression="zlib"),
        lambda path, frames: tifffile.imwrite(path, frames, imagej=True),
        lambda path, frames: tifffile.imwrite(path, frames, ome=True, metadata={"axes": "TYX"}),
        appended,
        by_pillow,
        pytest.param(lambda *a: by_pillow(*a, compression="tiff_lzw"), marks=needs("imagecodecs")),
    ],
    ids=range(8),
)
def test_tiff(save):
    save("stack.tif", U.astype(np.float32))
    field = pdecast.open("stack.tif")["u"][0]
    assert field.dims == ("time", "y", "x")
    np.testing.assert_array_equal(field, U.astype(np.float32))
    np.testing.assert_array_equal(field[4, 1:3], U[4, 1:3].astype(np.float32))
    os.truncate("stack.tif", Path("stack.tif").stat().st_size // 3)
    with pytest.raises(PdecastError, match="truncated"):
        pdecast.open("stack.tif").load()


def test_a_hyperstack_has_channels_and_spacings():
    metadata = {"axes": "TCYX", "finterval": 0.5, "unit": "um"}
    frames = np.stack([U, -U], 1).astype(np.float32)
    tifffile.imwrite("a.tif", frames, imagej=True, metadata=metadata, resolution=(4, 2))
    data = pdecast.open("a.tif")
    np.testing.assert_array_equal(data["u_1"][0], frames[:, 1])
    assert [data[dim].values[1] for dim in ("time", "x", "y")] == [0.5, 0.25, 0.5]


def test_a_tiff_page_past_the_limit_is_refused_unread():
    tifffile.imwrite("large.tif", shape=(2**14, 2**14), dtype=np.uint8)
    with pytest.raises(PdecastError, match="past the limit"):
        pdecast.open("large.tif")


def save_grib(path, messages, edition=2):
    import eccodes

    grid = {"Ni": 7, "Nj": 9, "iDirectionIncrementInDegrees": 1, "jDirectionIncrementInDegrees": 2}
    for corner, (lat, lon) in {"First": (16, 0), "Last": (0, 6)}.items():
        grid[f"latitudeOf{corner}GridPointInDegrees"] = lat
        grid[f"longitudeOf{corner}GridPointInDegrees"] = lon
    with Path(path).open("wb") as file:
        for keys, values in messages:
            message = eccodes.codes_grib_new_from_samples(f"regular_ll_sfc_grib{edition}")
            for key, value in (grid | {"bitsPerValue": 24, "dataTime": 0} | keys).items():
                eccodes.codes_set(message, key, value)
            if values is not None:
                eccodes.codes_set_values(message, values.ravel())
            eccodes.codes_write(message, file)
            eccodes.codes_release(message)


@needs("cfgrib")
@pytest.mark.parametrize("edition", [1, 2])
@pytest.mark.parametrize("layout", ["analyses", "steps", "files"])
def test_grib(edition, layout):
    messages = [
        (
            {"shortName": name}
            | ({"dataDate": 20240101 + i} if layout == "analyses" else {"step": 24 * i}),
            sign * U[i],
        )
        for i in range(3)
        for name, sign in [("2t", 1), ("10u", -1)]
    ]
    names = ["0.grib", "1.grib", "2.grib"] if layout == "files" else ["0.grib"]
    for name, numbers in zip(names, np.split(np.arange(6), len(names)), strict=True):
        save_grib(name, [messages[number] for number in numbers], edition)
    data = pdecast.open("*.grib")
    np.testing.assert_allclose(data["t2m"][0], U[:3], atol=1e-5)
    np.testing.assert_allclose(data["u10"][0], -U[:3], atol=1e-5)
    np.testing.assert_array_equal(data["latitude"], np.arange(16, -1, -2))
    assert np.diff(data["time"]).tolist() == [86400, 86400]
    assert data["time"].attrs["units"].startswith("seconds since 1970")
    assert sorted(each.name for each in Path().iterdir()) == names


@needs("cfgrib")
def test_grib_forecasts_that_overlap_are_trajectories():
    starts = [(day, i) for day in range(2) for i in range(3)]
    save_grib("a.grib", [({"dataDate": 20240101 + d, "step": 24 * i}, U[i] + d) for d, i in starts])
    (field,) = pdecast.open("a.grib").values()
    np.testing.assert_allclose(field, [U[:3], U[:3] + 1], atol=1e-5)


@needs("cfgrib")
def test_grib_that_is_truncated_or_past_the_limit():
    save_grib("a.grib", [({"step": i}, U[i]) for i in range(3)])
    os.truncate("a.grib", Path("a.grib").stat().st_size - 20)
    with pytest.raises(PdecastError, match="truncated"):
        pdecast.open("a.grib")
    save_grib("b.grib", [({"Ni": 2**14, "Nj": 2**14, "numberOfDataPoints": 2**28}, None)])
    with pytest.raises(PdecastError, match="past the limit"):
        pdecast.open("b.grib")


@pytest.mark.parametrize(("head", "extra"), [(b"GRIB\0\0\0\2", "grib"), (b"<VTKFile>", "vtk")])
def test_a_missing_library_is_named_by_its_extra(monkeypatch, head, extra):
    monkeypatch.setattr(imports, "find_spec", lambda _: None)
    Path("file").write_bytes(head)
    with pytest.raises(PdecastError, match=rf"pdecast\[{extra}\]"):
        pdecast.open("file")


@pytest.mark.parametrize("archive", [True, False])
def test_torch(archive):
    u = torch.tensor(U, requires_grad=True)
    grid = {"t": torch.tensor(T), "x": X.tolist(), "y": torch.tensor(Y), "title": "run"}
    stored = {"u": u, "frames": list(-u), "short": u.bfloat16(), "grid": grid}
    torch.save(stored, "run.pt", _use_new_zipfile_serialization=archive)
    data = pdecast.open("run.pt").isel(trajectory=0)
    expected = xr.DataArray(U, {"time": T, "x": X, "y": Y})
    xr.testing.assert_equal(data["u"], expected)
    xr.testing.assert_equal(data["frames"], -expected)
    xr.testing.assert_allclose(data["short"], expected, rtol=1e-2)


def test_torch_loads_nothing_but_tensors():
    class Writes:
        def __reduce__(self):
            return os.mkdir, ("written",)

    torch.save({"u": torch.tensor(U), "more": Writes()}, "run.pt")
    with pytest.raises(PdecastError, match="never unpickled"):
        pdecast.open("run.pt")
    assert not Path("written").exists()


def test_a_tensor_past_the_limit_is_refused_unread():
    torch.save(torch.ones(1).expand(20, 2**13, 2**13), "large.pt")
    with pytest.raises(PdecastError, match="past the limit"):
        pdecast.forecast("large.pt", time_axis=0)


def test_a_pair_of_starts_and_solutions_shows_which_axis_is_time():
    runs = torch.tensor(U).permute(2, 1, 0)
    torch.save({"x": runs[..., 0], "y": runs}, "pairs.pt")
    np.testing.assert_array_equal(pdecast.open("pairs.pt")["y"], U.transpose(2, 0, 1))


@pytest.mark.skipif(not REAL.exists(), reason="the third-party sample files are absent")
def test_a_pattern_over_pyclaws_files_is_its_series():
    folder = REAL / "pyclaw_acoustics_ascii"
    xr.testing.assert_equal(pdecast.open(folder / "*"), pdecast.open(folder))


@pytest.mark.skipif(not REAL.exists(), reason="the third-party sample files are absent")
def test_neuraloperators_pairs_of_starts_and_solutions():
    path = REAL / "neuraloperator_burgers.pt"
    data = pdecast.open(path)
    assert dict(data.sizes) == {"trajectory": 400, "time": 17, "x": 16}
    np.testing.assert_array_equal(data["y"], torch.load(path, weights_only=True)["y"])
