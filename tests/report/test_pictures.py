"""What a picture cannot show is marked, and no two of its lines look alike."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex

from own_study import sample
from pdecast.report import curves, llm_curves, pictures
from pdecast.report.glossary import YARDSTICKS
from pdecast.report.movies import Movie
from pdecast.report.rollout import Rollout
from pdecast.report.scale import BEYOND, BEYOND_THE_SCALE, MISSING
from pdecast.report.style import Palette

PALETTE = Palette([], [])


def colours_of(image):
    return {to_hex(np.divide(colour, 255)) for _, colour in image.getcolors()}


@pytest.mark.parametrize(("error", "is_marked"), [(0, False), (0.01, False), (1, True)])
def test_cells_beyond_a_scale_are_marked_and_only_then_does_the_caption_say_so(error, is_marked):
    rollout = Rollout.of({"terms": sample((12, 10), 1e-6), "avit": sample((12, 10), error)})
    movie = Movie.of(rollout, PALETTE)
    assert [BEYOND in colours_of(p.strip) for p in movie.forecasts["avit"]] == [is_marked] * 2
    assert list(rollout.marks()) == [BEYOND_THE_SCALE] * is_marked
    # A runaway neither marks nor blanks the others, whose error has a scale of its own.
    forecast, small = (colours_of(panel.strip) for panel in movie.forecasts["terms"])
    assert BEYOND not in forecast | small
    assert len(forecast) > 40
    assert len(small) == 16


def test_at_a_glance_the_errors_of_the_first_five_share_a_scale():
    rollout = Rollout.of({str(n): sample((12, 10), 0.01 * n) for n in range(1, 8)}).at_a_glance()
    assert [each.high for each in rollout.error_scales.values()] == pytest.approx([0.8] * 5)


@pytest.mark.parametrize("shape", [(12,), (12, 10), (12, 10, 3)])
def test_a_forecast_that_is_not_finite_is_drawn_in_any_dimension(shape):
    broken = sample(shape, 0)
    broken["forecast"][-2], broken["forecast"][-1] = np.inf, np.nan
    rollout = Rollout.of({"avit": broken}).at([1, 15, 16], 64)
    pictures.along_the_rollout(rollout, PALETTE).draw_without_rendering()
    movie = Movie.of(rollout, PALETTE)
    assert len(movie.labelled_frames()) == 3
    if len(shape) > 1:
        last = movie.forecasts["avit"][0].frames[1:]
        assert list(map(colours_of, last)) == [{BEYOND}, {MISSING}]
    assert ("middle slice" in " ".join(rollout.marks())) == (len(shape) == 3)


def test_a_map_has_x_across_and_y_up_and_says_if_it_leaves_cells_out():
    spike = sample((12, 10), 0)
    spike["forecast"][:, :, 10, 8] = 99
    rollout = Rollout.of({"avit": spike}).at([1], 6)
    (frame,) = Movie.of(rollout, PALETTE).forecasts["avit"][0].frames
    sheet = pictures.along_the_rollout(rollout, PALETTE).axes[0].images[0].get_array()
    assert (frame.size, to_hex(np.divide(frame.getpixel((5, 0)), 255))) == ((6, 5), BEYOND)
    assert (sheet[5:] == np.asarray(frame)).all()
    assert "It shows 6×5 of the grid's 12×10 cells." in rollout.marks()


def test_no_two_lines_look_alike():
    def lines(models, **labels):
        return pd.DataFrame({"model": models, "label": range(len(models)), "decoder": ""} | labels)

    variants = lines(["avit"] * 20, variant=[f"width={n // 2}" for n in range(20)])
    theirs = lines(["Phi-4", "SmolLM3"], label=["a", "b"])
    for styles in (
        curves.styles_of(variants, PALETTE),
        llm_curves.styles_of(lines(list(YARDSTICKS)), theirs, PALETTE),
    ):
        looks = {(s["color"], s.get("ls", "-"), s.get("marker")) for s in styles.values()}
        assert len(looks) == len(styles)
