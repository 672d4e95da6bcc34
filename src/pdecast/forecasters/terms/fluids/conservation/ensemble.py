"""Two solutions of one law, whose small eddies part ways. Their mean errs less than either."""

import numpy as np

from pdecast.forecasters.terms.fluids.conservation.solver import FiniteVolumes
from pdecast.forecasters.terms.fluids.equation import Frame, Solver, State

COARSE_SHARE = 0.3


class Ensemble(Solver):
    conservative = True

    def __init__(self, fine: FiniteVolumes, coarse: FiniteVolumes) -> None:
        """Its state holds one of each."""
        self._members = fine, coarse

    def coarser(self) -> Solver | None:
        return self._members[0].coarser()

    def start(self, frame: Frame) -> State:
        return np.fromiter((each.start(frame) for each in self._members), object)

    def advance(self, state: State, span: float = 1.0) -> State | None:
        new = [each.advance(own, span) for each, own in zip(self._members, state, strict=True)]
        self.work = sum(each.work for each in self._members)
        return None if any(each is None for each in new) else np.fromiter(new, object)

    def observe(self, state: State) -> Frame:
        """The mean is of what is conserved, which keeps totals and signs."""
        fine, coarse = (each.sampled(own) for each, own in zip(self._members, state, strict=True))
        return self._members[0].fields_of((1 - COARSE_SHARE) * fine + COARSE_SHARE * coarse)

    def corrected(self, state: State, seen: Frame, wanted: Frame) -> State:
        pairs = zip(self._members, state, strict=True)
        return np.fromiter((each.corrected(own, seen, wanted) for each, own in pairs), object)
