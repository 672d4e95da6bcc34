"""The registry of forecasting methods."""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any


@dataclass(frozen=True)
class Method:
    """All that other code knows of a method, so that none has to go by its name."""

    name: str
    forecaster: str
    settings: str | None = None
    """The class of what a study can set and vary. Its module should not import torch."""
    trained: bool = False
    learning_rate: float | None = None
    """That of its `small` preset, as the studies' search found it."""
    weights: str | None = None
    """A reference to the path of those that come with the package."""
    serves_any_data: bool = False
    """Whether its weights also forecast fields and grids that they were not trained on."""
    splits_batches: bool = True
    """Whether ranks can share a batch. With BatchNorm they cannot, so more would be idle."""
    partner: str | None = None
    """That of its class, for those who may not import torch."""
    selects: bool = False
    """Whether it chooses among other methods, and so takes a checkpoint as one more."""
    long_record: bool = False
    """Whether it gains from more frames than the last 16, and so gets them by default."""
    options: tuple[str, ...] = ()
    """The options of `pdecast forecast` that go with it."""

    def validate(self, settings: Any) -> Any:
        """Its settings as their class, from plain values."""
        from pdecast.validation import validate

        return validate(resolve_name(str(self.settings)), settings)

    @property
    def code(self) -> list[str]:
        """The classes that its forecasts depend on."""
        return [self.forecaster, *(METHODS[self.partner].code if self.partner else ())]


def _in_folder(name: str, model: str, **traits: Any) -> Method:
    folder = f"pdecast.forecasters.{name}"
    return Method(name, f"{folder}.model:{model}", f"{folder}.settings:{model}Settings", **traits)


METHODS = {
    method.name: method
    for method in (
        Method("persistence", "pdecast.forecasters.trivial:Persistence"),
        Method("linear", "pdecast.forecasters.trivial:Linear"),
        _in_folder("terms", "Terms", long_record=True, options=("terms",)),
        Method(
            "auto",
            "pdecast.forecasters.auto:Auto",
            selects=True,
            long_record=True,
            options=("terms", "intervals"),
        ),
        _in_folder("icnpde", "Icnpde", trained=True, learning_rate=1e-2),
        _in_folder(
            "icnpde_fit",
            "IcnpdeFit",
            trained=True,
            learning_rate=1e-2,
            weights="pdecast.forecasters.icnpde_fit.shipped:WEIGHTS",
            serves_any_data=True,
            partner="terms",
        ),
        _in_folder("avit", "Avit", trained=True, learning_rate=1e-2),
        _in_folder("unet", "Unet", trained=True, learning_rate=3e-2, splits_batches=False),
        _in_folder("fno", "Fno", trained=True, learning_rate=3e-2),
        _in_folder("diffusion", "Diffusion", trained=True, learning_rate=3e-3),
        Method(
            "llm", "pdecast.forecasters.llm.model:Llm", options=("model", "decoder", "intervals")
        ),
        Method("mean", "pdecast.forecasters.trivial:Mean"),
        Method("dmd", "pdecast.forecasters.statistical.dmd:Dmd", long_record=True),
        Method("seasonal", "pdecast.forecasters.statistical.seasonal:Seasonal", long_record=True),
    )
}

BASELINES = ("persistence", "linear")
"""Evaluated beside every other method, whether or not an experiment lists them."""
