"""What the user's choices mean for the fit of a fluid."""

from collections.abc import Sequence
from typing import NamedTuple

from pdecast.forecasters.terms.expression import Expression, Given, InverseLaplacian, Mean
from pdecast.forecasters.terms.fit.regression import Optimizer
from pdecast.forecasters.terms.frames import Units
from pdecast.forecasters.terms.library.user import UserTerms


class Toolkit(NamedTuple):
    optimizer: Optimizer
    user_terms: Sequence[UserTerms] = ()

    def terms(self, units: Units) -> list[Expression]:
        """Those of the user's that a fluid's solver can take: local, and with no given field."""
        terms = (term for kind in self.user_terms for term in kind.of_fields(units))
        unfit = Given | InverseLaplacian | Mean
        return [t for t in terms if not any(isinstance(node, unfit) for node in (t, *t.nodes))]
