from itertools import islice

import numpy as np
import pytest

from pdecast.sources.simulate.shallow_water import ShallowWater, share_inside_disc, solve


@pytest.mark.parametrize("shape", [(32, 32), (15, 24)])
@pytest.mark.parametrize("radius", [0.3, 0.625, 2.7])
def test_shares_of_the_disc_match_a_count_of_points(shape, radius):
    fine = ShallowWater().grid((50 * shape[0], 50 * shape[1]), 1)
    inside = np.hypot(*np.ix_(*(axis.points for axis in fine.axes))) < radius
    counted = inside.reshape(shape[0], 50, shape[1], 50).mean(axis=(1, 3))
    shares = share_inside_disc(ShallowWater().grid(shape, 1), radius)
    assert shares == pytest.approx(counted, abs=5e-3)


def test_every_run_starts_differently_on_a_coarse_grid():
    grid = ShallowWater().grid((32, 32), 0.01)
    starts = (next(ShallowWater().run(index, 0, grid).frames) for index in range(200))
    assert len({start.astype(np.float32).tobytes() for start in starts}) == 200


@pytest.mark.parametrize("gravity", [1, 4])
def test_a_straight_dam_follows_stokers_solution_and_its_bore_leaves(gravity):
    grid = ShallowWater().grid((400, 4), 1 / np.sqrt(gravity))
    x = grid.axes[0].points
    start = np.where(x < 0, 2.0, 1.0)[None, :, None].repeat(4, axis=2)
    _, early, _, late = (frame[0, :, 0] for frame in islice(solve(start, grid, gravity=gravity), 4))
    middle, bore_speed = 1.45384, 1.33557
    assert early[200] == pytest.approx(middle, rel=1e-3)
    assert x[np.argmin(np.diff(early))] == pytest.approx(bore_speed, abs=0.025)
    assert late[200:] == pytest.approx(middle, rel=1e-2)


def test_a_round_dam_keeps_its_volume_and_symmetry():
    run = ShallowWater().run(0, 0, ShallowWater().grid((48, 48), 0.25))
    first, *_, last = (frame[0] for frame in islice(run.frames, 4))
    volume = 25 + np.pi * run.parameters["dam_radius"] ** 2
    assert [25 * first.mean(), 25 * last.mean()] == pytest.approx([volume] * 2, rel=1e-12)
    assert last == pytest.approx(np.rot90(last), abs=1e-10)
    assert last[24, 24] < 1


def test_an_empty_range_of_radii_is_refused():
    with pytest.raises(ValueError, match="min_radius"):
        ShallowWater(min_radius=0.7)
