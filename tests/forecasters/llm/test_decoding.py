"""The cached, batched, tree-masked decoder against plain forward passes of the library's model."""

import functools

import numpy as np
import pytest
import torch
from transformers import AutoModelForCausalLM

from language_models import save_tiny_model
from pdecast.errors import PdecastError
from pdecast.forecasters.llm.codes import CODES
from pdecast.forecasters.llm.decoding import continue_prompts
from pdecast.forecasters.llm.loading import LanguageModel, native_precision
from pdecast.forecasters.llm.settings import Decoding, ModelSettings

# Of unequal lengths. GPT-2 spells 521 with two tokens.
PROMPTS = ["521,503;151,505;", "150,521;151,848;300,521;"]
EXACT = Decoding(decoder="sample", repeats=2, distributions=True)


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    @functools.cache
    def load(*kind):
        folder = save_tiny_model(tmp_path_factory.mktemp("model"), *kind)
        return LanguageModel(ModelSettings(model=folder))

    return load


def plain_passes(model, dtype=torch.float32):
    network = AutoModelForCausalLM.from_pretrained(model.settings.model, dtype=dtype)

    @functools.cache
    @torch.no_grad()
    def next_token(tokens):
        return network(torch.tensor([tokens]), logits_to_keep=1).logits[0, -1].double().softmax(-1)

    def probability(text, continuation):
        start = len(model.tokenizer.encode(text))
        tokens = tuple(model.tokenizer.encode(text + continuation))
        return np.prod([next_token(tokens[:n])[tokens[n]] for n in range(start, len(tokens))])

    return next_token, probability


@pytest.mark.parametrize(
    "kind",
    [
        ("one", "llama"),
        ("three", "llama"),
        ("one or two", "llama"),
        ("one or two", "gpt2"),
        ("one or two", "mistral"),
        ("one or two", "gemma3_text"),
        ("one or two", "bloom"),
        ("one or two", "mamba"),
    ],
    ids=str,
)
def test_the_code_distribution_is_that_of_plain_forward_passes(tiny, kind):
    model = tiny(*kind)
    written = continue_prompts(model, PROMPTS, 2, 2, EXACT)
    _, probability = plain_passes(model)
    for row, prompt in enumerate(PROMPTS):
        (a, b), (c, d) = written.codes[row, 1]
        text, last = f"{prompt}{a},{b};{c},", (row, 1, 1, 1)
        raw = np.array([probability(text, str(code)) for code in CODES])
        np.testing.assert_allclose(written.beliefs.probabilities[last], raw / raw.sum(), rtol=1e-3)
        assert written.beliefs.valid_code[last] == pytest.approx(raw.sum(), rel=1e-3)
        separator = probability(f"{text}{d}", ";")
        assert written.beliefs.right_separator[last] == pytest.approx(separator, rel=1e-3)


def test_a_pretrained_model_in_its_native_precision_is_close_to_plain_float32():
    model = LanguageModel(ModelSettings(model="HuggingFaceTB/SmolLM2-135M"))
    prompt = "300,500;310,500;320,500;330,500;340,500;"
    written = continue_prompts(model, [prompt], 1, 1, Decoding())
    beliefs, code = written.beliefs, written.codes.item()
    ours = beliefs.probabilities.ravel()[code - CODES[0]] * beliefs.valid_code.item()
    assert code == 350
    assert ours == pytest.approx(plain_passes(model)[1](prompt, "350"), rel=0.15)


def test_with_one_token_the_entropy_over_the_vocabulary_is_the_authors_definition(tiny):
    model = tiny("one", "llama")
    beliefs = continue_prompts(model, PROMPTS[:1], 1, 1, EXACT).beliefs
    expected = torch.special.entr(plain_passes(model)[0](tuple(model.encode(PROMPTS[0])))).sum()
    np.testing.assert_allclose(beliefs.nats_vocabulary, expected.item(), rtol=1e-4)
    assert (beliefs.nats_truncated < beliefs.nats_codes).all()


@pytest.mark.parametrize("tokens", ["three", "one or two"])
def test_greedy_decoding_writes_what_constrained_generation_does(tiny, tokens):
    model = tiny(tokens, "llama")
    written = continue_prompts(model, PROMPTS, 1, 3, Decoding(decoder="greedy"))
    spellings = [model.tokenizer.encode(str(code)) for code in CODES]
    network = AutoModelForCausalLM.from_pretrained(model.settings.model)
    for prompt, codes in zip(PROMPTS, written.codes[:, 0, 0], strict=True):
        start = model.encode(f"{prompt}{codes[0]},{codes[1]},")

        def allowed(_, so_far, start=start):
            begun = so_far[len(start) :].tolist()
            options = [s[len(begun)] for s in spellings if s[: len(begun)] == begun and s != begun]
            return options or model.tokenizer.encode(";")

        whole = network.generate(
            torch.tensor([start]), max_new_tokens=3, prefix_allowed_tokens_fn=allowed
        )
        assert model.tokenizer.decode(whole[0, len(start) :]).rstrip(";") == str(codes[2])


@pytest.mark.parametrize("tokens", ["one", "three", "one or two"])
def test_samples_depend_neither_on_the_batch_nor_on_asking_for_distributions(tiny, tokens):
    model, quick = tiny(tokens, "llama"), Decoding(decoder="sample", repeats=2)
    together = continue_prompts(model, PROMPTS, 3, 2, quick)
    alone = continue_prompts(model, PROMPTS[1:], 3, 2, EXACT)
    assert together.beliefs is None
    assert np.isin(together.codes, CODES).all()
    assert (together.codes[1] == alone.codes[0]).all()
    assert (together.codes[:, 0] != together.codes[:, 1]).any()


def test_the_median_splits_the_distribution_and_the_interval_holds_nine_tenths(tiny):
    written = continue_prompts(tiny("three", "llama"), PROMPTS, 1, 2, Decoding())
    median, (low, high) = written.codes[..., None], written.beliefs.interval

    def mass(where):
        return written.beliefs.probabilities.sum(axis=-1, where=where)

    assert (np.maximum(mass(median > CODES), mass(median < CODES)) <= 0.5).all()
    assert (np.maximum(mass(low[..., None] > CODES), mass(high[..., None] < CODES)) <= 0.05).all()
    assert (mass((low[..., None] + 1 < CODES) & (high[..., None] - 1 > CODES)) < 0.9).all()


def test_each_token_passes_through_the_model_once(tiny):
    model, seen = tiny("one", "llama"), []
    embeddings = model.network.get_input_embeddings()
    with embeddings.register_forward_pre_hook(lambda _, given: seen.append(given[0].numel())):
        continue_prompts(model, PROMPTS[:1], 4, 2, Decoding(decoder="sample", repeats=5))
    # The prompt but for its last two tokens, and then one pass per value for all five repeats.
    assert seen == [len(model.encode(PROMPTS[0])) - 2] + [5 * 2] * 8


def test_a_prompt_that_is_too_long_is_refused_with_the_numbers(tiny):
    with pytest.raises(PdecastError, match=r"takes 560 tokens .* up to 48 more, .* only 600"):
        continue_prompts(tiny("three", "llama"), ["150,151;" * 70], 6, 2, Decoding())


def test_precision_follows_the_hardware_and_the_stored_weights(monkeypatch):
    cpu = torch.device("cpu")
    for native, expected in {True: torch.bfloat16, False: torch.float32}.items():
        monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda native=native: native)
        assert native_precision(cpu, torch.bfloat16) == expected
        assert native_precision(cpu, torch.float32) == torch.float32
