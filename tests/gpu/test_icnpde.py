"""What needs a GPU. `python -m pdecast.experiments.speed` runs the first, and the benchmarks."""

import pytest
import torch

from pdecast.experiments.speed.icnpde import Sizes
from pdecast.experiments.speed.problems import check_device
from pdecast.experiments.speed.settings import SpeedSettings
from pdecast.forecasters.icnpde import trial
from pdecast.forecasters.icnpde.choices import known_choices
from pdecast.forecasters.icnpde.settings import IcnpdeSettings

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
GPU = torch.device("cuda")


def test_values_and_gradients_are_torchdiffeqs():
    check_device(GPU)


@pytest.mark.parametrize("options", [{}, {"precision": "mixed"}, {"substeps": 0}], ids=str)
def test_every_backend_agrees_with_float64(options):
    operator = Sizes.of(SpeedSettings(), GPU).problem().operator
    try:
        choice = trial.choose_backend(operator, IcnpdeSettings(**options), (2, 4, 64, 64), GPU)
    finally:
        known_choices.cache_clear()
    assert choice["refused"] == {}
    assert list(choice["seconds"]) == ["eager", "compiled", "cuda_graphs"]


def test_training_at_the_papers_size_fits_in_40_gb():
    model = Sizes.of(SpeedSettings(), GPU).model()
    context = torch.randn(8, 16, 4, 128, 128, dtype=float, device=GPU)
    torch.cuda.reset_peak_memory_stats()
    model.rollout(context, 1, 0)[0].square().mean().backward()
    assert torch.cuda.max_memory_reserved() < 38e9  # The optimiser takes another gigabyte.
