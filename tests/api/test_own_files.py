from pathlib import Path

import numpy as np
import pytest
import xarray as xr

from pdecast.api.preprocess.own_files import OwnFiles
from pdecast.errors import PdecastError
from pdecast.sources.readers.choices import Choices
from pdecast.trajectories import streams
from pdecast.trajectories.contract import grid_of
from pdecast.trajectories.splits import split
from pdecast.trajectories.store import open_store, write_streams

REAL = Path(__file__).parents[3] / "shared/data/real"
X, TIMES = np.arange(32) / 32, np.arange(40) / 50


def wave(times=TIMES, x=X, phase=0.0):
    u = np.sin(2 * np.pi * (x - times[:, None] + phase))
    return xr.Dataset({"u": (("t", "x"), u), "v": (("t", "x"), u**2)}, {"t": times, "x": x})


@pytest.fixture
def imported(tmp_path, monkeypatch):
    monkeypatch.setattr(streams, "STRETCH_BYTES", 9 * 2 * 32 * 8)

    def run(*sources, **options):
        paths = []
        for number, source in enumerate(sources):
            paths.append(source if isinstance(source, Path) else tmp_path / f"run{number}.nc")
            if not paths[-1].exists():
                source.to_netcdf(paths[-1])
        defaults = {
            "choices": Choices(),
            "skip": 0,
            "every": 1,
            "frames": None,
            "shape": None,
            "join": None,
        }
        write_streams(
            tmp_path / "s.zarr", OwnFiles(name="mine", **defaults | options).streams(paths)
        )
        return open_store(tmp_path / "s.zarr")

    return run


JITTER = np.r_[0, np.random.default_rng(0).uniform(-2e-3, 2e-3, 38), 0]


@pytest.mark.parametrize(
    "saved",
    [
        pytest.param(wave(), id="clean"),
        pytest.param(wave(x=X[::-1]).transpose("x", "t"), id="descending, time last"),
        pytest.param(wave(x=np.arange(33) / 32), id="repeated end"),
        pytest.param(wave(np.r_[TIMES[:20], TIMES[17:]]), id="restart"),
        pytest.param(wave(TIMES + JITTER), id="uneven times"),
    ],
)
def test_a_file_as_it_is_really_saved_gives_the_clean_data_set(imported, saved):
    data = imported(saved)
    grid = grid_of(data)
    assert (grid.dataset, grid.periodic, grid.interval) == ("mine", (True,), pytest.approx(0.02))
    np.testing.assert_allclose(data["u"][0], wave()["u"], atol=1e-6)


def test_files_are_trajectories_whatever_their_first_time_and_order_of_fields(imported):
    later = wave(TIMES + 7, phase=0.3)[["v", "u"]]
    data = imported(wave(), later, wave(), skip=2, every=2, frames=10, shape=(16,))
    assert data["content_id"].values.tolist() == [0, 1, 0]
    assert grid_of(data).interval == pytest.approx(0.04)
    np.testing.assert_allclose(data["u"][1], later["u"][2:22:2].coarsen(x=2).mean())


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (wave(TIMES[:30]), r"run1\.nc has 30 frames"),
        (wave(2 * TIMES), r"run1\.nc: its frames are 0\.04 apart"),
        (wave(x=X[::2]), r"run1\.nc: its grid is not"),
        (wave()[["u"]], r"run1\.nc: its fields .* `fields:`"),
        (wave().where(wave()["t"] != 0.5), r"run1\.nc: at time 0\.5 .* gaps"),
    ],
)
def test_files_that_do_not_belong_together_are_refused_by_name(imported, other, message):
    with pytest.raises(PdecastError, match=message):
        imported(wave(), other)


@pytest.mark.parametrize(
    "spans", [[(0, 20), (20, 40)], [(15, 40), (0, 25)], [(n, n + 1) for n in range(40)]]
)
def test_stretches_of_one_run_are_joined_and_never_taken_for_separate_runs(imported, spans):
    stretches = [wave(TIMES[start:stop]) for start, stop in spans]
    with pytest.raises(PdecastError, match="follow each other in time"):
        imported(*stretches)
    np.testing.assert_allclose(imported(*stretches, join="time")["u"], wave()["u"].values[None])


@pytest.mark.skipif(not REAL.exists(), reason="the third-party sample files are absent")
def test_a_real_masked_monthly_file_is_split_by_time(imported):
    data = imported(REAL / "iris_ostia_monthly.nc")
    assert grid_of(data).mask.mean() == pytest.approx(0.26, abs=0.01)
    assert [part.sizes["time"] for part in split(data, "auto", 16).values()] == [20, 17, 17]
