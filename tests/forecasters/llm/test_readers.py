"""Shared prompts and quicker linear layers, against plain forward passes of the library's model."""

import copy

import numpy as np
import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM

from pdecast.forecasters.compilation import has_native_bfloat16
from pdecast.forecasters.llm import linear
from pdecast.forecasters.llm.attention import tune_for_cpu
from pdecast.forecasters.llm.linear import narrowed, packed, standing_in
from pdecast.forecasters.llm.readers import Head, open_reader

ALPHABET = torch.arange(3, 20)
PROMPTS = [tuple(range(3, 12))] * 2 + [tuple(range(20, 27))] * 3 + [(5, 4, 3)]
SIZES = {"vocab_size": 32, "hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 2}
HEADS = {"num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 4}
LATENT = {"kv_lora_rank": 8, "q_lora_rank": 8, "qk_rope_head_dim": 4, "qk_nope_head_dim": 4}
LATENT |= {"num_attention_heads": 2, "num_key_value_heads": 2}
# Each has its architecture, its settings, and whether it can share a prompt.
FAMILIES = {
    "grouped heads": ("llama", HEADS, True),
    "learned positions": ("gpt2", {"n_head": 2}, True),
    "biased outputs": ("phi", HEADS, True),
    "a window that leaves the prompt behind": ("mistral", HEADS | {"sliding_window": 5}, True),
    "two kinds of layer": (
        "gemma3_text",
        HEADS | {"sliding_window": 5, "layer_types": ["sliding_attention", "full_attention"]},
        True,
    ),
    "values split after the cache": ("diffllama", HEADS, True),
    "a latent cache": ("deepseek_v3", LATENT | {"v_head_dim": 8}, True),
    "values narrower than keys": ("deepseek_v3", LATENT | {"v_head_dim": 4}, False),
    "capped scores and logits": ("gemma2", HEADS | {"final_logit_softcapping": 2.0}, False),
    "a bias from the values": ("doge", HEADS, False),
}


def networks(family, dtype=torch.float32):
    """Ours, and the same in float32 as the library has it."""
    architecture, options, _ = FAMILIES[family]
    config = AutoConfig.for_model(architecture, initializer_range=0.3, **SIZES, **options)
    torch.manual_seed(0)
    ours = AutoModelForCausalLM.from_config(config, dtype=dtype).eval()
    plain = copy.deepcopy(ours).float()
    tune_for_cpu(ours)
    return ours, plain


@torch.inference_mode()
def largest_gap(network, plain, whole):
    """Between log-probabilities, as rows grow by unequal chunks. Also returns the reader."""
    reader = open_reader(network, Head(ALPHABET, whole), PROMPTS, room=20)
    rng, texts, gaps = np.random.default_rng(0), PROMPTS, []
    for branches in [], [(4,), (5,), (4, 6)], [], []:
        chunks = [tuple(rng.integers(32, size=rng.integers(1, 4)).tolist()) for _ in texts]
        texts = [text + chunk for text, chunk in zip(texts, chunks, strict=True)]
        found = reader.read(chunks, 1, branches).probabilities
        for row, text in enumerate(texts):
            for place, branch in enumerate([(), *branches]):
                logits = plain(torch.tensor([text + branch])).logits[0, -1]
                logs = logits.log_softmax(0)[ALPHABET] if whole else logits[ALPHABET].log_softmax(0)
                gaps.append(np.abs(np.log(found[row, place]) - logs.numpy()))
    return np.max(gaps), reader


@pytest.mark.parametrize("family", FAMILIES)
def test_repeats_share_a_prompt_where_that_changes_no_probability(family):
    gap, reader = largest_gap(*networks(family), whole=True)
    assert gap < 1e-4
    held = reader.layers[0].keys.shape[2]
    assert held == reader.positions.shape[1] - FAMILIES[family][2] * len(PROMPTS[0])


@pytest.mark.parametrize("family", ["grouped heads", "biased outputs", "capped scores and logits"])
def test_the_alphabets_logits_alone_give_its_odds_and_the_layer_is_then_whole_again(family):
    network, plain = networks(family)
    layer, hidden = network.get_output_embeddings(), torch.ones(16)
    if layer.bias is not None:
        layer.bias.data = plain.get_output_embeddings().bias.data = torch.randn(32)
    before = layer(hidden)
    with standing_in(narrowed(layer, ALPHABET)):
        assert largest_gap(network, plain, whole=False)[0] < 1e-4
        assert layer(hidden).count_nonzero() == len(ALPHABET)
    assert torch.equal(layer(hidden), before)


@pytest.mark.skipif(not has_native_bfloat16(torch.device("cpu")), reason="it has no bfloat16")
@pytest.mark.parametrize("family", ["biased outputs", "a latent cache"])
def test_packed_weights_are_as_near_to_float32_as_plain_bfloat16_ones(family, monkeypatch):
    network, plain = networks(family, torch.bfloat16)
    before, forwards = largest_gap(network, plain, whole=True)[0], packed(network)
    with standing_in(forwards):
        assert largest_gap(network, plain, whole=True)[0] < 1.5 * before < 0.3
    monkeypatch.setattr(linear, "PACKED_BYTES", 1500)
    assert 0 < sum(layer.weight.nbytes for layer in packed(network)) <= 1500
    assert len(packed(network)) < len(forwards)
