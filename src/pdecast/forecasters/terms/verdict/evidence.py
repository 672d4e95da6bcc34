"""What a least-squares problem says of some chosen columns: are they needed, stable and enough?"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from pdecast.forecasters.terms.fit.regression import DEPENDENT, Matrix, Optimizer, Vector

type Chosen = list[int]

EXACT = 1e-6
"""A smaller share of the target tells nothing: the frames' own solver errs by as much."""
CLOSE = 3e-3
"""A solver's error may be as large as this share, and may favour a false term."""
SIGNIFICANT = 5
"""In standard errors. Many terms are tested, and the noise is only roughly white."""
UNSTABLE = 0.05
"""The share of a coefficient by which it may differ between subsets."""


class Fit(NamedTuple):
    chosen: Chosen
    coefficients: Vector
    left: float
    """The share of the target that is not explained."""
    effects: Vector
    """The share of the target that each column gives, and the others could not."""


@dataclass(frozen=True, eq=False)
class Evidence:
    columns: Matrix
    target: Vector
    subsets: Bool[np.ndarray, "subset row"]
    noisy: bool
    """Whether residuals are random, and average out. Otherwise they may all push one way."""

    @classmethod
    def of(cls, rows: Float[np.ndarray, "time place column"], noisy: bool) -> "Evidence":
        """The last column is the target. Subsets are the halves in time and of the places."""
        rows = np.nan_to_num(rows, posinf=0, neginf=0)
        power = rows[..., -1] ** 2
        halves = [np.cumsum(power.sum(axis)) <= power.sum() / 2 for axis in (1, 0)]
        masks = np.broadcast_arrays(halves[0][:, None], halves[1], np.arange(len(power.T)) % 2 == 0)
        subsets, flat = np.reshape(masks, (3, -1)), rows.reshape(power.size, -1)
        return cls(flat[:, :-1], flat[:, -1], np.vstack([subsets, ~subsets]), noisy)

    @classmethod
    def joined(cls, parts: Sequence["Evidence"]) -> "Evidence":
        """Of several runs. Each is one more subset."""
        if len(parts) == 1:
            return parts[0]
        runs = np.repeat(np.eye(len(parts), dtype=bool), [len(e.target) for e in parts], axis=1)
        return cls(
            np.vstack([each.columns for each in parts]),
            np.concatenate([each.target for each in parts]),
            np.vstack([np.hstack([each.subsets for each in parts]), runs]),
            any(each.noisy for each in parts),
        )

    def fit(self, chosen: Chosen) -> Fit:
        factors, left, unique = _solved(self._small[:, chosen], self._small[:, -1])
        coefficients = factors * self._norms[-1] / self._norms[chosen]
        return Fit(chosen, coefficients, left, np.abs(factors) * unique)

    def pruned(self, fit: Fit, most_left: float) -> Fit:
        """Without its weakest columns, as long as it leaves no more than `most_left`."""
        while len(fit.chosen) > 1 and np.hypot(fit.left, fit.effects.min()) < most_left:
            fit = self.fit(np.delete(fit.chosen, fit.effects.argmin()).tolist())
        return fit

    def margin(self, fit: Fit) -> float:
        """By so large a share of the target, a rival must differ before the rows can tell."""
        if not self.noisy:
            return max((2 if fit.left < CLOSE else 0.5) * fit.left, EXACT)
        return SIGNIFICANT * fit.left / np.sqrt(self._count(fit))

    def as_good(self, fit: Fit) -> float:
        """The most that a rival may leave, and still fit as well."""
        return float(np.hypot(fit.left, self.margin(fit)))

    def scatter(self, fit: Fit) -> tuple[Vector, np.ndarray]:
        """Each coefficient's relative uncertainty, and whether it agrees between the subsets."""
        unit = fit.left / np.sqrt(self._count(fit))
        own, shifts, is_stable = unit / (fit.effects + 1e-300), [], np.ones(len(fit.chosen), bool)
        columns = self.columns[:, fit.chosen] * fit.coefficients / self._norms[-1]
        for rows in self.subsets[self.subsets.sum(axis=1) > 2 * len(fit.chosen)]:
            factors, _, unique = _solved(columns[rows], self.target[rows] / self._norms[-1])
            shift, errors = np.abs(factors - 1), unit / unique
            is_stable &= (shift < UNSTABLE) | (shift < SIGNIFICANT * errors)
            # A subset that hardly holds a term says little of it.
            shifts.append(shift * np.minimum(1, own / (errors + 1e-300)))
        return np.sqrt(own**2 + np.mean(np.square(shifts or [0 * own]), axis=0)), is_stable

    def exchanges(self, fit: Fit, out: int, most_left: float) -> Iterator[Fit]:
        """With each single column in place of `out` that leaves less than `most_left`."""
        rest = [each for each in fit.chosen if each != out]
        for column in np.flatnonzero(self._with_each(rest) < most_left).tolist():
            if column != out:
                yield self.fit([*rest, column])

    def extended(self, fit: Fit) -> Fit:
        """With the one further column that helps most."""
        lefts = self._with_each(fit.chosen)
        return self.fit([*fit.chosen, int(lefts.argmin())]) if lefts.min() < np.inf else fit

    def selected(
        self,
        optimizer: Optimizer,
        penalties: Vector,
        floor: float,
        allowed: np.ndarray | bool = True,
    ) -> Fit:
        """A sparse fit in the `allowed` columns, which gains nothing below the share `floor`."""
        # An optimizer chooses far fewer columns than it has rows.
        small = np.pad(self._small, [(0, 2 * len(self._small) + 1), (0, 0)])
        small[-1, -1] = floor
        found = optimizer(small[:, :-1] * allowed, small[:, -1], penalties)
        return self.fit(np.flatnonzero(found).tolist())

    def _with_each(self, chosen: Chosen) -> Vector:
        basis = np.linalg.qr(self._small[:, chosen])[0]
        fresh = self._small - basis @ (basis.T @ self._small)
        rest, lengths = fresh[:, -1:], np.linalg.norm(fresh[:, :-1], axis=0)
        fresh = fresh[:, :-1] / np.maximum(lengths, DEPENDENT)
        lefts = np.linalg.norm(rest - fresh * (rest.T @ fresh), axis=0)
        return np.where(lengths > DEPENDENT, lefts, np.inf)

    def _count(self, fit: Fit) -> float:
        """How many independent residuals there are. Rows with little weight hardly count."""
        if not self.noisy:
            return 1.0
        squares = (self.target - self.columns[:, fit.chosen] @ fit.coefficients) ** 2 + 1e-100
        return float(min(3 * squares.sum() ** 2 / np.sum(squares**2), len(squares)))

    @cached_property
    def _norms(self) -> Vector:
        return np.append(np.linalg.norm(self.columns, axis=0), np.linalg.norm(self.target)) + 1e-300

    @cached_property
    def _small(self) -> Matrix:
        """The same problems in far fewer rows, with columns and a target of length one."""
        return np.linalg.qr(np.column_stack([self.columns, self.target]) / self._norms, mode="r")


def _solved(columns: Matrix, target: Vector) -> tuple[Vector, float, Vector]:
    """The coefficients, the length of what is left, and that of the part of each column
    which the others lack."""
    norms = np.linalg.norm(columns, axis=0) + 1e-300
    basis, sizes, directions = np.linalg.svd(columns / norms, full_matrices=False)
    inverse = directions.T / np.maximum(sizes, DEPENDENT / 1e3)
    coefficients = inverse @ (basis.T @ target * (sizes > DEPENDENT / 1e3))
    left = float(np.linalg.norm(target - columns / norms @ coefficients))
    return coefficients / norms, left, norms / np.linalg.norm(inverse, axis=1)
