import numpy as np
import pytest

from builders import distinct, unit_grid
from pdecast.evaluation.rollouts import EvaluationSettings, evaluate
from pdecast.evaluation.tables import tables
from pdecast.forecasters.trivial import Persistence
from pdecast.trajectories.contract import make_trajectories

ENTRY = {"experiment": "e", "dataset": "d", "variant": "", "split": "test"}


def tabulated(values, folder, **settings):
    """Persistence, from the first two frames."""
    grid = unit_grid(values.shape[3:], fields=tuple("uvw"[: values.shape[2]]))
    data = make_trajectories(values, grid, distinct(len(values)))
    horizons = 1, values.shape[1] - 2
    errors = evaluate(Persistence(), data, 2, EvaluationSettings(horizons=horizons, **settings))
    errors.errors.assign(**ENTRY).to_csv(folder / "errors.csv", index=False)
    entry = ENTRY | {"model": "persistence", "run": folder.name, "seed": None, "show": []}
    return tables([entry], [str(folder / "errors.csv")], [])[0]


def with_errors(errors):
    """Two fields, in each of which persistence has these errors by trajectory and lead."""
    levels = 1 / (1 + np.pad(errors, ((0, 0), (2, 0))))
    return levels[:, :, None, None] * np.ones((2, 4))


def test_fields_are_summed_and_trajectories_averaged_before_the_leads_are_joined(tmp_path):
    table = tabulated(with_errors([[0.1, 0.1, 0.7], [0.1, 0.3, 0.1]]), tmp_path, gmean=True)
    (row,) = table[table["metric"] == "nrmse_gmean"].itertuples()
    assert (row.horizon, row.n) == (3, 2)
    assert row.value == pytest.approx(2 * np.cbrt(0.1 * 0.2 * 0.4), rel=1e-5)
    # The least of the resamples has the second trajectory twice, and the greatest has both.
    assert row.ci_low == pytest.approx(2 * np.cbrt(0.1 * 0.3 * 0.1), rel=1e-5)
    assert row.ci_high == pytest.approx(row.value)


def test_a_field_that_dies_away_gets_no_epsilon(tmp_path):
    values = with_errors([[1.0]]) * np.array([1, 1e-7, 1e-7])[:, None, None]
    table = tabulated(values, tmp_path, gmean=True).set_index("metric")
    assert table["value"]["nrmse_gmean"] == pytest.approx(2, rel=1e-5)


def test_the_other_rows_are_as_without_it(tmp_path):
    values = with_errors([[0.1, 0.1, 0.7], [0.1, 0.3, 0.1]])
    table, plain = tabulated(values, tmp_path, gmean=True), tabulated(values, tmp_path)
    assert table[table["metric"] != "nrmse_gmean"].equals(plain)


def test_it_is_the_score_that_apebench_computes(tmp_path):
    apebench = pytest.importorskip("apebench", reason="needs PDECAST_ENV=apebench")
    values = np.random.default_rng(0).normal(size=(3, 7, 2, 6, 6)) * [[[1]], [[50]]]
    metric = apebench.components.metric_dict["mean_nRMSE"]("mean_nRMSE")
    by_lead = [float(metric(values[:, 1], values[:, frame])) for frame in range(2, 7)]
    table = tabulated(values, tmp_path, gmean=True).set_index("metric")
    assert table["value"]["nrmse_gmean"] == pytest.approx(np.exp(np.log(by_lead).mean()), rel=1e-5)
