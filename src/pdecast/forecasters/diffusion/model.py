"""Diffusion as a forecaster: the next frame is sampled beside noised copies of the last few."""

from collections.abc import Sequence
from functools import partial

import torch
from jaxtyping import Float, Int
from torch import Tensor
from torch.nn import functional

from pdecast.forecasters.diffusion.denoiser import Denoiser
from pdecast.forecasters.diffusion.settings import DiffusionSettings
from pdecast.forecasters.layers import CONVOLUTIONS, PerDataset, PerDimension, SameConvolution
from pdecast.forecasters.next_frame import NextFrame
from pdecast.forecasters.trainable import Batch, Scaling, Signature, State, Window, per_sample
from pdecast.imports import optional


class Diffusion(NextFrame):
    """A forecast is one sample. Its noise is seeded, so a context gets the same in any batch."""

    settings: DiffusionSettings

    def __init__(
        self, settings: DiffusionSettings, signatures: Sequence[Signature], context: int
    ) -> None:
        super().__init__(settings, signatures, context)
        self.frames, width = min(settings.frames, context), settings.width
        channels = [(each.dims, (self.frames + 1) * len(each.fields)) for each in signatures]
        self.inputs = PerDataset(SameConvolution(dims, n, width, 7) for dims, n in channels)
        self.trunks = PerDimension(signatures, lambda dims: Denoiser(dims, width, settings.levels))
        self.outputs = PerDataset(CONVOLUTIONS[dims](width, n, 1) for dims, n in channels)
        # The published 5e-4 to 0.1 at 100 steps, scaled so that fewer steps also end in noise.
        self.schedule = optional("diffusers").DDPMScheduler(
            settings.noise_steps,
            beta_start=0.05 / settings.noise_steps,
            beta_end=10 / settings.noise_steps,
            clip_sample=False,
        )
        self.generators: list[torch.Generator] = []

    def loss(self, batch: Batch) -> Float[Tensor, ""]:
        """Smooth L1 of the noise, on the conditioning frames as well as on the next."""
        scaling = Scaling.of(batch.context)
        context = scaling.standardise(batch.context).to(self.dtype)
        target = scaling.standardise(batch.target[:, None]).to(self.dtype)
        known, origin, unit = self._conditioning(context)
        clean = torch.cat([known, ((target - origin) / unit).nan_to_num(0, 0, 0)], dim=1)
        noise = per_sample(torch.randn, *clean.shape).to(clean)
        draw_step = partial(torch.randint, self.settings.noise_steps)
        step = per_sample(draw_step, len(clean)).to(clean.device)
        noisy = self.schedule.add_noise(clean, noise, step)
        guess = self._noise_in(noisy, step, self.dataset_index(batch.grid))
        return functional.smooth_l1_loss(guess, noise)

    def rollout(
        self, context: Window, steps: int, dataset: int
    ) -> tuple[Window, dict[str, Tensor]]:
        self.generators = [torch.Generator().manual_seed(0) for _ in context]
        return super().rollout(context, steps, dataset)

    def predict(self, context: Window, dataset: int) -> State:
        known, origin, unit = self._conditioning(context)
        shape = self.frames + 1, *known.shape[2:]
        noise = torch.stack([torch.randn(shape, generator=each) for each in self.generators])
        known_noise, sample = noise.to(known).split([self.frames, 1], dim=1)
        for step in self.schedule.timesteps:
            steps = step.expand(len(known)).to(known.device)
            noisy = torch.cat([self.schedule.add_noise(known, known_noise, steps), sample], dim=1)
            guess = self._noise_in(noisy, steps, dataset)[:, -1:]
            sample = self.schedule.step(guess, step, sample, self.generators).prev_sample
        return (origin + unit * sample)[:, 0]

    def _conditioning(self, context: Window) -> tuple[Window, Tensor, Tensor]:
        """What the denoiser is shown, and the origin and unit of what it samples."""
        if self.settings.predicts == "state":
            return context[:, -self.frames :], context.new_zeros(()), context.new_ones(())
        # A change is far smaller than the noise unless it is measured in recent changes.
        changes = context[:, -self.frames - 1 :].diff(dim=1)
        unit = changes.square().mean((1, *range(3, context.ndim)), keepdim=True).sqrt()
        earlier = (changes / unit).nan_to_num(0)[:, changes.shape[1] - self.frames + 1 :]
        return torch.cat([earlier, context[:, -1:]], dim=1), context[:, -1:], unit

    def _noise_in(self, noisy: Window, step: Int[Tensor, " batch"], dataset: int) -> Window:
        periodic = self.signatures[dataset].periodic
        maps = self.inputs[dataset](noisy.flatten(1, 2), periodic)
        maps = self.trunks.of(len(periodic))(maps, step, periodic)
        return self.outputs[dataset](maps).view_as(noisy)
