"""What a library of terms is, and what its terms are made of."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from functools import reduce
from itertools import combinations_with_replacement
from operator import add, mul
from typing import ClassVar, Literal

from pdecast.forecasters.terms.discretisation.base import Discretisation
from pdecast.forecasters.terms.discretisation.stencils import long_axes
from pdecast.forecasters.terms.expression import Expression, Field
from pdecast.forecasters.terms.frames import NormalisedFrames

MOST_FIELDS_IN_PRODUCTS = 6
STAGES = ("first", "second", "own")


class Variables:
    """The fields and axes of one fit. With many fields, each kind of term is cut shorter."""

    def __init__(self, data: NormalisedFrames, discretisation: Discretisation) -> None:
        self.data, self.discretisation, self.axes = data, discretisation, long_axes(data.grid)
        self.state = [Field(index) for index in range(len(discretisation.origins))]
        self.fields = self.state[: discretisation.observed]
        """The state without its hidden velocities."""
        self.few, self.multiplied = len(self.fields) <= 2, self.fields[:MOST_FIELDS_IN_PRODUCTS]

    def physical(self, u: Field) -> Expression:
        """The field in its own units, for functions that depend on its zero or its scale."""
        return float(self.data.scale[u.index]) * u + float(self.data.shift[u.index])

    def monomials(self, highest: int) -> Iterator[Expression]:
        """Of degree 2 up to `highest`."""
        for degree in range(2, highest + 1):
            for factors in combinations_with_replacement(self.multiplied, degree):
                yield reduce(mul, factors)

    def laplacian(self, u: Expression) -> Expression:
        return total(u.d(axis, axis) for axis in self.axes)


def total(terms: Iterable[Expression]) -> Expression:
    return reduce(add, terms)


class Library(ABC):
    """A kind of term, or several added up with `+`."""

    stage: ClassVar[Literal["first", "second", "own"]] = "own"
    """When its terms are tried. Kinds of the first and second stage share a budget. Any other
    gets a search and a budget of its own if those fall short, so it takes no work from them."""
    expected: ClassVar[bool] = False
    """Whether a kind of its own stage is sought even beside a good equation that is not exact."""
    most_left: ClassVar[float] = float("inf")
    """Nor is one sought beside terms that leave more of the change than this, in weak form."""

    @abstractmethod
    def terms(self, of: Variables) -> Iterable[Expression]: ...

    def kinds(self) -> list["Library"]:
        return [self]

    def stages(self) -> list["Library"]:
        """The kinds of each stage. If none is of the first, all are tried together."""
        stages = [[kind for kind in self.kinds() if kind.stage == name] for name in STAGES]
        return [Combined(kinds) for kinds in (stages if stages[0] else [self.kinds(), [], []])]

    def __add__(self, other: "Library") -> "Library":
        return Combined(self.kinds() + other.kinds())


class Combined(Library):
    def __init__(self, kinds: list[Library]) -> None:
        self._kinds = kinds

    def kinds(self) -> list[Library]:
        return self._kinds

    def terms(self, of: Variables) -> list[Expression]:
        return list(dict.fromkeys(term for kind in self._kinds for term in kind.terms(of)))
