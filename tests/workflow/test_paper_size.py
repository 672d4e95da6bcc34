"""Each model of the paper study can take an optimiser step at its published size."""

from pkgutil import resolve_name

import pytest
import torch

from builders import unit_grid
from pdecast.forecasters.methods import METHODS
from pdecast.forecasters.trainable import Batch, Signature
from pdecast.study.selection import select
from pdecast.training.optimiser import make_optimiser
from pdecast.training.settings import TrainingSettings
from project import ROOT


@pytest.mark.parametrize("name", ["icnpde", "avit", "unet", "fno", "diffusion"])
def test_one_step_on_a_sample_of_eulers_size_reaches_every_matrix(name):
    study = select({"study": "paper", "experiments": "finetune"}, ROOT / "workflow/studies").study
    grid = unit_grid(study.datasets["euler"].grid, fields="abcd")
    torch.manual_seed(0)
    model = resolve_name(METHODS[name].forecaster)(study.models[name], [Signature.of(grid)], 16)
    frames = torch.randn(1, 17, 4, *grid.shape, dtype=torch.float64)
    batch = Batch(frames[:, :-1], frames[:, -1], torch.ones(4), grid)
    matrices = {key: each for key, each in model.named_parameters() if each.ndim > 1}
    before = {key: each.detach().flatten()[::7].clone() for key, each in matrices.items()}

    optimiser = make_optimiser(model, TrainingSettings(weight_decay=0))
    # Drop path leaves some blocks out of a batch of one.
    model.eval().loss(batch).backward()
    optimiser.step()
    after = {key: each.detach().flatten()[::7] for key, each in matrices.items()}
    assert all(each.isfinite().all() for each in after.values())
    assert [key for key, each in matrices.items() if not each.grad.abs().max() > 0] == []
    # Behind AViT's LayerScale of 1e-6, some first steps are too small for float32.
    assert sum(not torch.equal(before[key], after[key]) for key in before) > 0.75 * len(before)
