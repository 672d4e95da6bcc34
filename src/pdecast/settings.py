"""Building blocks for settings.

Settings are plain frozen dataclasses, so the code that uses them runs without pydantic. The
bounds in their annotations are enforced where a config file is read.
"""

from typing import Annotated, Any, ClassVar

from annotated_types import Ge, Gt, Lt, MinLen

Count = Annotated[int, Gt(0)]
Natural = Annotated[int, Ge(0)]
Positive = Annotated[float, Gt(0)]
NonNegative = Annotated[float, Ge(0)]
Probability = Annotated[float, Ge(0), Lt(1)]
type Some[Item] = Annotated[tuple[Item, ...], MinLen(1)]


class Settings:
    """Base of every settings dataclass: unknown keys, NaN and infinity are refused."""

    __pydantic_config__: ClassVar = {"extra": "forbid", "allow_inf_nan": False}
    presets: ClassVar[dict[str, dict[str, Any]]] = {}
    """Named starting points, which a config picks with the key `preset`."""
