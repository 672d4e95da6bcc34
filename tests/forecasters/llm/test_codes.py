import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from transformers import TemperatureLogitsWarper, TopKLogitsWarper, TopPLogitsWarper

from pdecast.errors import PdecastError
from pdecast.forecasters.llm.codes import Scale, serialise
from pdecast.forecasters.llm.decoding import quantile, truncated
from pdecast.forecasters.llm.settings import ModelSettings
from pdecast.forecasters.llm.trie import Trie


@given(arrays(int, (2, 3, 4), elements=st.integers(-9999, 9999)), st.integers(-30, 30))
def test_a_value_comes_back_within_half_a_code_in_any_units(whole_numbers, exponent):
    frames = whole_numbers * 10.0**exponent
    scale = Scale.around(frames)
    error = np.abs(scale.reconstruct(scale.quantise(frames)) - frames).max(axis=(1, 2))
    assert (error <= 0.5001 * (scale.high - scale.low) / 700).all()


def test_the_text_is_the_authors():
    frames = np.array([[[0, 353, 700], [0.5, 355.5, 698]]])
    codes = Scale.around(frames, headroom=0).quantise(frames)
    assert serialise(codes[0]) == "150,503,850;150,506,848;"  # Ties go to the even code.


@given(st.integers(0, 99), st.floats(0.3, 2), st.integers(1, 80), st.floats(0.1, 0.99))
def test_truncation_is_that_of_transformers(seed, temperature, top_k, top_p):
    logits = torch.tensor(3 * np.random.default_rng(seed).normal(size=(2, 60)))
    settings = ModelSettings(temperature=temperature, top_k=top_k, top_p=top_p)
    ours = truncated(logits.softmax(-1).numpy(), settings)
    warpers = TemperatureLogitsWarper(temperature), TopKLogitsWarper(top_k), TopPLogitsWarper(top_p)
    for warper in warpers:
        logits = warper(None, logits)
    np.testing.assert_allclose(ours, logits.softmax(-1), atol=1e-9)


def test_even_levels_draw_each_outcome_as_often_as_it_is_likely():
    drawn = quantile(np.tile([0, 0.25, 0, 0.75, 0], (8, 1)), np.arange(8) / 8)
    assert drawn.tolist() == [1, 1, 3, 3, 3, 3, 3, 3]


def test_a_tokenizer_that_begins_with_a_space_is_spelled_in_context():
    trie = Trie(lambda text: [32, *text.encode()])
    assert (trie.spellings[0], len(trie.nodes)) == (tuple(b"150"), 1 + 8 + 71)


def test_a_tokenizer_that_joins_separators_to_digits_is_refused():
    with pytest.raises(PdecastError, match="numbers and separators"):
        Trie(lambda text: list(text.replace(",1", "x").encode()))
