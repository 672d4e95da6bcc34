"""`pdecast.explain`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Unpack

from pdecast.api.opening import Data, Picking, context_of
from pdecast.api.prediction import with_user_terms
from pdecast.api.preprocess.context import Context
from pdecast.api.preprocess.earlier import lengthened

if TYPE_CHECKING:
    from pdecast.forecasters.terms.explain import Explanation


def explain(
    data: Data | Context, *, terms: str | Sequence[str] | None = None, **picking: Unpack[Picking]
) -> "Explanation":
    """Fit an equation to `frames`, in the data's own names and units. `terms` adds candidates."""
    from pdecast.forecasters.terms.explain import explain

    context = data if isinstance(data, Context) else lengthened(context_of(data, **picking))
    model = with_user_terms(terms, context.grid) if terms else None
    return explain(context.frames, context.grid, model)
