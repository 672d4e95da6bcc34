"""Loading a causal language model, by name or from a folder. Its own code is never run."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import torch
from safetensors import SafetensorError

from pdecast.errors import PdecastError
from pdecast.forecasters.compilation import has_native_bfloat16
from pdecast.forecasters.llm.hub import ModelUnavailableError, folder_of, obstacle_to
from pdecast.forecasters.llm.linear import Forwards, packed
from pdecast.forecasters.llm.settings import ModelSettings
from pdecast.forecasters.llm.trie import Trie
from pdecast.memory import MicroBatch


class LanguageModel:
    """The weights load on first use, so that a prompt can be refused before they are fetched."""

    def __init__(self, settings: ModelSettings, device: torch.device | None = None) -> None:
        self.settings = settings
        self.device = device or torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self.micro_batch = MicroBatch(f"prompting {settings.model}")
        self._source = str(folder_of(settings.model) or settings.model)
        with self._in_one_line():
            if obstacle := obstacle_to(settings.model):
                raise PdecastError(obstacle)
            from transformers import AutoConfig, AutoTokenizer

            config = AutoConfig.from_pretrained(self._source, trust_remote_code=False)
            self.tokenizer = AutoTokenizer.from_pretrained(self._source, trust_remote_code=False)
            self.trie = Trie(lambda text: self._encode(text, add_special_tokens=False))
        self.context: int | None = getattr(
            config.get_text_config(), "max_position_embeddings", None
        )
        self.dtype: torch.dtype = (
            native_precision(self.device, config.dtype)
            if settings.precision == "auto"
            else getattr(torch, settings.precision)
        )

    def encode(self, prompt: str) -> list[int]:
        """With the tokenizer's start token, if it has one, and no chat template."""
        tokens = self._encode(prompt, add_special_tokens=True)
        return tokens[:-1] if tokens[-1] == self.tokenizer.eos_token_id else tokens

    @cached_property
    def network(self) -> Any:
        from transformers import AutoModelForCausalLM

        from pdecast.forecasters.llm.attention import tune_for_cpu

        with self._in_one_line():
            network = AutoModelForCausalLM.from_pretrained(
                self._source, dtype=self.dtype, trust_remote_code=False
            )
        if self.device.type == "cpu":
            tune_for_cpu(network)
        try:
            return network.to(self.device).eval()
        except torch.OutOfMemoryError as error:
            size = network.get_memory_footprint() / 1e9
            raise PdecastError(
                f"the {size:.1f} GB of {self.settings.model} do not fit the GPU's free memory; "
                "use a larger GPU, or leave that model out"
            ) from error

    @cached_property
    def packed_layers(self) -> Forwards:
        return packed(self.network)

    def _encode(self, text: str, add_special_tokens: bool) -> list[int]:
        # Not verbose: lengths are checked against the model's context, by the caller.
        return self.tokenizer.encode(text, add_special_tokens=add_special_tokens, verbose=False)

    @contextmanager
    def _in_one_line(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError, ImportError, SafetensorError, PdecastError) as error:
            reason = str(error).strip().partition("\n")[0]
            if "trust_remote_code" in str(error):
                reason = "it needs code of its own, which pdecast does not run"
            raise ModelUnavailableError(
                f"cannot use the model {self.settings.model}: {reason}"
            ) from error


def native_precision(device: torch.device, stored: torch.dtype | None) -> torch.dtype:
    """16 bits for weights that were published so, where the hardware has them natively."""
    if stored not in (torch.bfloat16, torch.float16):
        return torch.float32
    native = has_native_bfloat16(device)
    if device.type == "cuda":
        return stored if native else torch.float16
    return torch.bfloat16 if native and stored == torch.bfloat16 else torch.float32
