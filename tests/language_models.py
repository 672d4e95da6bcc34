"""Tiny language models with random weights and real tokenizers, saved as a user's folder is."""

import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

# By the tokens that a code takes.
TOKENIZERS = {
    "one": "HuggingFaceTB/SmolLM3-3B",
    "three": "HuggingFaceTB/SmolLM2-135M",
    "one or two": "distilbert/distilgpt2",
}
_ATTENTION = {"num_attention_heads": 4, "num_key_value_heads": 2, "intermediate_size": 16}
ARCHITECTURES = {
    "llama": _ATTENTION | {"max_position_embeddings": 600},
    "gpt2": {"n_head": 2},
    "mistral": _ATTENTION | {"sliding_window": 6},
    "gemma3_text": _ATTENTION
    | {"head_dim": 4, "sliding_window": 6, "layer_types": ["sliding_attention", "full_attention"]},
    "bloom": {"n_head": 2},
    "mamba": {"state_size": 4},
}


def save_tiny_model(folder, tokens="one or two", architecture="llama"):
    tokenizer = AutoTokenizer.from_pretrained(TOKENIZERS[tokens])
    # Large weights, so that what comes next depends strongly on what came before.
    sizes = {"hidden_size": 8, "num_hidden_layers": 2, "initializer_range": 0.7}
    config = AutoConfig.for_model(
        architecture, vocab_size=len(tokenizer), **sizes, **ARCHITECTURES[architecture]
    )
    torch.manual_seed(0)
    AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)
