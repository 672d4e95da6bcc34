"""CSV and text, as pandas, NumPy and spreadsheets save them."""

import os

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import pdecast
from pdecast import PdecastError

T, X, Y = 0.25 * np.arange(7), 0.5 + 0.75 * np.arange(8), np.array([-1.0, 0.0, 1.5])
U = np.sin(X - T[:, None])
RUN = xr.Dataset({"u": (("time", "x"), U)}, {"time": T, "x": X})
LONG = RUN.to_dataframe().reset_index()
WIDE = pd.DataFrame(U, pd.Index(T, name="t"), X)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "table.csv"

    def opened(content, **options):
        if callable(content):
            content(path)
        else:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return pdecast.open(path, **options).isel(trajectory=0).load()

    return opened


@given(
    table=st.sampled_from([LONG, LONG.sample(frac=1, random_state=0), WIDE.reset_index()]),
    dialect=st.sampled_from([",.", ";.", ";,", "\t.", "\t,", " .", " ,", "|.", ",,"]),
    quoting=st.sampled_from([0, 1]),
    above=st.sampled_from(
        [
            [],
            ["Run 3"],
            ["# a b c", ""],
            ["Heat, in 1D{s}{s}", "nu{s}0.1{s}", "{s}{s}"],
            ["sep={s}"],
        ]
    ),
    below=st.sampled_from([[], [""], ["{s}{s}", "End of data"]]),
    trailing=st.integers(0, 2),
    mark=st.sampled_from(["", "\ufeff"]),
    end=st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_a_spreadsheets_habits_change_nothing(
    read, table, dialect, quoting, above, below, trailing, mark, end
):
    separator, decimal = dialect
    table = table.rename(columns=lambda name: str(name).replace(".", decimal))
    rows = table.to_csv(sep=separator, decimal=decimal, quoting=quoting, index=False).splitlines()
    rows = [row + separator * trailing for row in rows]
    above, below = ([line.format(s=separator) for line in lines] for lines in (above, below))
    xr.testing.assert_equal(read(mark + end.join([*above, *rows, *below])), RUN)


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (LONG.to_csv(), {}),
        (LONG[["u", "x", "time"]].assign(step=LONG.index // 8, z=0).to_csv(index=False), {}),
        (LONG.to_csv(index=False).replace("0.25,0.5,", "\ntime,x,u\n0.25,0.5,"), {}),
        (LONG.set_axis(["Zeit", "x", "u"], axis=1).to_csv(), {"time_axis": "Zeit"}),
        (LONG.to_csv(header=False, index=False), {"time_axis": 0}),
        (LONG.assign(v=1).melt(["time", "x"]).to_csv(index=False), {"fields": "u"}),
        (lambda path: np.savetxt(path, LONG, header="t x u"), {}),
        (lambda path: np.savetxt(path, LONG, delimiter=", ", header="run 1\nt, x, u"), {}),
        (LONG.assign(**{f"c{n}": LONG["u"] for n in range(7)}).to_csv(), {"fields": "u"}),
        (WIDE.to_csv(), {}),
        (WIDE.rename(index=str).to_csv(sep=";", decimal=","), {}),
        (WIDE.to_csv(index_label=r"t\x"), {}),
        (WIDE.add_prefix("x=").to_csv(), {}),
        (WIDE.T.add_prefix("t=").to_csv(index_label="x"), {}),
        (WIDE.T.to_csv(index_label="x"), {}),
        (WIDE.reset_index().to_csv(), {}),
        (WIDE.to_csv(index_label=""), {"time_axis": 0}),
        (lambda path: np.savetxt(path, np.block([[0, X], [T[:, None], U]])), {"time_axis": 0}),
    ],
    ids=range(18),
)
def test_layouts_with_coordinates(read, content, options):
    xr.testing.assert_equal(read(content, **options).reset_coords(drop=True), RUN)


@pytest.mark.parametrize(
    "content",
    [
        lambda path: np.savetxt(path, U),
        lambda path: np.savetxt(path, U, header="my last run", footer="done", delimiter=","),
        lambda path: np.savetxt(path, np.column_stack([T, U])),
        pd.DataFrame(U).to_csv(),
        pd.DataFrame(U).to_csv(index=False),
        pd.DataFrame(U).to_csv(index_label="Unnamed: 0"),
        pd.DataFrame(U).to_csv(header=False),
        pd.DataFrame(U).add_prefix("u").to_csv(index_label=False),
        pd.DataFrame(U, columns=list("abcdefgh")).to_csv(index=False),
        pd.DataFrame(U, columns=X).to_csv(index=False),
    ],
    ids=range(10),
)
def test_indices_and_headers_of_a_matrix_are_no_values(read, content):
    np.testing.assert_array_equal(read(content, time_axis=0)["u"], U)


@pytest.mark.parametrize(
    "values",
    [np.exp(-T[:, None] - X), T[:, None] + X, np.tanh(X - 3 - T[:, None]), np.where(X > 1, U, 5)],
    ids=range(4),
)
def test_an_edge_that_runs_one_way_is_no_coordinate(read, values):
    for matrix in (values, values.T):
        text = pd.DataFrame(matrix).to_csv(index=False, header=False)
        np.testing.assert_array_equal(read(text, time_axis=0)["u"], matrix)


def test_fields_masks_units_and_static_fields_of_a_long_table(read):
    run = xr.Dataset({"T": RUN["u"] + xr.DataArray(Y, {"y": Y}), "H": np.cos(RUN["x"])})
    run["T"][:, 2, 1] = np.nan
    table = run.to_dataframe(["time", "x", "y"]).dropna().rename(columns={"T": "T [K]"})
    data = read(table.assign(note="ok").to_csv())
    np.testing.assert_array_equal(data["T"], run["T"])
    assert (list(data), data["T"].attrs["units"], data["H"].dims) == (["T"], "K", ("x", "y"))


def test_blocks_of_lines_are_frames(read):
    frames = U[:, :, None] * np.cos(np.arange(6))
    blocks = (pd.DataFrame(each).to_csv(index=False, header=False) for each in frames)
    np.testing.assert_array_equal(read("# next\n".join(blocks))["u"], frames)


@pytest.mark.parametrize(
    "pattern", ["%Y-%m-%d", "%Y-%m-%dT%H:%MZ", "%d.%m.%Y %H:%M", "%m/%d/%y", "%d-%b-%y"]
)
def test_dates(read, pattern):
    dated = RUN.assign_coords(time=pd.date_range("2024-01-28", periods=7))
    for table in (dated.to_dataframe(), dated["u"].to_pandas()):
        data = read(table.to_csv(date_format=pattern))
        np.testing.assert_array_equal(data["u"], U)
        assert data["time"].values.tolist() == list(range(7))
        assert data["time"].attrs["units"].startswith("days since 2024-01-28")


CLEAN = LONG.round(3).to_csv(index=False)
SCATTERED = LONG.assign(x=np.sin(np.arange(56) // 7), y=np.cos(np.arange(56) // 7), time=[*T] * 8)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (CLEAN.replace(",u", ",u in °C").encode("cp1252"), "not UTF-8"),
        (CLEAN.replace("0.479\n", "#DIV/0!\n", 1), "line 2 .* '#DIV/0!'"),
        (CLEAN.replace(",", ";").replace("0.479\n", "1,234.5\n", 1), "decimal mark"),
        (CLEAN.rpartition(",")[0], "line 57 .* 2 cells.* truncated"),
        (CLEAN.replace("0.25,0.5,", "0.25,0.5,7,"), "line 10 .* 4 cells"),
        (CLEAN + "0.0,0.5,9\n", "line 58 .* repeats the time, x"),
        (CLEAN.replace("0.25,0.5,", "0.25,,"), "line 10 .* lacks"),
        (SCATTERED[["time", "x", "y", "u"]].to_csv(index=False), "scattered points"),
        (WIDE.set_axis([f"0{d}/02/2024" for d in range(1, 8)]).to_csv(), "day or the month"),
        (pd.concat({0: WIDE, 1: WIDE, 2: WIDE}, names=["y"]).to_csv(), "repeat their t"),
        (CLEAN.replace("0.0,0.5,", "about 0,0.5,"), "line 2 .* 'about 0'"),
        (CLEAN.replace("0.25,0.5,", "inf,0.5,"), "line 10 .* lacks"),
        (WIDE.rename(columns={2: "#REF!"}).to_csv(), "'#REF!' among its coordinates"),
        (pd.DataFrame(U).to_csv(), "--time-axis"),
        ("1,5\n2,5\n3,25\n", "decimal comma or a separator"),
        ("name,remark\nAnn,none\n", "no table"),
        ("time,x,u\n", "no table"),
    ],
    ids=range(18),
)
def test_a_refusal_names_the_cause(read, content, message):
    with pytest.raises(PdecastError, match=message):
        read(content)


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    (path := tmp_path / "large.csv").write_text(CLEAN * 100)
    os.truncate(path, 2**28 + 1)
    with pytest.raises(PdecastError, match="bytes, past the limit"):
        pdecast.open(path)


def blocks(title, columns, gap="\n\n"):
    """A block of lines for each frame, with its points in the first column."""
    tables = (pd.DataFrame(columns(u)).to_csv(sep=" ", index=False, header=False) for u in U)
    return gap.join(title.format(t) + table for t, table in zip(T, tables, strict=True))


def comsol(separator):
    names = separator.join(f"T (K) @ t={t:g}{separator}c (mol/m^3) @ t={t:g}" for t in T)
    values = np.column_stack([X, *(each for u in U for each in (u, u**2))])
    rows = pd.DataFrame(values).to_csv(index=False, header=False).replace(",", separator)
    return f"% Model:  heat.mph\n% Nodes:  8\n% x{separator}{names}\n{rows}"


@pytest.mark.parametrize(
    ("content", "field"),
    [
        (blocks("# t = {}\n", lambda u: np.c_[X, u]), "u"),
        (blocks("# time: {}\n# x h q\n", lambda u: np.c_[X, u, u**2]), "h"),
        (blocks(" t = {}\n", lambda u: np.c_[X, u, u**2], gap=""), "u0"),
        (blocks("ZONE I=8, SOLUTIONTIME={}\n", lambda u: np.c_[X, u], gap=""), "u"),
        (comsol(","), "T"),
        (comsol("     "), "T"),
        (LONG.pivot(index="time", columns="x").to_csv(), "u"),
        (LONG.to_csv(index=False, float_format="%.16E").replace("E", "D"), "u"),
    ],
    ids=["gnuplot", "named", "bare titles", "zones", "COMSOL csv", "COMSOL", "pivot", "Fortran"],
)
def test_other_programs_tables(read, content, field):
    xr.testing.assert_allclose(read(content)[field], RUN["u"])


def test_frames_in_2d_as_blocks_or_as_columns(read):
    field = RUN["u"] * xr.DataArray(2 + Y, {"y": Y})
    rows = field.to_dataframe("u")
    wide = rows["u"].unstack("time").to_csv()
    scans = [[rows.loc[t].loc[[x]].to_csv(sep=" ", header=False) for x in X] for t in T]
    gnuplot = "# x y u\n" + "\n\n".join("\n".join(frame) for frame in scans)
    for content in (wide, gnuplot):
        xr.testing.assert_allclose(read(content, dt=0.25)["u"], field)


def test_dates_across_the_top(read):
    days = pd.date_range("2024-01-29", periods=7)
    opened = read(pd.DataFrame(U.T, pd.Index(X, name="x"), days).to_csv())
    np.testing.assert_allclose(opened["u"], U)
    np.testing.assert_array_equal(xr.decode_cf(opened)["time"], days)


def test_numbered_temperatures_are_no_times(read):
    opened = read(WIDE.set_axis([f"T{n}" for n in range(8)], axis="columns").to_csv())
    np.testing.assert_allclose(opened["T"], U)


def test_a_ramp_that_decays_is_no_row_of_coordinates(read):
    u = X / (1 + 4 * T[:, None])
    np.testing.assert_allclose(read(lambda path: np.savetxt(path, u), time_axis=0)["u"], u)


def test_octaves_variables_are_not_run_together(read):
    text = "# Created by Octave 9\n# name: u\n 1 2 3\n 4 5 6\n\n# name: x\n 0 1 2\n"
    with pytest.raises(PdecastError, match="save it with -v7"):
        read(text, time_axis=0)


@pytest.mark.parametrize("frame", [LONG, LONG.set_index(["time", "x"]), WIDE])
def test_a_data_frame_is_read_as_its_file_would_be(frame):
    xr.testing.assert_allclose(pdecast.open(frame)["u"][0], RUN["u"])
