"""Building blocks for settings.

Settings are plain frozen dataclasses, so the code that uses them runs without pydantic. The
bounds in their annotations are enforced where a config file is read.
"""

from dataclasses import field
from typing import Annotated, Any, ClassVar, Literal

from annotated_types import Ge, Gt, Lt, MinLen


class _NotYesOrNo:
    """Pydantic would read `true` as 1."""

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        from pydantic_core.core_schema import no_info_before_validator_function

        return no_info_before_validator_function(self.check, handler(source))

    @staticmethod
    def check(value: Any) -> Any:
        if isinstance(value, bool):
            raise ValueError(f"should be a number, not {str(value).lower()}")
        return value


NUMBER = _NotYesOrNo()
Count = Annotated[int, Gt(0), NUMBER]
Natural = Annotated[int, Ge(0), NUMBER]
Positive = Annotated[float, Gt(0), NUMBER]
NonNegative = Annotated[float, Ge(0), NUMBER]
Probability = Annotated[float, Ge(0), Lt(1), NUMBER]
type Some[Item] = Annotated[tuple[Item, ...], MinLen(1)]
Predicts = Literal["state", "change"]
"""Whether a network's output is the next frame, or is added to the last one."""


class Settings:
    """Base of every settings dataclass: unknown keys, NaN and infinity are refused."""

    __pydantic_config__: ClassVar = {"extra": "forbid", "allow_inf_nan": False}
    presets: ClassVar[dict[str, dict[str, Any]]] = {}
    """Named starting points, which a config picks with the key `preset`."""
    after_training: ClassVar[tuple[str, ...]] = ()
    """The settings of a model that act only in forecasts, so that changing them trains nothing."""


def unkeyed_default(default: Any) -> Any:
    """For a setting that is in no key while it has this default. Adding one reruns nothing."""
    return field(default=default, metadata={"exclude_if": lambda value: value == default})
