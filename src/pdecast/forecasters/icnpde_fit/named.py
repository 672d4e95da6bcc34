"""The named terms: derivatives, products and fluxes, each with the size its coefficient may have.

Fields are standardised, lengths are in cells and times in frames, so coefficients are of order one
wherever the data resolves its equation.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations, combinations_with_replacement

import torch

from pdecast.forecasters.icnpde_fit.differences import edge_masks, first_and_second
from pdecast.forecasters.layers import Maps
from pdecast.forecasters.trainable import State

# The number of products grows with a power of the number of fields.
MOST_FIELDS_FOR_PRODUCTS, MOST_FIELDS_FOR_CUBIC_FLUXES, MOST_FIELDS_FOR_CUBES = 8, 4, 2


def named_terms(
    state: State, factors: State, periodic: Sequence[bool]
) -> Iterator[tuple[Maps, float]]:
    """Families of terms. `factors` stand for the state wherever it is not differentiated alone."""
    fields = state.shape[1]
    squares = _products(factors, 2) if fields <= MOST_FIELDS_FOR_PRODUCTS else factors**2
    cubes = _products(factors, 3) if fields <= MOST_FIELDS_FOR_CUBIC_FLUXES else factors[:, :0]
    yield from [(torch.ones_like(state[:, :1]), 0.1), (factors, 0.1), (squares, 0.03)]
    if fields <= MOST_FIELDS_FOR_CUBES:
        yield cubes, 0.02

    along = []
    for dim, wraps in enumerate(periodic, start=2):
        first, second = first_and_second(state, dim, wraps)
        third, fourth = first_and_second(second / 4, dim, wraps)
        fifth, sixth = first_and_second(fourth / 4, dim, wraps)
        yield from [
            (first, 1),
            (second, 1),
            (third, 0.5),
            (fourth, 0.5),
            (fifth, 0.3),
            (sixth, 0.3),
        ]
        along.append((dim, wraps, first, second / 4))

        if fields <= MOST_FIELDS_FOR_PRODUCTS:
            sixth_order_slope = first - 2 / 3 * third + 8 / 15 * fifth
            yield (factors[:, :, None] * sixth_order_slope[:, None]).flatten(1, 2), 0.3
        flux, spreading = first_and_second(squares, dim, wraps)
        yield from [(flux, 0.2), (first_and_second(cubes, dim, wraps)[0], 0.03)]
        if fields == 1:
            yield from [(spreading, 0.05), (first_and_second(spreading / 4, dim, wraps)[0], 0.1)]

    for (_, _, first, second), (dim, wraps, _, _) in combinations(along, 2):
        for mixed in first_and_second(torch.cat([first, second], dim=1), dim, wraps):
            yield mixed, 0.3
    for mask in edge_masks(state, periodic):
        yield from [(mask, 0.1), (mask * factors, 0.2)]


def _products(factors: State, degree: int) -> Maps:
    chosen = zip(*combinations_with_replacement(range(factors.shape[1]), degree), strict=True)
    first, *others = (factors[:, list(each)] for each in chosen)
    for other in others:
        first = first * other
    return first
