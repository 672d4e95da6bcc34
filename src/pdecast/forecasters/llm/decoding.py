"""Constrained decoding: codes are chosen within the trie, and the separators are forced."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from jaxtyping import Float, Int
from scipy.special import entr

from pdecast.forecasters.llm.codes import CODES
from pdecast.forecasters.llm.hub import PromptTooLongError
from pdecast.forecasters.llm.linear import narrowed, standing_in
from pdecast.forecasters.llm.loading import LanguageModel
from pdecast.forecasters.llm.settings import Decoding, ModelSettings
from pdecast.forecasters.llm.trie import Edges, TokenIds

# A prompt's last code and separator are read with the first value, as those of later values are.
HELD_BACK = 2
INTERVAL = 0.9

type PerValue = Float[np.ndarray, "prompt repeat step value"]
type Probabilities = Float[np.ndarray, "*batch outcome"]


@dataclass(frozen=True, eq=False)
class Beliefs:
    """The model's exact distribution for each value, given all that was written before it."""

    probabilities: Float[np.ndarray, "prompt repeat step value code"]
    nats_vocabulary: PerValue
    """The entropy over all tokens, summed down the trie by the chain rule."""
    nats_truncated: PerValue
    """The entropy of the codes that sampling would draw."""
    valid_code: PerValue
    """The probability that the unconstrained model writes one of the codes."""
    right_separator: PerValue
    """The probability that it follows the chosen code with the right separator."""

    @property
    def nats_codes(self) -> PerValue:
        return entropy(self.probabilities)

    @property
    def interval(self) -> tuple[PerValue, PerValue]:
        """The central 90%, out to the edges of the values that round to its codes."""
        low, high = (CODES[quantile(self.probabilities, (1 + s * INTERVAL) / 2)] for s in (-1, 1))
        return low - 0.5, high + 0.5


@dataclass(frozen=True, eq=False)
class Continuation:
    codes: Int[np.ndarray, "prompt repeat step value"]
    beliefs: Beliefs | None


@torch.inference_mode()
def continue_prompts(
    model: LanguageModel,
    prompts: Sequence[str],
    steps: int,
    width: int,
    decoding: Decoding,
    progress: Callable[[list[TokenIds]], Iterable[TokenIds]] = iter,
) -> Continuation:
    """Write `steps` frames of `width` values after each prompt, as many at once as fit."""
    encoded = [tuple(model.encode(prompt)) for prompt in prompts]
    room = steps * width * (model.trie.depth + 1)
    longest = max(map(len, encoded))
    if model.context is not None and longest + room > model.context:
        raise PromptTooLongError(
            f"the prompt takes {longest:,} tokens and the forecast up to {room:,} more, but "
            f"{model.settings.model} reads only {model.context:,}; use fewer frames or points"
        )
    rows = [(prompt, repeat) for prompt in encoded for repeat in range(decoding.draws)]
    separators = [model.trie.between_values] * (width - 1) + [model.trie.after_frame]
    # Loaded first, so that weights which do not fit are not taken for too large a batch.
    network, forwards = model.network, model.packed_layers
    if not decoding.exact:
        # A token is chosen by the odds within the alphabet, so no other logit is needed.
        alphabet = torch.tensor(model.trie.alphabet, device=model.device)
        forwards = forwards | narrowed(network.get_output_embeddings(), alphabet)

    @standing_in(forwards)
    def write(some: slice) -> list[np.ndarray]:
        """The codes and any fields of `Beliefs`, by row and then by value."""
        writer = _Decoder(model, network, rows[some], room, decoding)
        codes = [writer.write(separator) for separator in progress(separators * steps)]
        fields = [codes, *writer.finish()] if decoding.exact else [codes]
        return [np.stack(each, axis=1) for each in fields]

    shape = len(prompts), decoding.draws, steps, width
    joined = map(np.concatenate, zip(*model.micro_batch.map(write, len(rows)), strict=True))
    codes, *beliefs = (each.reshape(*shape, *each.shape[2:]) for each in joined)
    return Continuation(codes, Beliefs(*beliefs) if beliefs else None)


