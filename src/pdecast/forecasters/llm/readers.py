"""Feeding several texts to a model, a few tokens at a time, and asking what comes next."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import groupby
from typing import Any, Protocol

import numpy as np
import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor
from transformers.cache_utils import Cache, DynamicCache, DynamicLayer

from pdecast.forecasters.llm.attention import FLOAT32_ATTENTION, SharedPrompt, attending_to
from pdecast.forecasters.llm.trie import TokenIds

# The position of a cache slot that holds padding.
EMPTY = -1
FULL, SLIDING = "full_attention", "sliding_attention"


@dataclass(frozen=True, eq=False)
class NextToken:
    """The model's next-token distribution, at some places in each row's text."""

    probabilities: Float[np.ndarray, "row place symbol"]
    entropy: Float[np.ndarray, "row place"]
    """In nats."""


@dataclass(frozen=True, eq=False)
class Head:
    """Gives distributions over the `whole` vocabulary, or else over the `alphabet` alone."""

    alphabet: Int[Tensor, " symbol"]
    whole: bool

    def next_token(self, logits: Float[Tensor, "row place vocabulary"]) -> NextToken:
        wanted, entropy = [], []
        # The whole vocabulary goes a row at a time, to hold few copies of it.
        for rows in logits.split(1) if self.whole else [logits[..., self.alphabet]]:
            logs = rows.float().log_softmax(dim=-1)
            wanted.append(logs[..., self.alphabet] if self.whole else logs)
            entropy.append(-(logs.exp() * logs).nansum(dim=-1))
        return NextToken(
            torch.cat(wanted).cpu().double().exp().numpy(), torch.cat(entropy).cpu().numpy()
        )


class Reader(Protocol):
    def read(
        self, chunks: Sequence[TokenIds], last: int, branches: Sequence[TokenIds] = ()
    ) -> NextToken:
        """Append a chunk to each row. The places are its `last` tokens, then each branch's end.

        A branch is tried after the chunk and then forgotten. Its prefixes must be branches too.
        """
        ...


def open_reader(network: Any, head: Head, prompts: Sequence[TokenIds], room: int) -> Reader:
    """A row for each prompt, with `room` for more tokens, those of branches among them."""
    only_attends = _attention_kinds(network.config.get_text_config()) <= {FULL, SLIDING}
    if only_attends and network.is_backend_compatible():
        return CachedReader(network, head, prompts, room)
    return PlainReader(network, head, prompts)


class CachedReader:
    """Each token passes through the model once, and all rows and branches in one pass.

    On a CPU, rows with the same prompt share its keys and values, if the model allows that.
    """

    def __init__(self, network: Any, head: Head, prompts: Sequence[TokenIds], room: int) -> None:
        self.network, self.head, self.device = network, head, network.device
        rows, longest = len(prompts), max(map(len, prompts))
        self.positions = torch.full((rows, longest), EMPTY, device=self.device)
        self.layers: list[Any] = []
        self.shared: list[SharedPrompt] = []
        shares = len(set(prompts)) < rows
        for prompt, repeats in groupby(range(rows), prompts.__getitem__):
            numbers = list(repeats)
            its_rows = slice(numbers[0], numbers[-1] + 1)
            self.positions[its_rows, : len(prompt)] = torch.arange(len(prompt), device=self.device)
            tokens, encoded = torch.tensor([prompt], device=self.device), DynamicCache()
            shared = SharedPrompt(its_rows, len(prompt))
            with shared.recording() if shares else nullcontext():
                network(tokens, cache=encoded, use_cache=True, logits_to_keep=1)
            if not self.layers:
                shares = shared.is_usable
                sizes = rows, longest, room
                self.layers = [
                    InPlaceLayer(each, *sizes, _cache_dtype(network), holds_prompts=not shares)
                    for each in encoded.layers
                ]
            if shares:
                self.shared.append(shared)
            else:
                for layer, source in zip(self.layers, encoded.layers, strict=True):
                    layer.fill(its_rows, source)
        self.cache = Cache(layers=self.layers)

    def read(
        self, chunks: Sequence[TokenIds], last: int, branches: Sequence[TokenIds] = ()
    ) -> NextToken:
        width = max(map(len, chunks))
        tokens, positions = [], []
        for chunk, start in zip(chunks, (self.positions.amax(1) + 1).tolist(), strict=True):
            padding, end = width - len(chunk), start + len(chunk)
            tokens.append([0] * padding + [*chunk, *(branch[-1] for branch in branches)])
            depths = (end + len(branch) - 1 for branch in branches)
            positions.append([EMPTY] * padding + [*range(start, end), *depths])
        new = torch.tensor(positions, device=self.device)
        with attending_to(self.shared) if self.shared else nullcontext():
            logits = self.network(
                torch.tensor(tokens, device=self.device),
                attention_mask=self._mask(new, _ancestry(width, branches).to(self.device)),
                position_ids=new.clamp(min=0),
                cache=self.cache,
                use_cache=True,
                logits_to_keep=last + len(branches),
            ).logits
        for layer in self.layers:
            layer.crop(-len(branches))
        self.positions = torch.cat([self.positions, new[:, :width]], dim=1)
        return self.head.next_token(logits[:, -last - len(branches) :])

    def _mask(self, new: Int[Tensor, "row new"], ancestry: Bool[Tensor, "new new"]) -> Any:
        keys = torch.cat([self.positions, new], dim=1)[:, None, None]
        earlier = ancestry.new_ones(len(ancestry), self.positions.shape[1])
        visible = torch.cat([earlier, ancestry], dim=1) & (keys != EMPTY)
        config = self.network.config.get_text_config()
        dtype = torch.float32 if self.shared else self.network.dtype
        masks = {}
        for kind in _attention_kinds(config):
            window = config.sliding_window if kind == SLIDING else torch.inf
            hidden = ~visible | (new[:, None, :, None] - keys >= window)
            masks[kind] = hidden.to(dtype) * torch.finfo(dtype).min
        return masks if len(masks) > 1 else masks[kind]


class InPlaceLayer(DynamicLayer):
    """A cache layer with room to grow. The library's own is copied whole at every token."""

    def __init__(
        self, like: Any, rows: int, longest: int, room: int, dtype: torch.dtype, holds_prompts: bool
    ) -> None:
        super().__init__()
        held = longest if holds_prompts else 0
        self.key_room, self.value_room = (
            each.new_zeros(rows, each.shape[1], held + room, each.shape[3], dtype=dtype)
            for each in (like.keys, like.values)
        )
        self.is_initialized, self.left_out = True, longest - held
        self._show(held)

    def fill(self, rows: slice, source: Any) -> None:
        self.key_room[rows, :, : source.get_seq_length()] = source.keys
        self.value_room[rows, :, : source.get_seq_length()] = source.values

    def get_seq_length(self) -> int:
        return self.left_out + super().get_seq_length()

    def update(
        self, key_states: Tensor, value_states: Tensor, *args: Any, **kwargs: Any
    ) -> tuple[Tensor, Tensor]:
        held = super().get_seq_length()
        slots = slice(held, held + key_states.shape[2])
        self.key_room[:, :, slots], self.value_room[:, :, slots] = key_states, value_states
        return self._show(slots.stop)

    def _show(self, length: int) -> tuple[Tensor, Tensor]:
        self.keys, self.values = self.key_room[:, :, :length], self.value_room[:, :, :length]
        return self.keys, self.values


