"""The registry of forecasting methods."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Method:
    name: str
    forecaster: str
    settings: str | None = None
    """Given for a method that is trained. Keep it in a module that does not import torch."""
    serves_any_data: bool = False
    """Whether its weights also forecast fields and grids that they were not trained on."""
    splits_batches: bool = True
    """Whether ranks can share a batch. With BatchNorm they cannot, so more would be idle."""


def _trained(name: str, model: str) -> Method:
    folder = f"pdecast.forecasters.{name}"
    return Method(name, f"{folder}.model:{model}", f"{folder}.settings:{model}Settings")


METHODS = {
    method.name: method
    for method in (
        Method("persistence", "pdecast.forecasters.trivial:Persistence"),
        Method("linear", "pdecast.forecasters.trivial:Linear"),
        Method("terms", "pdecast.forecasters.terms.model:Terms"),
        Method("auto", "pdecast.forecasters.auto:Auto"),
        _trained("icnpde", "Icnpde"),
        replace(_trained("icnpde_fit", "IcnpdeFit"), serves_any_data=True),
        _trained("avit", "Avit"),
        replace(_trained("unet", "Unet"), splits_batches=False),
        _trained("fno", "Fno"),
        _trained("diffusion", "Diffusion"),
        Method("llm", "pdecast.forecasters.llm.model:Llm"),
        Method("mean", "pdecast.forecasters.trivial:Mean"),
    )
}

BASELINES = ("persistence", "linear")
"""Evaluated beside every other method, whether or not an experiment lists them."""
