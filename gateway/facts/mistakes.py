"""Pydantic's errors, in the words of someone who edits a file. A value is never quoted: it may be a secret."""

import re
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from types import UnionType
from typing import Annotated, NamedTuple, Union, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from gateway.model.items import Json

Location = tuple[str | int, ...]
"""These are the keys and indexes that lead to a value in a file."""

_MAPPING = "a mapping, written as `key: value`"
_LIST = "a list, written as [a, b]"
_WANTED_TYPE = {
    "string": "text; put quotes round it",
    "bool": "true or false",
    "int": "a whole number",
    "float": "a number",
    "decimal": "a number",
    "finite": "a finite number",
    "path": "a path",
    "none": "empty",
    **dict.fromkeys(("dict", "mapping", "model", "dataclass"), _MAPPING),
    **dict.fromkeys(("list", "tuple", "set", "frozen"), _LIST),
}
_WANTED = {
    "literal_error": "{expected}",
    "enum": "{expected}",
    "greater_than": "more than {gt}",
    "greater_than_equal": "at least {ge}",
    "less_than": "less than {lt}",
    "less_than_equal": "at most {le}",
    "too_short": "a list or mapping of at least {min_length}",
    "too_long": "a list or mapping of at most {max_length}",
    "string_too_short": "text of length {min_length} or more",
    "string_too_long": "text of length {max_length} or less",
    "string_pattern_mismatch": "text that matches {pattern}",
    "decimal_max_places": "a number with at most {decimal_places} decimal places",
    "decimal_max_digits": "a number with at most {max_digits} digits",
}
_MUST = "must be "


class Mistake(NamedTuple):
    place: Location
    message: str

    def __str__(self) -> str:
        name = "".join(f"[{key}]" if isinstance(key, int) else f".{_shown(key)}" for key in self.place)[1:]
        return f"{name}: {self.message}" if name else self.message


def explain(error: ValidationError, model: type[BaseModel], data: Json) -> list[Mistake]:
    """Returns one mistake for each place in `data` that is wrong."""
    found: dict[Location, list[str]] = {}
    for detail in error.errors():
        place = _place(detail, data)
        found.setdefault(place, []).append(_message(detail, model, place))
    # Every member of a union objects, and a list objects to having lost an item. The deepest objection is the cause.
    parents = {place[:length] for place in found for length in range(len(place))}
    return [Mistake(place, _either(messages)) for place, messages in found.items() if place not in parents]


def _place(detail: ErrorDetails, data: Json) -> Location:
    """The error's location, without the names that pydantic gives to the members of a union."""
    place: list[str | int] = []
    for key in detail["loc"]:
        if (isinstance(data, Mapping) and key in data) or (isinstance(data, list) and key in range(len(data))):
            place.append(key)
            data = data[key]  # type: ignore[index]
    return (*place, detail["loc"][-1]) if detail["type"] == "missing" else tuple(place)


def _message(detail: ErrorDetails, model: type[BaseModel], place: Location) -> str:
    kind, context = detail["type"], detail.get("ctx", {})
    if kind in ("value_error", "assertion_error"):
        return str(context["error"])
    if kind == "missing":
        return "is missing; add it"
    if kind == "extra_forbidden":
        known = sorted(set(_keys(model, place[:-1])))
        if nearest := get_close_matches(str(place[-1]).lower(), known, n=1):
            return f"unknown key; did you mean {nearest[0]!r}?"
        return "unknown key; remove it" + (f", or use one of {', '.join(known)}" if known else "")
    if kind in _WANTED:
        return _MUST + _WANTED[kind].format(**context)
    if wanted := _WANTED_TYPE.get(kind.partition("_")[0]):
        return "has no value; give it one, or remove it" if detail["input"] is None else _MUST + wanted
    return detail["msg"].replace("Input should be ", _MUST)


def _either(messages: list[str]) -> str:
    if particular := [message for message in messages if not message.startswith(_MUST)]:
        return particular[0]
    return _MUST + ", or ".join(message.removeprefix(_MUST) for message in dict.fromkeys(messages))


def _keys(annotation: object, place: Location) -> Iterator[str]:
    """The keys that a value of this type admits at `place`."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        fields = {field.alias or name: field for name, field in annotation.model_fields.items()}
        if not place:
            yield from fields
        elif isinstance(place[0], int):  # A list of these, where the annotation has what it is read into.
            yield from _keys(annotation, place[1:])
        elif place[0] in fields:
            yield from _keys(fields[str(place[0])].annotation, place[1:])
        return
    is_container = get_origin(annotation) not in (Annotated, Union, UnionType)
    for member in get_args(annotation):
        yield from _keys(member, place[1:] if is_container else place)


def _shown(key: str) -> str:
    """`{secret:abc}`, with no space, is one key that holds a value."""
    return re.sub(r"(?s)(?<!^builtin)(?<!^mcp)([:=]).+", r"\1...", key)
