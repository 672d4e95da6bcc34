"""Which language model, and how its output is read."""

from dataclasses import dataclass
from typing import Annotated, Literal

from annotated_types import Gt, Le, MinLen

from pdecast.settings import Count, Natural, Positive, Settings

Decoder = Literal["median", "greedy", "sample"]

# The smallest that we found to beat persistence.
DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-360M"


@dataclass(frozen=True, kw_only=True)
class ModelSettings(Settings):
    """A model, with the authors' sampling settings for Llama as defaults."""

    model: Annotated[str, MinLen(1)] = DEFAULT_MODEL
    """A name on the Hugging Face Hub, or a folder."""
    precision: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    temperature: Positive = 0.6
    top_k: Count = 50
    top_p: Annotated[float, Gt(0), Le(1)] = 0.9


@dataclass(frozen=True, kw_only=True)
class Decoding(Settings):
    decoder: Decoder = "median"
    repeats: Count = 1
    """How many continuations `sample` draws. The other decoders have only one."""
    distributions: bool = False
    """Work out each value's exact distribution, as `median` has to anyway."""
    seed: Natural = 0

    @property
    def exact(self) -> bool:
        return self.distributions or self.decoder == "median"

    @property
    def draws(self) -> int:
        return self.repeats if self.decoder == "sample" else 1
