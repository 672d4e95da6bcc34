"""The kinds of structure that are looked for."""

from collections.abc import Callable
from typing import NamedTuple

from pdecast.forecasters.terms.fluids.conservation import fit as conservation
from pdecast.forecasters.terms.fluids.conservation.formulas import Balance
from pdecast.forecasters.terms.fluids.incompressible import fit as incompressible
from pdecast.forecasters.terms.fluids.incompressible.structure import Diagnostic, Structure
from pdecast.forecasters.terms.fluids.incompressible.walls import WallCondition
from pdecast.forecasters.terms.fluids.toolkit import Toolkit
from pdecast.forecasters.terms.fluids.tracking import Tracked
from pdecast.forecasters.terms.frames import NormalisedFrames


class Family(NamedTuple):
    fit: Callable[[NormalisedFrames, Toolkit], Tracked | None]
    evident: bool
    """Whether the stored fields show it before any term is fitted, so that it is tried first."""
    captures_shocks: bool


FAMILIES = (
    Family(incompressible.fit_stored_flow, evident=True, captures_shocks=False),
    Family(conservation.fit_gas, evident=True, captures_shocks=True),
    Family(conservation.fit_bores, evident=True, captures_shocks=True),
    Family(incompressible.fit_hidden_flow, evident=False, captures_shocks=False),
    Family(conservation.fit_generic_law, evident=False, captures_shocks=True),
    Family(conservation.fit_hidden_momentum, evident=False, captures_shocks=True),
)
PARTS = (Balance, Diagnostic, Structure, WallCondition)
"""What their equations are made of, besides expressions."""
