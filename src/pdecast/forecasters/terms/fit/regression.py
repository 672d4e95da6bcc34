"""Sparse regression: which few columns explain a target, and with what coefficients."""

from collections.abc import Callable

import numpy as np
from jaxtyping import Float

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
    norms = np.linalg.norm(columns, axis=0)
    norms[norms == 0] = np.inf
    size = np.linalg.norm(target)
    coefficients = np.zeros(columns.shape[1])
    if not size:
        return coefficients
    # The triangular factor has the same least-squares problems in far fewer rows.
    small = np.linalg.qr(np.column_stack([columns / norms, target / size]), mode="r")
    selection = _Selection(small[:, :-1], small[:, -1], penalties)
    most = min(most, len(target) // 3)
    grown = selection.grow(most)
    # Pruning may drop the one good column first, once several others together can replace it.
    starts = [selection.prune(grown), *(grown[:count] for count in range(1, len(grown)))]
    chosen = selection.exchange(min(starts, key=selection.cost), most)
    # Large terms that all but cancel, as in a stiff reaction, help only once all are there.
    left, least = selection.left(chosen), small[-1, -1] ** 2
    if left > max(0.01, 10 * least) and len(target) > 5 * len(penalties):
        other = selection.exchange(selection.prune(selection.independent()), most)
        if len(other) <= most:
            chosen = min(chosen, other, key=selection.cost)
    coefficients[chosen] = np.linalg.lstsq(selection.columns[:, chosen], selection.target)[0]
    return coefficients * size / norms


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
        basis = np.linalg.qr(self.columns[:, chosen])[0]
        rest = self.target - basis @ (basis.T @ self.target)
        return float(rest @ rest)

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

    def best_addition(self, chosen: list[int]) -> list[int]:
        """The column that helps most, or nothing if all depend on the chosen ones."""
        basis = np.linalg.qr(self.columns[:, chosen])[0]
        rest = self.target - basis @ (basis.T @ self.target)
        fresh = self.columns - basis @ (basis.T @ self.columns)
        lengths = np.linalg.norm(fresh, axis=0)
        usable = lengths > DEPENDENT
        if not usable.any():
            return []
        fresh = fresh / np.where(usable, lengths, np.inf)
        left = np.sum((rest[:, None] - fresh * (rest @ fresh)) ** 2, axis=0)
        return [int(np.argmin(np.where(usable, np.log(left + FLOOR) + self.penalties, np.inf)))]

    def grow(self, most: int) -> list[int]:
        chosen: list[int] = []
        lowest, best_size = 0.0, 0
        while len(chosen) < min(most, best_size + OVERSHOOT) and (
            more := self.best_addition(chosen)
        ):
            chosen += more
            if (cost := self.cost(chosen)) < lowest:
                lowest, best_size = cost, len(chosen)
        return chosen

    def prune(self, chosen: list[int]) -> list[int]:
        """The best of the sets met while dropping the least useful column, down to none."""
        path = [chosen]
        while chosen:
            basis, triangle = np.linalg.qr(self.columns[:, chosen])
            inverse = np.linalg.inv(triangle)
            losses = (inverse @ (basis.T @ self.target)) ** 2 / np.sum(inverse**2, axis=1)
            weakest = chosen[np.argmin(losses / self.penalties[chosen])]
            chosen = [column for column in chosen if column != weakest]
            path.append(chosen)
        return min(path, key=self.cost)

    def exchange(self, chosen: list[int], most: int) -> list[int]:
        for _ in range(most):
            fewer = [[column for column in chosen if column != out] for out in chosen]
            options = fewer + [rest + self.best_addition(rest) for rest in [*fewer, chosen]]
            best = min(options, key=self.cost)
            if self.cost(best) > self.cost(chosen) - 1e-6:
                break
            chosen = best
        return chosen
