"""The registry of forecasting methods."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Method:
    forecaster: str
    settings: str | None = None
    """Given for a method that is trained. Keep it in a module that does not import torch."""


METHODS = {
    "persistence": Method("pdecast.forecasters.trivial:Persistence"),
    "linear": Method("pdecast.forecasters.trivial:Linear"),
    "terms": Method("pdecast.forecasters.terms.model:Terms"),
    "auto": Method("pdecast.forecasters.auto:Auto"),
    "icnpde": Method(
        "pdecast.forecasters.icnpde.model:Icnpde",
        settings="pdecast.forecasters.icnpde.settings:IcnpdeSettings",
    ),
    "avit": Method(
        "pdecast.forecasters.avit.model:Avit",
        settings="pdecast.forecasters.avit.settings:AvitSettings",
    ),
    "unet": Method(
        "pdecast.forecasters.unet.model:Unet",
        settings="pdecast.forecasters.unet.settings:UnetSettings",
    ),
    "fno": Method(
        "pdecast.forecasters.fno.model:Fno",
        settings="pdecast.forecasters.fno.settings:FnoSettings",
    ),
    "diffusion": Method(
        "pdecast.forecasters.diffusion.model:Diffusion",
        settings="pdecast.forecasters.diffusion.settings:DiffusionSettings",
    ),
    "llm": Method("pdecast.forecasters.llm.model:Llm"),
    "mean": Method("pdecast.forecasters.trivial:Mean"),
}

BASELINES = ("persistence", "linear")
"""Evaluated beside every other method, whether or not an experiment lists them."""
