"""A language model on a posed task: its errors, and what it believed."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from pdecast.experiments.llm.scoring import MethodResult, Scores, score
from pdecast.experiments.llm.tasks import Posed
from pdecast.forecasters.llm.codes import CODES
from pdecast.forecasters.llm.decoding import Beliefs, Continuation, continue_prompts
from pdecast.forecasters.llm.loading import LanguageModel
from pdecast.forecasters.llm.settings import Decoding

LIKELIEST = 8


def probe(
    name: str,
    model: LanguageModel,
    decodings: Sequence[Decoding],
    prompts: Sequence[str],
    posed: Posed,
) -> Iterator[MethodResult]:
    steps, width = posed.truth.shape[1:]
    for prompt in prompts:
        texts = posed.prompts(words=prompt == "words")
        for decoding in decodings:
            written = continue_prompts(model, texts, steps, width, decoding)
            scores = score(posed, posed.scale.reconstruct(written.codes))
            if written.beliefs:
                scores |= _belief_scores(posed, written.beliefs)
            label = f"{name}+words" if prompt == "words" else name
            yield MethodResult(label, scores, decoding.decoder, list(_kept(posed, written)))


def _belief_scores(posed: Posed, beliefs: Beliefs) -> Scores:
    low, high = map(posed.scale.reconstruct, beliefs.interval)
    truth = posed.truth[:, None]
    per_value = {
        "nats_vocabulary": beliefs.nats_vocabulary,
        "nats_codes": beliefs.nats_codes,
        "nats_truncated": beliefs.nats_truncated,
        "p_code": beliefs.valid_code,
        "p_separator": beliefs.right_separator,
        "coverage": (low <= truth) & (truth <= high),
    }
    return {name: each.mean(axis=(1, 3)) for name, each in per_value.items()}


def _kept(posed: Posed, written: Continuation) -> Iterator[dict[str, Any]]:
    """The codes that were written, and a picture: what the report needs to draw them."""
    forecast, true_codes = (
        posed.scale.reconstruct(written.codes),
        posed.scale.quantise(posed.solution),
    )
    task = posed.task
    for n, codes in enumerate(written.codes):
        picture = {
            "points": task.points,
            "times": task.interval * np.array([*task.shown, *task.hidden]),
            "solution": np.concatenate([posed.context[n], posed.truth[n]]),
            "true_codes": true_codes[n, [*task.shown, *task.hidden]],
            "forecast": forecast[n],
        }
        if written.beliefs:
            first_frame = written.beliefs.probabilities[n, 0, 0]
            best = np.argsort(-first_frame, axis=-1)[:, :LIKELIEST]
            picture["likeliest"] = CODES[best]
            picture["probabilities"] = np.take_along_axis(first_frame, best, axis=-1)
        yield {"codes": codes, "picture": picture}
