"""Finite differences, in cells. A bounded axis is mirrored at its ends."""

from collections.abc import Iterator, Sequence

import torch

from pdecast.forecasters.layers import Maps


def shifts(maps: Maps, dim: int, wraps: bool, reach: int, length: int) -> list[Maps]:
    """Each stretch of `length` cells that fits once `reach` cells are added at both ends."""
    cells = maps.shape[dim]
    first, last = maps.narrow(dim, 0, reach), maps.narrow(dim, cells - reach, reach)
    padded = torch.cat(
        [last, maps, first] if wraps else [first.flip(dim), maps, last.flip(dim)], dim
    )
    return [padded.narrow(dim, at, length) for at in range(cells + 2 * reach - length + 1)]


def first_and_second(maps: Maps, dim: int, wraps: bool) -> tuple[Maps, Maps]:
    before, _, after = shifts(maps, dim, wraps, 1, maps.shape[dim])
    return (after - before) / 2, before + after - 2 * maps


def laplacian(maps: Maps, periodic: Sequence[bool]) -> Maps:
    """Scaled so that it turns the finest wave into its negative."""
    seconds = [first_and_second(maps, dim, wraps)[1] for dim, wraps in enumerate(periodic, 2)]
    return sum(seconds[1:], seconds[0]) / (4 * len(periodic))


def edge_masks(maps: Maps, periodic: Sequence[bool]) -> Iterator[Maps]:
    """One on the cells at each end of each bounded axis in turn."""
    for dim, wraps in enumerate(periodic, start=2):
        for end in () if wraps else (0, -1):
            mask = torch.zeros_like(maps[:, :1])
            mask.select(dim, end).fill_(1)
            yield mask


def rms(maps: Maps) -> Maps:
    """Over space, which stays as axes of length one."""
    return maps.square().mean(tuple(range(2, maps.ndim)), keepdim=True).sqrt()
