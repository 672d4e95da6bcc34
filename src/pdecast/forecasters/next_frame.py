"""The base of networks that map a context to the next frame, and roll out by sliding it."""

from abc import abstractmethod

import torch
from torch import Tensor

from pdecast.forecasters.trainable import Scaling, State, Trainable, Window


class NextFrame(Trainable):
    @abstractmethod
    def predict(self, context: Window, dataset: int) -> State:
        """The next frame. It and the context are standardised, and masked cells are zero."""

    def rollout(
        self, context: Window, steps: int, dataset: int
    ) -> tuple[Window, dict[str, Tensor]]:
        frames = list(context.split(1, dim=1))
        for step in range(steps):
            window = torch.cat(frames[step:], dim=1)
            scaling = Scaling.of(window)
            standard = scaling.standardise(window).to(self.dtype)
            change = self.predict(standard, dataset) - standard[:, -1]
            # Adding only the change keeps the context's precision, mask and constant fields.
            frames.append(frames[-1] + scaling.spread * change[:, None])
        return torch.cat(frames[-steps:], dim=1), {}
