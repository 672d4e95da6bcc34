import numpy as np
import pytest

from builders import unit_grid
from pdecast.forecasters.auto import Auto
from pdecast.forecasters.base import Forecast
from pdecast.forecasters.blend import Blend, power_law
from pdecast.forecasters.terms.model import Terms
from pdecast.forecasters.trivial import Linear

ONES, GRID = np.ones((1, 16, 1, 4)), unit_grid((4,))


class Drifting:
    """On frames of ones, it errs by 0.001 lead²."""

    def forecast(self, context, steps, grid):
        return Forecast(1 + 1e-3 * np.arange(1, steps + 1.0)[:, None, None] ** 2 * ONES[:, :1])


class Fitted:
    def __init__(self, held):
        self.known = {"step_error": np.array([4e-3]), "held": np.array([held])}

    def forecast(self, context, steps, grid):
        return Forecast(ONES[:, :steps], **self.known)


def test_the_equation_gets_the_leads_at_which_it_should_be_better_until_it_stalls():
    good, stalled = (Blend(Drifting(), Fitted(held), 1).forecast(ONES, 16, GRID) for held in (0, 2))
    assert good.by_terms[0, [0, 3, 15]] == pytest.approx([1 / 17, 1 / 2, 16 / 17])
    assert good.values[0, 3] == pytest.approx(1.008)
    np.testing.assert_array_equal(stalled.by_terms[0], [*good.by_terms[0, :14], 0, 0])


@pytest.mark.parametrize("power", [0.5, 1, 2])
def test_errors_that_follow_a_power_law_are_continued_by_it(power):
    errors = 1e-3 * np.arange(1, 33) ** power
    assert power_law(errors[:4], 32) == pytest.approx(errors)


def test_auto_fits_terms_once_for_a_blend_and_for_itself(exact, monkeypatch):
    fits, fit = [], Terms.contest
    monkeypatch.setattr(Terms, "contest", lambda *given: fits.append(len(given[1])) or fit(*given))
    Auto({"network": Blend(Linear(), Terms(), 2)}).forecast(exact.context, 4, exact.grid)
    assert fits == [12, 16]
