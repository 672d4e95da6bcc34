"""The weights that come with the package. `workflow/studies/shipped.yaml` trains them."""

from functools import cache
from pathlib import Path

from pdecast.forecasters.base import Forecaster
from pdecast.forecasters.loading import with_partner

NAME = "icnpde_fit"
WEIGHTS = Path(__file__).with_name("shipped.safetensors")


@cache
def shipped_model() -> Forecaster:
    """Not blended with `terms`. Torch takes seconds to load, so the imports are late."""
    from pdecast.forecasters.icnpde_fit.model import IcnpdeFit
    from pdecast.forecasters.weights import load_model

    model = load_model(WEIGHTS)[1]
    assert isinstance(model, IcnpdeFit)
    return model


def shipped_blend() -> Forecaster:
    """With `terms`, as `--method icnpde_fit` forecasts."""
    return with_partner(shipped_model())
