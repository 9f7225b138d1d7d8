"""The checks that every API makes of a request's JSON. Null is the same as unset."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from gateway.simulator.errors import Rejected

Shape = dict[str, type | tuple[type, ...]]

_NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")


def check_shape(value: Any, where: str, required: Shape | None = None, optional: Shape | None = None) -> None:
    if not isinstance(value, dict):
        raise Rejected(f"Invalid type for '{where or 'body'}': expected an object.", where or None, "invalid_type")
    for name, expected in {**(optional or {}), **(required or {})}.items():
        param = f"{where}.{name}".lstrip(".")
        if value.get(name) is None:
            if required and name in required:
                raise Rejected(f"Missing required parameter: '{param}'.", param, "missing_required_parameter")
        elif not isinstance(value[name], expected):
            raise Rejected(f"Invalid type for '{param}'.", param, "invalid_type")


@dataclass(frozen=True)
class Closed:
    """The shape of an object that admits no unknown field."""

    required: Shape = field(default_factory=dict)
    optional: Shape = field(default_factory=dict)

    def check(self, value: Any, where: str = "") -> None:
        check_shape(value, where, self.required, self.optional)
        for name in value:
            if name not in self.required and name not in self.optional:
                param = f"{where}.{name}".lstrip(".")
                raise Rejected(f"Unknown parameter: '{param}'.", param, "unknown_parameter")


def check_variant(value: Any, where: str, variants: Mapping[str, Closed]) -> None:
    check_shape(value, where, required={"type": str})
    check_one_of(value["type"], f"{where}.type".lstrip("."), *variants)
    variants[value["type"]].check({name: value[name] for name in value if name != "type"}, where)


def check_one_of(value: Any, param: str, *supported: str) -> None:
    if value not in supported:
        listed = ", ".join(f"'{name}'" for name in supported)
        message = f"Invalid value for '{param}': {value!r}. Supported values are: {listed}."
        raise Rejected(message, param, "invalid_value")


def refuse_field(value: dict[str, Any], where: str, name: str) -> None:
    if value.get(name) is not None:
        param = f"{where}.{name}".lstrip(".")
        raise Rejected(f"Unknown parameter: '{param}'.", param, "unknown_parameter")


def check_name(name: str, param: str) -> None:
    if not _NAME.fullmatch(name):
        raise Rejected(
            f"Invalid '{param}': expected a string that matches '^{_NAME.pattern}$'.", param, "invalid_value"
        )


def check_filled(values: list[Any] | None, param: str) -> None:
    if values == []:
        message = f"Invalid '{param}': empty array. Expected an array with minimum length 1."
        raise Rejected(message, param, "empty_array")


def check_metadata(metadata: dict[str, Any] | None) -> None:
    pairs = (metadata or {}).items()
    if len(pairs) > 16 or any(len(key) > 64 or not isinstance(text, str) or len(text) > 512 for key, text in pairs):
        message = "Invalid 'metadata': expected up to 16 strings, with keys up to 64 and values up to 512 characters."
        raise Rejected(message, "metadata", "invalid_value")


def each(values: list[Any] | None, where: str) -> Iterator[tuple[Any, str]]:
    """Each element, with the name by which an error refers to it."""
    return ((value, f"{where}[{n}]") for n, value in enumerate(values or []))
