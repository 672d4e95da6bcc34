"""What is read off a distribution over tokens or codes. The last axis holds its outcomes."""

import numpy as np
from jaxtyping import Float, Int
from scipy.special import entr

from pdecast.forecasters.llm.settings import ModelSettings

type Weights = Float[np.ndarray, "*batch outcome"]


def normalised(weights: Weights) -> Weights:
    return weights / weights.sum(axis=-1, keepdims=True)


def entropy(probabilities: Weights) -> Float[np.ndarray, " *batch"]:
    return entr(probabilities).sum(axis=-1)


def quantile(probabilities: Weights, level: float | np.ndarray) -> Int[np.ndarray, " *batch"]:
    """The first outcome at which the total passes `level`. A uniform level draws a sample."""
    totals = probabilities.cumsum(axis=-1)
    return (totals <= np.asarray(level)[..., None] * totals[..., -1:]).sum(axis=-1)


def truncated(weights: Weights, settings: ModelSettings) -> Weights:
    """What sampling draws from: temperature, then top-k, then top-p, as transformers has them."""
    sharpened = (weights / weights.max(axis=-1, keepdims=True)) ** (1 / settings.temperature)
    order = np.argsort(-sharpened, axis=-1, kind="stable")
    ranked = np.take_along_axis(sharpened, order, axis=-1)
    ranked[..., settings.top_k :] = 0
    ranked = normalised(ranked)
    ranked[ranked.cumsum(axis=-1) - ranked >= settings.top_p] = 0
    return np.take_along_axis(normalised(ranked), np.argsort(order, axis=-1), axis=-1)
