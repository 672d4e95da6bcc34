"""The ways in which a tokenizer spells the 701 codes, as a tree of tokens.

Decoding walks this tree, so its output is well formed whether a code is one token or several.
A node is a spelling's proper prefix. A symbol is a token's place in `alphabet`.
"""

from collections.abc import Callable, Sequence

import numpy as np
from jaxtyping import Float

from pdecast.errors import PdecastError
from pdecast.forecasters.llm.codes import AFTER_FRAME, BETWEEN_VALUES, CODES, FIRST_CODE, serialise

type TokenIds = tuple[int, ...]
type Edges = Float[np.ndarray, "row node symbol"]


class Trie:
    def __init__(self, encode: Callable[[str], Sequence[int]]) -> None:
        def spell(text: str, after: str) -> TokenIds:
            # In context, since some tokenizers begin every text with a space.
            return tuple(encode(after + text)[len(encode(after)) :])

        first = str(FIRST_CODE)
        self.spellings = [spell(str(code), first + BETWEEN_VALUES) for code in CODES]
        self.code_of = dict(zip(self.spellings, CODES.tolist(), strict=True))
        separators = spell(BETWEEN_VALUES, first), spell(AFTER_FRAME, first)
        self.between_values, self.after_frame = separators
        self._check(encode)

        self.depth = max(map(len, self.spellings))
        self.nodes = sorted({each[:end] for each in self.spellings for end in range(len(each))})
        self.node_of = {prefix: node for node, prefix in enumerate(self.nodes)}
        self.alphabet = sorted({token for each in (*self.spellings, *separators) for token in each})
        self.symbol_of = {token: symbol for symbol, token in enumerate(self.alphabet)}

        self._to_codes, self._to_nodes = self._paths(self.spellings), self._paths(self.nodes)
        self.allowed = np.zeros((len(self.nodes), len(self.alphabet)), bool)
        nodes, symbols, taken = self._to_codes
        self.allowed[nodes[taken], symbols[taken]] = True

    def code_probabilities(self, edges: Edges) -> Float[np.ndarray, "row code"]:
        """The product of the probabilities along each code's path."""
        return _product(edges, *self._to_codes)

    def node_probabilities(self, edges: Edges) -> Float[np.ndarray, "row node"]:
        return _product(edges, *self._to_nodes)

    def _paths(self, ends: Sequence[TokenIds]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Over (end, depth): the node that is left, by which symbol, and if the path is so long."""
        paths = np.zeros((3, len(ends), self.depth), int)
        for index, tokens in enumerate(ends):
            for level, token in enumerate(tokens):
                paths[:, index, level] = self.node_of[tokens[:level]], self.symbol_of[token], 1
        return paths[0], paths[1], paths[2].astype(bool)

    def _check(self, encode: Callable[[str], Sequence[int]]) -> None:
        whole = list(encode(serialise(np.stack([CODES, CODES]))))
        frame = [token for each in self.spellings for token in (*each, *self.between_values)]
        frame[-1:] = self.after_frame
        if (
            len(self.code_of) < len(CODES)
            or not len(self.between_values) == len(self.after_frame) == 1
            or whole[-len(frame) :] != frame
        ):
            raise PdecastError("its tokenizer does not keep numbers and separators apart")


def _product(edges: Edges, nodes: np.ndarray, symbols: np.ndarray, taken: np.ndarray) -> np.ndarray:
    return edges[:, nodes, symbols].prod(axis=-1, where=taken)
