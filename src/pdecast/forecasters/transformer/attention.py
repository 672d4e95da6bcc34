"""A transformer block that attends along time, then along each space axis."""

import math
from collections.abc import Sequence

import torch
from einops import rearrange
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn import functional

from pdecast.forecasters.trainable import per_sample

type Tokens = Float[Tensor, "batch time *patches width"]
type Lines = Float[Tensor, "line heads length dim"]


class RelativeBias(nn.Module):
    """A learned attention bias per head and offset. Far offsets share buckets, as in T5."""

    BUCKETS_PER_SIDE = 16
    EXACT = 8
    FARTHEST = 128

    def __init__(self, heads: int) -> None:
        super().__init__()
        self.bias = nn.Parameter(torch.randn(heads, 2 * self.BUCKETS_PER_SIDE))

    def forward(self, length: int, periodic: bool) -> Float[Tensor, "heads length length"]:
        position = torch.arange(length, device=self.bias.device)
        offset = position - position[:, None]
        if periodic:
            offset = (offset + length // 2) % length - length // 2
        distance = offset.abs()
        beyond = (distance / self.EXACT).clamp(min=1).log() / math.log(self.FARTHEST / self.EXACT)
        bucket = distance.clamp(max=self.EXACT) + beyond * (self.BUCKETS_PER_SIDE - self.EXACT)
        bucket = bucket.long().clamp(max=self.BUCKETS_PER_SIDE - 1)
        return self.bias[:, bucket + self.BUCKETS_PER_SIDE * (offset > 0)]


class AxialAttention(nn.Module):
    """Attention along each of some axes, averaged. They share weights, so any number will do."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.norm = nn.LayerNorm(width)
        self.project_in = nn.Linear(width, 3 * width)
        self.query_norm = nn.LayerNorm(width // heads)
        self.key_norm = nn.LayerNorm(width // heads)
        self.position = RelativeBias(heads)
        self.project_out = nn.Linear(width, width)

    def forward(self, tokens: Tokens, periodic_by_axis: dict[int, bool]) -> Tokens:
        projected = self.project_in(self.norm(tokens))
        query, key, value = rearrange(projected, "... (p h d) -> p ... h d", p=3, h=self.heads)
        parts = self.query_norm(query), self.key_norm(key), value
        mixed = [self._attend(parts, axis, wraps) for axis, wraps in periodic_by_axis.items()]
        mean = sum(mixed[1:], mixed[0]) / len(mixed) if len(mixed) > 1 else mixed[0]
        return self.project_out(mean.flatten(-2))

    def _attend(
        self, parts: Sequence[Float[Tensor, "*axes heads dim"]], axis: int, periodic: bool
    ) -> Float[Tensor, "*axes heads dim"]:
        lines = [part.movedim(axis, -2) for part in parts]
        query, key, value = (line.flatten(0, -4) for line in lines)
        bias = self.position(query.shape[-2], periodic)
        mixed = biased_attention(query, key, value, bias)
        return mixed.reshape(lines[0].shape).movedim(-2, axis)


def biased_attention(
    query: Lines, key: Lines, value: Lines, bias: Float[Tensor, "heads length length"]
) -> Lines:
    if query.is_cpu and torch.is_autocast_enabled("cpu"):
        # The CPU's bfloat16 attention is ten times slower than its float32 one.
        with torch.autocast("cpu", enabled=False):
            return biased_attention(query.float(), key.float(), value.float(), bias)
    length, dim = query.shape[-2:]
    if not (query.is_cpu and bias.requires_grad and length <= dim):
        return functional.scaled_dot_product_attention(query, key, value, attn_mask=bias[None])
    # The CPU's fused kernel has no gradient for a mask. So each query carries its row of the bias
    # in further channels, from which each key picks its own entry.
    shape = (*query.shape[:-1], length)
    query = torch.cat([query, (bias * dim**0.5).expand(shape)], dim=-1)
    key = torch.cat([key, torch.eye(length, dtype=key.dtype).expand(shape)], dim=-1)
    value = functional.pad(value, (0, length))
    return functional.scaled_dot_product_attention(query, key, value, scale=dim**-0.5)[..., :dim]


class LayerScale(nn.Module):
    def __init__(self, width: int, start: float) -> None:
        super().__init__()
        self.scale = nn.Parameter(torch.full((width,), start))

    def forward(self, branch: Tokens) -> Tokens:
        return self.scale * branch


class TimeSpaceBlock(nn.Module):
    def __init__(
        self, width: int, heads: int, drop_path: float, layer_scale: float | None = None
    ) -> None:
        super().__init__()
        self.drop_path = drop_path
        self.time = AxialAttention(width, heads)
        self.space = AxialAttention(width, heads)
        self.mlp = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )
        self.scales = nn.ModuleList(
            LayerScale(width, layer_scale) if layer_scale else nn.Identity() for _ in range(3)
        )

    def forward(self, tokens: Tokens, periodic: Sequence[bool], kept: slice) -> Tokens:
        """Only the `kept` frames come out, and the others cost nothing once time is attended to."""
        in_time, in_space, pointwise = self.scales
        space_axes = dict(enumerate(periodic, start=2))
        tokens = tokens[:, kept] + self._drop(in_time(self.time(tokens, {1: False})[:, kept]))
        tokens = tokens + self._drop(in_space(self.space(tokens, space_axes)))
        return tokens + self._drop(pointwise(self.mlp(tokens)))

    def _drop(self, branch: Tokens) -> Tokens:
        """While training, skip the whole branch for some samples."""
        if not (self.training and self.drop_path):
            return branch
        kept = per_sample(torch.rand, len(branch), *[1] * (branch.ndim - 1)) >= self.drop_path
        return branch * (kept / (1 - self.drop_path)).to(branch, non_blocking=True)
