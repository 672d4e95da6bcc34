"""Sampled rollouts of a language model, against one `generate` call per frame and repeat."""

import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from jaxtyping import Int
from torch import Tensor

from pdecast.experiments.speed.settings import SpeedSettings
from pdecast.experiments.speed.timing import DisagreementError, Seconds, TimedCase
from pdecast.forecasters.llm.codes import Scale, serialise
from pdecast.forecasters.llm.decoding import continue_prompts
from pdecast.forecasters.llm.loading import LanguageModel
from pdecast.forecasters.llm.settings import Decoding, ModelSettings

SHOWN = 16
CHECKED_FRAMES, CHECKED_POINTS = 2, 4


def llm_rollout(settings: SpeedSettings, device: torch.device) -> Iterator[TimedCase]:
    model = LanguageModel(ModelSettings(model=settings.llm_model), device)
    points, frames, repeats = settings.llm_points, settings.llm_frames, settings.llm_repeats
    timed = min(settings.llm_timed_repeats, repeats)

    def baseline() -> Seconds:
        began = time.perf_counter()
        for _ in range(timed):
            generate_frames(model, _prompt(points), frames, points, sample=True)
        return Seconds((time.perf_counter() - began) * repeats / timed)

    def check() -> None:
        # In 16 bits, the order of a sum decides between tokens that are nearly tied.
        _require_same_greedy(LanguageModel(replace(model.settings, precision="float32"), device))
        continue_prompts(model, [_prompt(1)], 1, 1, Decoding(decoder="greedy"))

    sampled = Decoding(decoder="sample", repeats=repeats)
    ours = partial(continue_prompts, model, [_prompt(points)], frames, points, sampled)
    name = settings.llm_model.rpartition("/")[2]
    size = f"model={name};points={points};frames={frames};repeats={repeats}"
    yield TimedCase("llm_rollout", size, {"baseline": baseline, "ours": ours}, check, most_rounds=1)


@torch.inference_mode()
def generate_frames(
    model: LanguageModel, prompt: str, frames: int, points: int, sample: bool
) -> Int[np.ndarray, "frame point"]:
    """The baseline. It has our weights and float32 attention, and may write the same tokens."""
    settings, end = model.settings, model.trie.after_frame[0]
    sampling: dict[str, Any] = {
        name: getattr(settings, name) for name in ("temperature", "top_k", "top_p") if sample
    }
    written = []
    for _ in range(frames):
        tokens = torch.tensor([model.encode(prompt)], device=model.device)
        whole = model.network.generate(
            tokens,
            attention_mask=torch.ones_like(tokens),
            do_sample=sample,
            max_new_tokens=points * (model.trie.depth + 1),
            prefix_allowed_tokens_fn=partial(_allowed, model, tokens.shape[1], points),
            eos_token_id=end,
            pad_token_id=end,
            **sampling,
        )
        text = str(model.tokenizer.decode(whole[0, tokens.shape[1] :]))
        written.append([int(code) for code in text[:-1].split(",")])
        prompt += text
    return np.array(written)


def _allowed(model: LanguageModel, start: int, points: int, row: int, text: Tensor) -> list[int]:
    trie, new = model.trie, text[start:].tolist()
    commas = [at for at, token in enumerate(new) if token in trie.between_values]
    begun = tuple(new[commas[-1] + 1 :] if commas else new)
    if begun in trie.node_of:
        return [trie.alphabet[symbol] for symbol in trie.allowed[trie.node_of[begun]].nonzero()[0]]
    return list(trie.after_frame if len(commas) == points - 1 else trie.between_values)


def _require_same_greedy(model: LanguageModel) -> None:
    prompt, sizes = _prompt(CHECKED_POINTS), (CHECKED_FRAMES, CHECKED_POINTS)
    ours = continue_prompts(model, [prompt], *sizes, Decoding(decoder="greedy")).codes[0, 0]
    theirs = generate_frames(model, prompt, *sizes, sample=False)
    if not np.array_equal(ours, theirs):
        raise DisagreementError(
            f"greedy decoding writes {serialise(ours)} and generate writes {serialise(theirs)}"
        )


def _prompt(points: int) -> str:
    """A wave that travels and decays."""
    time, x = np.arange(SHOWN)[:, None], np.arange(points) / points
    frames = (np.exp(-0.03 * time) * np.sin(2 * np.pi * x - 0.1 * time))[None]
    return serialise(Scale.around(frames).quantise(frames)[0])