class _Decoder:
    """Extends every row by one value at a time. Tokens wait in `unread` until a pass is needed."""

    def __init__(
        self,
        model: LanguageModel,
        network: Any,
        rows: Sequence[tuple[TokenIds, int]],
        room: int,
        decoding: Decoding,
    ) -> None:
        from pdecast.forecasters.llm.readers import Head, open_reader

        self.trie, self.settings, self.decoding = model.trie, model.settings, decoding
        known = [prompt[:-HELD_BACK] for prompt, _ in rows]
        head = Head(torch.tensor(self.trie.alphabet, device=model.device), whole=decoding.exact)
        self.reader = open_reader(network, head, known, room + HELD_BACK + len(self.trie.nodes))
        self.unread = [prompt[-HELD_BACK:] for prompt, _ in rows]
        # Seeded by its own prompt, a row draws the same whatever else is in the batch.
        self.rngs = [np.random.default_rng([decoding.seed, n, *prompt]) for prompt, n in rows]
        self.believed: list[tuple[np.ndarray, ...]] = []
        self.separators: list[np.ndarray] = []

    def write(self, separator: TokenIds) -> Int[np.ndarray, " row"]:
        edges = self._survey() if self.decoding.exact else None
        if self.decoding.decoder == "median":
            spelled = [self.trie.spellings[n] for n in quantile(self.believed[-1][0], 0.5)]
            self.unread = list(spelled)
        else:
            spelled = self._walk(edges)
        self.unread = [tokens + separator for tokens in self.unread]
        return np.array([self.trie.code_of[tokens] for tokens in spelled])

    def finish(self) -> list[Sequence[np.ndarray]]:
        """The fields of `Beliefs`, each by value and then by row."""
        self._read_past_separator(branches=())
        # The first separator is the prompt's own.
        return [*zip(*self.believed, strict=True), self.separators[1:]]

    def _walk(self, edges: Edges | None) -> list[TokenIds]:
        """Go down the trie token by token, asking the model only where `edges` are not known."""
        spelled: list[TokenIds] = [()] * len(self.unread)
        while rows := [row for row, tokens in enumerate(spelled) if tokens in self.trie.node_of]:
            nodes = [self.trie.node_of[spelled[row]] for row in rows]
            if edges is None:
                ahead = self.reader.read(self.unread, last=1).probabilities[rows, 0]
                self.unread = [()] * len(spelled)
            else:
                ahead = edges[rows, nodes]
            for row, symbol in zip(rows, self._choose(rows, ahead, nodes), strict=True):
                spelled[row] += (self.trie.alphabet[symbol],)
                self.unread[row] += (self.trie.alphabet[symbol],)
        return spelled

    def _choose(
        self, rows: list[int], ahead: Float[np.ndarray, "row symbol"], nodes: list[int]
    ) -> Int[np.ndarray, " row"]:
        weights = ahead * self.trie.allowed[nodes]
        if self.decoding.decoder == "greedy":
            return weights.argmax(axis=-1)
        levels = np.array([self.rngs[row].random() for row in rows])
        return quantile(truncated(weights, self.settings), levels)

    def _survey(self) -> Edges:
        """Evaluate the whole trie in one pass, and note what the model believes."""
        edges, entropies = self._read_past_separator(branches=self.trie.nodes[1:])
        raw = self.trie.code_probabilities(edges)
        sampled = truncated(edges * self.trie.allowed, self.settings)
        self.believed.append(
            (
                normalised(raw).astype(np.float32),
                (self.trie.node_probabilities(edges) * entropies).sum(axis=-1),
                entropy(self.trie.code_probabilities(sampled)),
                raw.sum(axis=-1),
            )
        )
        return edges

    def _read_past_separator(
        self, branches: Sequence[TokenIds]
    ) -> tuple[Edges, Float[np.ndarray, "row node"]]:
        ahead = self.reader.read(self.unread, last=2, branches=branches)
        separator = self.trie.symbol_of[self.unread[0][-1]]
        self.separators.append(ahead.probabilities[:, 0, separator])
        self.unread = [()] * len(self.unread)
        return ahead.probabilities[:, 1:], ahead.entropy[:, 1:]


def normalised(weights: Probabilities) -> Probabilities:
    return weights / weights.sum(axis=-1, keepdims=True)


def entropy(probabilities: Probabilities) -> Float[np.ndarray, " *batch"]:
    return entr(probabilities).sum(axis=-1)


def quantile(probabilities: Probabilities, level: float | np.ndarray) -> Int[np.ndarray, " *batch"]:
    """The first outcome at which the total passes `level`. A uniform level draws a sample."""
    totals = probabilities.cumsum(axis=-1)
    return (totals <= np.asarray(level)[..., None] * totals[..., -1:]).sum(axis=-1)


def truncated(weights: Probabilities, settings: ModelSettings) -> Probabilities:
    """What sampling draws from: temperature, then top-k, then top-p, as transformers has them."""
    sharpened = (weights / weights.max(axis=-1, keepdims=True)) ** (1 / settings.temperature)
    order = np.argsort(-sharpened, axis=-1, kind="stable")
    ranked = np.take_along_axis(sharpened, order, axis=-1)
    ranked[..., settings.top_k :] = 0
    ranked = normalised(ranked)
    ranked[ranked.cumsum(axis=-1) - ranked >= settings.top_p] = 0
    return np.take_along_axis(normalised(ranked), np.argsort(order, axis=-1), axis=-1)
