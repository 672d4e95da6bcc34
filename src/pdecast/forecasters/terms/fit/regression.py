"""Sparse regression: which few columns explain a target, and with what coefficients."""

from collections.abc import Callable
from operator import itemgetter
from typing import Any

import numpy as np
from jaxtyping import Float
from scipy.linalg import lapack

type Matrix = Float[np.ndarray, "row column"]
type Vector = Float[np.ndarray, " n"]
type Optimizer = Callable[[Matrix, Vector, Vector], Vector]
"""From columns, a target and each column's sparsity penalty to coefficients, mostly zero."""

OVERSHOOT = 6
FLOOR = 1e-13
"""Below this share of the target's square, columns would be fitting numerical error."""
DEPENDENT = 1e-9
"""A column with less than this left outside the chosen ones adds nothing but rounding."""


def forward_ols(columns: Matrix, target: Vector, penalties: Vector, most: int) -> Vector:
    """Minimise log(unexplained share + FLOOR) plus the penalties of the columns used.

    Forward orthogonal least squares alone is easily misled among similar columns. So it
    overshoots, to `most` columns at most. Backward elimination prunes the surplus, and last
    single columns are exchanged or added while that helps.
    """
    coefficients, count = np.zeros(columns.shape[1]), columns.shape[1]
    # The triangular factor has the same least-squares problems in far fewer rows.
    small = triangular_factor(columns, target)
    norms = np.linalg.norm(small, axis=0)
    if not (count and norms[-1]):
        return coefficients
    norms[norms == 0] = np.inf
    small /= norms
    selection = _Selection(small[:, :-1], small[:, -1], penalties)
    most = min(most, len(target) // 3)
    grown, best_start = selection.grow(most)
    # Pruning may drop the one good column first, once several others together can replace it.
    chosen = selection.exchange(min(selection.prune(grown), best_start, key=selection.cost), most)
    # Large terms that all but cancel, as in a stiff reaction, help only once all are there.
    left, least = selection.left(chosen), small[-1, -1] ** 2
    if left > max(0.01, 10 * least) and len(target) > 5 * len(penalties):
        other = selection.exchange(selection.prune(selection.independent()), most)
        if len(other) <= most:
            chosen = min(chosen, other, key=selection.cost)
    coefficients[chosen] = np.linalg.lstsq(selection.columns[:, chosen], selection.target)[0]
    return coefficients * norms[-1] / norms[:-1]


def triangular_factor(columns: Matrix, target: Vector) -> Matrix:
    """R of the columns with the target beside them. The recursive QR suits a tall matrix."""
    table = np.empty((len(target), columns.shape[1] + 1), order="F")
    table[:, :-1], table[:, -1] = columns, target
    rank = min(table.shape)
    return np.triu(lapack.dgeqrt(min(rank, 32), table, overwrite_a=True)[0][:rank])


def without_illegal(
    optimizer: Optimizer,
    columns: Matrix,
    target: Vector,
    penalties: Vector,
    illegal: Callable[[Vector], np.ndarray],
) -> Vector:
    """Strike out the columns that get `illegal` coefficients, such as a negative viscosity."""
    offered = np.ones(len(penalties), bool)
    while (
        struck := offered & illegal(found := optimizer(columns * offered, target, penalties))
    ).any():
        offered &= ~struck
    return found


class _Selection:
    def __init__(self, columns: Matrix, target: Vector, penalties: Vector) -> None:
        self.columns, self.target, self.penalties = columns, target, penalties

    def left(self, chosen: list[int]) -> float:
        """The share of the target's square that is not explained."""
        triangle = triangular_factor(self.columns[:, chosen], self.target)
        return float(np.sum(triangle[len(chosen) :, -1] ** 2))

    def cost(self, chosen: list[int]) -> float:
        return float(np.log(self.left(chosen) + FLOOR) + self.penalties[chosen].sum())

    def independent(self) -> list[int]:
        """Every column that is not a sum of cheaper ones."""
        chosen, basis = list[int](), self.columns[:, :0]
        for column in np.argsort(self.penalties, kind="stable").tolist():
            fresh = self.columns[:, column] - basis @ (basis.T @ self.columns[:, column])
            if (length := np.linalg.norm(fresh)) > 1e-5:
                chosen, basis = [*chosen, column], np.column_stack([basis, fresh / length])
        return chosen

    def grow(self, most: int) -> tuple[list[int], list[int]]:
        """The columns that help most in turn, well past the best number, and that many of them."""
        chosen, fresh, rest = list[int](), self.columns.copy(), self.target.copy()
        lowest, best_size = 0.0, 0
        while len(chosen) < min(most, best_size + OVERSHOOT):
            squares = np.einsum("rc,rc->c", fresh, fresh)
            costs = self._costs_with(rest @ rest, rest @ fresh, squares)
            if costs[column := int(costs.argmin())] == np.inf:
                break
            if (cost := costs[column] + self.penalties[chosen].sum()) < lowest:
                lowest, best_size = cost, len(chosen) + 1
            chosen.append(column)
            direction = fresh[:, column] / np.sqrt(squares[column])
            rest -= direction * (direction @ rest)
            fresh -= np.outer(direction, direction @ fresh)
        return chosen, chosen[:best_size]

    def prune(self, chosen: list[int]) -> list[int]:
        """The best of the sets met while dropping the least useful column, down to none."""
        triangle, path = triangular_factor(self.columns[:, chosen], self.target), []
        while True:
            count = len(chosen)
            left = np.sum(triangle[count:, -1] ** 2)
            path.append((np.log(left + FLOOR) + self.penalties[chosen].sum(), chosen))
            if not chosen:
                return min(path, key=itemgetter(0))[1]
            inverse = lapack.dtrtri(triangle[:count, :count])[0]
            losses = (inverse @ triangle[:count, -1]) ** 2 / np.sum(inverse**2, axis=1)
            weakest = int(np.argmin(losses / self.penalties[chosen]))
            chosen = chosen[:weakest] + chosen[weakest + 1 :]
            others = np.arange(count) != weakest
            triangle = triangular_factor(triangle[:, :-1][:, others], triangle[:, -1])

    def exchange(self, chosen: list[int], most: int) -> list[int]:
        cost = self.cost(chosen)
        for _ in range(most):
            best = self._best_neighbour(chosen)
            if not (new := self.cost(best)) <= cost - 1e-6:
                break
            chosen, cost = best, new
        return chosen

    def _best_neighbour(self, chosen: list[int]) -> list[int]:
        """With one column dropped, added or exchanged. All are weighed from one factorisation."""
        basis, triangle = np.linalg.qr(self.columns[:, chosen])
        rest = self.target - basis @ (basis.T @ self.target)
        fresh = self.columns - basis @ (basis.T @ self.columns)
        # Dropping a column frees the one direction that the others lack. The last row drops none.
        freed = np.linalg.inv(triangle) @ basis.T
        freed = np.vstack([freed / np.linalg.norm(freed, axis=1, keepdims=True), 0 * rest])
        lost, regained = (freed @ self.target)[:, None], freed @ self.columns
        left = rest @ rest + lost**2
        added = self._costs_with(
            left, rest @ fresh + lost * regained, np.sum(fresh**2, axis=0) + regained**2
        )
        costs = np.hstack([np.log(left + FLOOR), added])
        costs[:-1] -= self.penalties[chosen][:, None]
        out, new = divmod(int(costs.argmin()), costs.shape[1])
        return chosen[:out] + chosen[out + 1 :] + [new - 1] * bool(new)

    def _costs_with(self, left: Any, overlaps: np.ndarray, squares: np.ndarray) -> np.ndarray:
        """With each column added, from what it has outside the chosen ones. Theirs is left out."""
        usable = squares > DEPENDENT**2
        after = np.maximum(left - overlaps**2 / np.where(usable, squares, 1), 0)
        return np.where(usable, np.log(after + FLOOR) + self.penalties, np.inf)
