"""How estimates with intervals come to a verdict."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

from pdecast.report.table import Cell, Table

SUPPORTED, REFUTED, OPEN = "supported", "not supported", "not decidable at this size"


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float = math.nan
    high: float = math.nan
    doubt: str = ""
    """Why it cannot decide anything, whatever its interval."""

    @classmethod
    def of(cls, row: Any, doubt: str = "") -> Self:
        return cls(row.value, row.ci_low, row.ci_high, doubt)

    def __truediv__(self, other: Self) -> Self:
        """As if the two were independent, which overstates the interval if they share tasks."""
        doubt = self.doubt or other.doubt
        if not (self.value > 0 and other.value > 0):
            return type(self)(math.nan, doubt=doubt)
        ratio = self.value / other.value
        down = math.hypot(_log_gap(self.low, self.value), _log_gap(other.value, other.high))
        up = math.hypot(_log_gap(self.value, self.high), _log_gap(other.low, other.value))
        high = math.inf if up > 20 else ratio * math.exp(up)
        return type(self)(ratio, ratio * math.exp(-down), high, doubt)


@dataclass(frozen=True)
class Test:
    """A claim predicts that the estimate lies between `above` and `below`."""

    label: str
    estimate: Estimate
    above: float = -math.inf
    below: float = math.inf

    @property
    def holds(self) -> bool | None:
        low, high = self.estimate.low, self.estimate.high
        if self.estimate.doubt:
            return None
        if self.above < low and (high < self.below or self.below == math.inf):
            return True
        return False if high <= self.above or low >= self.below else None

    @property
    def outcome(self) -> str:
        return {True: "holds", False: "fails", None: self.estimate.doubt or "open"}[self.holds]

    @property
    def wanted(self) -> str:
        bounds = {"above": self.above, "below": self.below}
        return " and ".join(f"{side} {at:.3g}" for side, at in bounds.items() if math.isfinite(at))

    @property
    def cell(self) -> Cell:
        return Cell.of(self.estimate.value, self.estimate.low, self.estimate.high)

    def doubted(self, doubt: str) -> Self:
        return replace(self, estimate=replace(self.estimate, doubt=self.estimate.doubt or doubt))


@dataclass(frozen=True)
class Finding:
    claim: str
    published: str
    measure: str
    """What the estimates are of."""
    tests: Sequence[Test]
    needs: Literal["all", "most"] | int = "all"
    """How many of the tests have to hold."""
    complete: bool = True
    """Whether the study has all that the claim speaks of. A part can only refute one of "all"."""
    beside: "Finding | None" = None
    """The same tests of our improved models, which do not count towards the verdict."""

    @property
    def verdict(self) -> str:
        outcomes, total = [test.holds for test in self.tests], len(self.tests)
        rules = {"all": total, "most": total // 2 + 1}
        needed = rules[self.needs] if isinstance(self.needs, str) else self.needs
        if not 0 < needed <= total or not (self.complete or self.needs == "all"):
            return OPEN
        if outcomes.count(True) >= needed:
            return SUPPORTED if self.complete else OPEN
        return REFUTED if total - outcomes.count(False) < needed else OPEN

    @property
    def tally(self) -> str:
        outcomes = [test.holds for test in self.tests]
        counts = (outcomes.count(each) for each in (True, False, None))
        return "{} hold, {} fail and {} are open; {} must hold".format(*counts, self.needs)

    @property
    def extremes(self) -> list[Test]:
        """The tests that stand for all of them in a summary."""
        known = [test for test in self.tests if not math.isnan(test.estimate.value)]
        if len(known) <= 2:
            return known
        return [pick(known, key=lambda test: test.estimate.value) for pick in (min, max)]


def finding_table(groups: Iterable[tuple[str, Sequence[Finding]]]) -> Table:
    columns = ["Verdict", "Published", "Measure", "Test", "Ours", "Must be", "Outcome"]
    rows: dict[str, list[Cell]] = {}
    for group, findings in groups:
        for number, each in enumerate(findings, start=1):
            name = f"{group} {number}"
            rows |= _rows(each, name)
            if each.beside and each.beside.tests:
                rows |= _rows(each.beside, f"{name}, improved")
    return Table("Claim", columns, rows)


def _rows(finding: Finding, name: str) -> dict[str, list[Cell]]:
    shared = [Cell(finding.verdict), Cell(finding.published), Cell(finding.measure)]
    tests = [[Cell(t.label), t.cell, Cell(t.wanted), Cell(t.outcome)] for t in finding.tests]
    return {
        f"{name}.{part}: {finding.claim}": shared + cells
        for part, cells in enumerate(tests or [[Cell()] * 4], start=1)
    }


def _log_gap(lower: float, upper: float) -> float:
    return math.inf if lower <= 0 else math.log(upper / lower)