class PlainReader:
    """A whole pass for every question: slow, but right for recurrent and ALiBi models too."""

    def __init__(self, network: Any, head: Head, prompts: Sequence[TokenIds]) -> None:
        self.network, self.head = network, head
        self.texts = list(prompts)

    def read(
        self, chunks: Sequence[TokenIds], last: int, branches: Sequence[TokenIds] = ()
    ) -> NextToken:
        self.texts = [text + chunk for text, chunk in zip(self.texts, chunks, strict=True)]
        rows = [
            torch.cat([self._logits(text, last), *(self._logits(text + b, 1) for b in branches)])
            for text in self.texts
        ]
        return self.head.next_token(torch.stack(rows))

    def _logits(self, text: TokenIds, last: int) -> Float[Tensor, "place vocabulary"]:
        tokens = torch.tensor([text], device=self.network.device)
        return self.network(tokens, use_cache=False, logits_to_keep=last).logits[0, -last:]


def _cache_dtype(network: Any) -> torch.dtype:
    """That of attention, unless the cache holds latents, which the weights have yet to expand."""
    is_latent = getattr(network.config.get_text_config(), "kv_lora_rank", None)
    widened = network.config._attn_implementation == FLOAT32_ATTENTION and not is_latent
    return torch.float32 if widened else network.dtype


def _attention_kinds(config: Any) -> set[str]:
    throughout = SLIDING if getattr(config, "sliding_window", None) else FULL
    return set(getattr(config, "layer_types", None) or [throughout])


def _ancestry(width: int, branches: Sequence[TokenIds]) -> Bool[Tensor, "new new"]:
    """Which new tokens each one follows: the chunk up to itself, and its own branch."""
    follows = torch.ones(2 * (width + len(branches),), dtype=torch.bool).tril()
    if branches:
        on_branch = [[end[: len(part)] == part for part in branches] for end in branches]
        follows[width:, width:] = torch.tensor(on_branch)
    return follows
