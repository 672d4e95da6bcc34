"""How estimates with intervals come to a verdict."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

from pdecast.report.estimate import Estimate

SUPPORTED, REFUTED, OPEN = "supported", "not supported", "not decidable at this size"


@dataclass(frozen=True)
class Test:
    """A claim predicts that the estimate lies between `above` and `below`."""

    label: str
    estimate: Estimate
    above: float = -math.inf
    below: float = math.inf
    measure: str = ""
    """What the estimate is of, where that is not the finding's measure."""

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
    """The same tests in another `setting`, which do not count towards the verdict."""
    setting: str = ""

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
    def counts(self) -> dict[str, int]:
        outcomes = [test.holds for test in self.tests]
        names = {"hold": True, "fail": False, "open": None}
        return {name: outcomes.count(each) for name, each in names.items()}

    @property
    def by_measure(self) -> dict[str, list[Test]]:
        groups: dict[str, list[Test]] = {}
        for test in self.tests:
            groups.setdefault(test.measure or self.measure, []).append(test)
        return groups

    @property
    def all_tests(self) -> list[Test]:
        return [*self.tests, *(self.beside.tests if self.beside else ())]

    @property
    def reversals(self) -> int:
        """How many tests hold here and fail beside it, or the other way round."""
        others = self.beside.tests if self.beside else ()
        theirs = {(test.label, test.measure): test.holds for test in others}
        return sum({t.holds, theirs.get((t.label, t.measure))} == {True, False} for t in self.tests)
