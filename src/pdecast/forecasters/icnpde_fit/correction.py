"""The learned part: a last layer over the features, solved for on the context's own residuals."""

from collections.abc import Callable, Sequence

import torch
from torch import nn

from pdecast.forecasters.icnpde_fit.features import (
    PLAIN,
    SIGNALS,
    Features,
    FieldStatistics,
    Fluxes,
    Moment,
    face_signals,
    plain_features,
)
from pdecast.forecasters.icnpde_fit.settings import IcnpdeFitSettings
from pdecast.forecasters.trainable import State

TINY = 1e-8


class Correction(nn.Module):
    """The hypernetwork sees each field's statistics and their mean over the fields.

    For each field it emits a shift of the gates' network, a prior for the last layer, and the
    ridge penalty that holds the solve to that prior.
    """

    def __init__(self, settings: IcnpdeFitSettings) -> None:
        super().__init__()
        width, features = settings.width, PLAIN + settings.gates * SIGNALS
        self.fluxes = Fluxes(width, settings.gates) if settings.gates else None
        self.sizes = [width * bool(settings.gates), features, features]
        self.read = nn.Sequential(nn.Linear(2 * PLAIN + SIGNALS + 1, 2 * width), nn.SiLU())
        head = nn.Linear(2 * width, sum(self.sizes))
        self.emit = nn.Sequential(nn.Linear(4 * width, 2 * width), nn.SiLU(), head)
        with torch.no_grad():
            head.weight.mul_(0.1)
            head.bias.zero_()

    def fit(
        self,
        moments: Sequence[Moment],
        residuals: Sequence[State],
        present: State,
        periodic: Sequence[bool],
    ) -> Callable[[Moment], State]:
        """The function that predicts a moment's residual, from those that followed `moments`."""
        size = _rms([each[..., None] for each in residuals]) + TINY
        plain = [present[..., None] * plain_features(each, periodic) for each in moments]
        # A periodic axis has its first face twice.
        signals = [
            face_signals(moments[-1], dim, wraps)[0].narrow(dim, 1, present.shape[dim])
            for dim, wraps in enumerate(periodic, start=2)
        ]
        # In units no smaller than the residual, a coefficient of one cannot magnify what is faint.
        plain_units, signal_units = (torch.maximum(_rms(each), size) for each in (plain, signals))
        targets = [residual.flatten(2) / size for residual in residuals]

        def scaled(features: Features) -> Features:
            return features.flatten(2, -2) / plain_units[:, :, None]

        products = (scaled(f) * t[..., None] for f, t in zip(plain, targets, strict=True))
        alike = torch.stack([each.mean(2) for each in products]).mean(0)
        scales = torch.cat([plain_units / size, signal_units / size, 100 * size], dim=-1)
        summary = self.read(torch.cat([alike, scales.log() / 3], dim=-1))
        both = torch.cat([summary, summary.mean(1, keepdim=True).expand_as(summary)], dim=-1)
        shift, prior, log_penalty = self.emit(both).split(self.sizes, dim=-1)

        def features_of(now: Moment, known: Features) -> Features:
            if self.fluxes is None:
                return scaled(known)
            learned = present[..., None] * self.fluxes(now, periodic, signal_units, shift)
            return torch.cat([scaled(known), learned.flatten(2, -2)], dim=-1)

        design = torch.cat(list(map(features_of, moments, plain)), dim=2)
        penalty = torch.exp(-4 + 6 * torch.tanh(log_penalty / 2))
        layer = ridge(design, torch.cat(targets, dim=2), prior, penalty)

        def predict(now: Moment) -> State:
            features = features_of(now, present[..., None] * plain_features(now, periodic))
            return (size * (features @ layer[..., None])[..., 0]).view_as(now.state)

        return predict


def ridge(
    design: Features, target: State, prior: FieldStatistics, penalty: FieldStatistics
) -> FieldStatistics:
    """w₀ + (AᵀA/n + Λ)⁻¹ Aᵀ(y − A w₀)/n, for each sample and field."""
    rows, left = design.shape[2], target[..., None] - design @ prior[..., None]
    matrix = (design.mT @ design).double() / rows + torch.diag_embed(penalty)
    return prior + torch.linalg.solve(matrix, (design.mT @ left).double() / rows)[..., 0].to(prior)


def _rms(parts: Sequence[Features]) -> FieldStatistics:
    return torch.stack([each.flatten(2, -2).square().mean(2) for each in parts]).mean(0).sqrt()
