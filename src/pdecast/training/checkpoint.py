"""Everything that an unfinished run needs to carry on exactly where it stopped."""

import io
import logging
import zipfile
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from torch import nn
from torch.optim import Optimizer

from pdecast.storage.atomic import atomic
from pdecast.training.progress import CHECKPOINT, Progress

logger = logging.getLogger(__name__)

PREVIOUS = "checkpoint-before.pt"


@dataclass(frozen=True)
class Checkpoints:
    """The last two of a run. `identity` is a digest of the run's settings, data and model code."""

    run: Path
    identity: str

    def save(self, model: nn.Module, optimiser: Optimizer, progress: Progress) -> None:
        state = {"model": model.state_dict(), "optimiser": optimiser.state_dict()}
        # In memory first, because torch's own writer does not say that the disk is full.
        content = io.BytesIO()
        torch.save(state | {"progress": asdict(progress), "identity": self.identity}, content)
        with atomic(self.run / CHECKPOINT) as draft:
            draft.write_bytes(content.getbuffer())
            if (self.run / CHECKPOINT).exists():
                (self.run / CHECKPOINT).replace(self.run / PREVIOUS)

    def resume(self, model: nn.Module, optimiser: Optimizer) -> Progress:
        """Load the latest sound checkpoint, if there is one, into the model and the optimiser."""
        for path in (self.run / CHECKPOINT, self.run / PREVIOUS):
            if path.exists() and (state := self._sound(path)):
                model.load_state_dict(state["model"])
                optimiser.load_state_dict(state["optimiser"])
                progress = Progress(**state["progress"])
                progress.resumed_at.append(progress.step)
                return progress
        return Progress()

    def discard(self) -> None:
        for name in (PREVIOUS, CHECKPOINT):
            (self.run / name).unlink(missing_ok=True)

    def _sound(self, path: Path) -> dict[str, Any] | None:
        """An unsound one is renamed, or the next save would make it the one to fall back on."""
        content = io.BytesIO(path.read_bytes())
        try:
            # torch writes checksums, but does not check them.
            if part := zipfile.ZipFile(content).testzip():
                raise ValueError(f"{part} fails its checksum")
            content.seek(0)
            state = torch.load(content, map_location="cpu", weights_only=True)
            if state["identity"] != self.identity:
                raise ValueError("it is from other settings, data or code")
        except MemoryError:
            raise
        except Exception as error:  # Damage can surface as almost any error.
            logger.warning("not resuming from %s: %s", path, error)
            path.replace(path.with_suffix(".unsound"))
            return None
        return state
