"""Where the values of a call were seen before the model wrote them."""

from collections.abc import Mapping
from decimal import Decimal

from msgspec import Struct

USER = "user"
SYSTEM = "system"
WHOLE_RESULT = "."
"""The field that is the result itself."""
_TOOL = "tool:"


class Trace(Struct, frozen=True, omit_defaults=True):
    """A place is `user`, `system`, `tool:NAME#FIELD` for a whole field of a result, or `tool:NAME` for its prose."""

    seen: tuple[str, ...]
    links: tuple[tuple[str, ...], ...] = ()
    """For each link in the value, the places where that link was seen."""


Traces = Mapping[str | int | Decimal, Trace]
"""Each value's trace. A value that is absent lies past a cap, or is no text or number."""


def place_of(tool: str, field: str = "") -> str:
    name = tool.replace("#", "%23")
    return f"{_TOOL}{name}#{field}" if field else _TOOL + name


def origin_of(place: str) -> str:
    """Returns the place without its field."""
    return place.partition("#")[0]


def tool_and_field(place: str) -> tuple[str, str]:
    """Returns a place's tool and field. `user` and `system` have neither, and a result's prose has no field."""
    origin, _, field = place.partition("#")
    return (origin.removeprefix(_TOOL).replace("%23", "#"), field) if origin.startswith(_TOOL) else ("", "")
