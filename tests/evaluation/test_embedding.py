import numpy as np
import pytest

from builders import distinct, unit_grid
from pdecast.errors import PdecastError
from pdecast.evaluation import embedding
from pdecast.evaluation.embedding import EmbeddingSettings, embed
from pdecast.forecasters.base import Forecast
from pdecast.trajectories.contract import make_trajectories
from pdecast.trajectories.splits import split


class Emitter:
    """Emits a noisy θ that holds the context's decay rate, or else its amplitude."""

    def __init__(self, reads_physics):
        self.reads_physics, self.rng = reads_physics, np.random.default_rng(0)

    def forecast(self, context, steps, grid):
        last, before = context[:, -1, 0, 0], context[:, -2, 0, 0]
        signal = np.log(np.log(before / last)) if self.reads_physics else context[:, 0, 0, 1]
        theta = signal[:, None] * np.arange(20) + self.rng.normal(size=(len(context), 20))
        return Forecast(context[:, -1:], pointwise=theta)


@pytest.fixture
def splits(monkeypatch):
    # UMAP takes half a minute to compile itself. The smoke study runs it.
    monkeypatch.setattr(embedding, "_map", lambda thetas: {})
    rng, viscosity = np.random.default_rng(0), np.resize([0.01, 0.1, 1.0], 300)
    values = np.ones((300, 6, 1, 4)) * rng.uniform(1, 2, size=(300, 1, 1, 4))
    values[..., 0] *= np.exp(-viscosity[:, None, None] * np.arange(6)[:, None])
    data = make_trajectories(values, unit_grid((4,)), distinct(300) | {"viscosity": viscosity})
    return split(data, "by_start", 2)


def test_the_readout_tells_physics_from_the_start(splits):
    stages = [(0, Emitter(reads_physics=False)), (9, Emitter(reads_physics=True))]
    table = embed(stages, splits, "test", 2, EmbeddingSettings(values=(0.01, 0.1)))
    assert set(table["parameter"]) == {0.01, 0.1}
    assert set(table["trajectory"]) <= set(splits["test"]["trajectory"].values)
    before, after = table.groupby("step")[["readout_r2", "neighbour_agreement"]].mean().to_numpy()
    assert before == pytest.approx([0, 0.5], abs=0.2)
    assert after == pytest.approx([1, 1], abs=0.01)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"parameter": "nu"}, "has .*viscosity"),
        ({"values": (0.1,)}, "one value"),
        ({"values": (7,)}, "none"),
    ],
)
def test_a_parameter_that_cannot_be_read_is_refused(splits, given, message):
    with pytest.raises(PdecastError, match=message):
        embed([], splits, "test", 2, EmbeddingSettings(**given))
