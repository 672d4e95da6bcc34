"""Feeding several texts to a model, a few tokens at a time, and asking what comes next."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, Protocol

import numpy as np
import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor
from transformers.cache_utils import Cache, DynamicCache, DynamicLayer

from pdecast.forecasters.llm.attention import FLOAT32_ATTENTION
from pdecast.forecasters.llm.trie import TokenIds, Trie

# The position of a cache slot that holds padding.
EMPTY = -1
FULL, SLIDING = "full_attention", "sliding_attention"


@dataclass(frozen=True, eq=False)
class NextToken:
    """The model's unconstrained next-token distribution, at some places in each row's text."""

    probabilities: Float[np.ndarray, "row place symbol"]
    entropy: Float[np.ndarray, "row place"]
    """Over the whole vocabulary, in nats."""


class Reader(Protocol):
    def read(
        self, chunks: Sequence[TokenIds], last: int, branches: Sequence[TokenIds] = ()
    ) -> NextToken:
        """Append a chunk to each row. The places are its `last` tokens, then each branch's end.

        A branch is tried after the chunk and then forgotten. Its prefixes must be branches too.
        """
        ...


def open_reader(network: Any, trie: Trie, prompts: Sequence[TokenIds], room: int) -> Reader:
    """A row for each prompt, to which `room` more tokens may be added."""
    only_attends = _attention_kinds(network.config.get_text_config()) <= {FULL, SLIDING}
    if only_attends and network.is_backend_compatible():
        return CachedReader(network, trie, prompts, room)
    return PlainReader(network, trie, prompts)


class CachedReader:
    """Each token passes through the model once, and all rows and branches in one pass."""

    def __init__(self, network: Any, trie: Trie, prompts: Sequence[TokenIds], room: int) -> None:
        self.network, self.alphabet, self.device = network, trie.alphabet, network.device
        rows, longest = len(prompts), max(map(len, prompts))
        self.positions = torch.full((rows, longest), EMPTY, device=self.device)
        capacity = longest + room + len(trie.nodes)
        widened = network.config._attn_implementation == FLOAT32_ATTENTION
        dtype = torch.float32 if widened else network.dtype
        layers: list[Any] = []
        for prompt, repeats in groupby(range(rows), prompts.__getitem__):
            tokens, encoded = torch.tensor([prompt], device=self.device), DynamicCache()
            network(tokens, cache=encoded, use_cache=True, logits_to_keep=1)
            layers = layers or [
                InPlaceLayer(each, rows, capacity, dtype) for each in encoded.layers
            ]
            numbers = list(repeats)
            its_rows = slice(numbers[0], numbers[-1] + 1)
            self.positions[its_rows, : len(prompt)] = torch.arange(len(prompt), device=self.device)
            for layer, source in zip(layers, encoded.layers, strict=True):
                layer.fill(its_rows, source, longest)
        self.layers, self.cache = layers, Cache(layers=layers)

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
        return _next_token(logits[:, -last - len(branches) :], self.alphabet)

    def _mask(self, new: Int[Tensor, "row new"], ancestry: Bool[Tensor, "new new"]) -> Any:
        keys = torch.cat([self.positions, new], dim=1)[:, None, None]
        earlier = ancestry.new_ones(len(ancestry), self.positions.shape[1])
        visible = torch.cat([earlier, ancestry], dim=1) & (keys != EMPTY)
        config, dtype = self.network.config.get_text_config(), self.network.dtype
        masks = {}
        for kind in _attention_kinds(config):
            window = config.sliding_window if kind == SLIDING else torch.inf
            hidden = ~visible | (new[:, None, :, None] - keys >= window)
            masks[kind] = hidden.to(dtype) * torch.finfo(dtype).min
        return masks if len(masks) > 1 else masks[kind]


class InPlaceLayer(DynamicLayer):
    """A cache layer with room to grow. The library's own is copied whole at every token."""

    def __init__(self, like: Any, rows: int, capacity: int, dtype: torch.dtype) -> None:
        super().__init__()
        self.key_room, self.value_room = (
            each.new_zeros(rows, each.shape[1], capacity, each.shape[3], dtype=dtype)
            for each in (like.keys, like.values)
        )
        self.is_initialized = True

    def fill(self, rows: slice, source: Any, length: int) -> None:
        self.key_room[rows, :, : source.get_seq_length()] = source.keys
        self.value_room[rows, :, : source.get_seq_length()] = source.values
        self._show(length)

    def update(
        self, key_states: Tensor, value_states: Tensor, *args: Any, **kwargs: Any
    ) -> tuple[Tensor, Tensor]:
        slots = slice(self.get_seq_length(), self.get_seq_length() + key_states.shape[2])
        self.key_room[:, :, slots], self.value_room[:, :, slots] = key_states, value_states
        return self._show(slots.stop)

    def _show(self, length: int) -> tuple[Tensor, Tensor]:
        self.keys, self.values = self.key_room[:, :, :length], self.value_room[:, :, :length]
        return self.keys, self.values


class PlainReader:
    """A whole pass for every question: slow, but right for recurrent and ALiBi models too."""

    def __init__(self, network: Any, trie: Trie, prompts: Sequence[TokenIds]) -> None:
        self.network, self.alphabet = network, trie.alphabet
        self.texts = list(prompts)

    def read(
        self, chunks: Sequence[TokenIds], last: int, branches: Sequence[TokenIds] = ()
    ) -> NextToken:
        self.texts = [text + chunk for text, chunk in zip(self.texts, chunks, strict=True)]
        rows = [
            torch.cat([self._logits(text, last), *(self._logits(text + b, 1) for b in branches)])
            for text in self.texts
        ]
        return _next_token(torch.stack(rows), self.alphabet)

    def _logits(self, text: TokenIds, last: int) -> Float[Tensor, "place vocabulary"]:
        tokens = torch.tensor([text], device=self.network.device)
        return self.network(tokens, use_cache=False, logits_to_keep=last).logits[0, -last:]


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


def _next_token(logits: Float[Tensor, "row place vocabulary"], alphabet: list[int]) -> NextToken:
    wanted, entropy = [], []
    for row in logits:  # One at a time, to hold few copies of the vocabulary.
        logs = row.float().log_softmax(dim=-1)
        wanted.append(logs[:, alphabet])
        entropy.append(-(logs.exp() * logs).nansum(dim=-1))
    return NextToken(
        torch.stack(wanted).cpu().double().exp().numpy(), torch.stack(entropy).cpu().numpy()
    )
