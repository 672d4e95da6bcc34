"""What people call their axes, and what CF attributes say about them."""

import re
from collections.abc import Mapping
from typing import Any, Literal

Role = Literal["time", "space", "trajectory", "field", "wavenumber"]

_WORDS: dict[Role, str] = {
    "time": "t tt time tspan date datetime frame snapshot step timestep year month day hour",
    "space": "x y z lon lat r theta phi depth height level lev altitude space position bottom_top",
    "trajectory": "trajectory trajectories traj sample member ensemble realization realisation "
    "run batch seed case number",
    "field": "field channel component comp variable var species",
    "wavenumber": "k kx ky kz wavenumber",
}
_ROLES = {word: role for role, words in _WORDS.items() for word in words.split()}
_SYNONYMS = {"xx": "x", "yy": "y", "zz": "z", "longitude": "lon", "latitude": "lat"}
_PURPOSE = r"^(input|output|train|test|sol)_"
_DECORATED = re.compile(
    r"(?:n|num|grid|coords?|sim|simulation|valid|nav)?[_\- ]?(?P<word>[a-z]+?)[_\- ]?"
    r"(?:s|c|coord(?:inate)?s?|grid|mesh|vec|val(?:ue)?s|arr(?:ay)?|axis|list|points|star|eval"
    r"|out|saved?|data|cent(?:er|re)s?|counter|stamps?)?"
)


def stem(name: str) -> str:
    """A name without its decoration: `X`, `xs`, `nx` and `x-coordinate` are all `x`."""
    word = name.lower()
    if word not in _ROLES and (match := _DECORATED.fullmatch(word)):
        word = match["word"]
    return _SYNONYMS.get(word, word)


def role_of(name: str, attrs: Mapping[Any, Any] | None = None) -> Role | None:
    """What an axis or coordinate stands for, going by its attributes and then by its name."""
    axis, standard_name, long_name, units = (
        str((attrs or {}).get(key, "")).lower()
        for key in ("axis", "standard_name", "long_name", "units")
    )
    if axis == "t" or "time" in (standard_name, long_name) or " since " in units:
        return "time"
    if axis in ("x", "y", "z") or compass(attrs or {}):
        return "space"
    return _ROLES.get(stem(name))


def first_word(name: str) -> str:
    """The `t` of `t_input`, `tInput` and `input_t`. Capitals stay, since `T_wall` is no time."""
    return re.split(r"[_\-. (\[]|(?<=[a-z])(?=[A-Z\d])", re.sub(_PURPOSE, "", name))[0]


def compass(attrs: Mapping[Any, Any]) -> str | None:
    """ "east" for a longitude and "north" for a latitude."""
    match = re.fullmatch(r"degrees?_?(e|n)(?:ast|orth)?", str(attrs.get("units", "")).lower())
    return {"e": "east", "n": "north"}[match[1]] if match else None


def is_placeholder(dim: str) -> bool:
    return re.fullmatch(r"(phony_)?dim_\d+", dim) is not None
