"""Typed access to a JSON body. Null is absent, and a value of another type makes the body unreadable."""

from collections.abc import Collection, Sized
from typing import Any, TypeVar

from gateway.facts import jsontext
from gateway.facts.jsontext import Unreadable
from gateway.model.errors import BadRequest
from gateway.model.items import UserMessage

T = TypeVar("T")

Object = dict[str, Any]

MOST_ITEMS = 50_000
MOST_TOOLS = 10_000
"""Of one request. Each is several times what a model can read."""

_NAMES = {str: "a string", bool: "true or false", int: "an integer", list: "an array", dict: "an object"}


def read_object(data: bytes) -> Object:
    value = jsontext.loads(data)
    if not isinstance(value, dict):
        raise Unreadable("it is not a JSON object")
    return value


def check_counts(*, items: Sized = (), tools: Sized = ()) -> None:
    for name, things, most in (("items", items, MOST_ITEMS), ("tools", tools, MOST_TOOLS)):
        if len(things) > most:
            raise BadRequest("BODY_TOO_LARGE", f"The request has over {most:,} {name}.", 413)


def optional(holder: Object, key: str, kind: type[T]) -> T | None:
    value = holder.get(key)
    if value is None or type(value) is kind:
        return value
    raise Unreadable(f"`{key}` must be {_NAMES[kind]}")


def required(holder: Object, key: str, kind: type[T]) -> T:
    value = holder.get(key)
    if type(value) is kind:
        return value
    raise Unreadable(f"`{key}` is missing" if value is None else f"`{key}` must be {_NAMES[kind]}")


def objects(holder: Object, key: str) -> list[Object]:
    members = optional(holder, key, list) or []
    if set(map(type, members)) - {dict}:
        raise Unreadable(f"each member of `{key}` must be an object")
    return members


def strings(holder: Object, key: str) -> tuple[str, ...] | None:
    members = optional(holder, key, list)
    if members is not None and not all(type(member) is str for member in members):
        raise Unreadable(f"each member of `{key}` must be a string")
    return None if members is None else tuple(members)


def section(holder: Object, key: str, governed: frozenset[str]) -> Object:
    """A nested object in which these keys decide something. Empty if it is absent."""
    found = optional(holder, key, dict) or {}
    check_spelling(found, governed)
    return found


def without(holder: Object, keys: Collection[str]) -> Object:
    return {key: value for key, value in holder.items() if key not in keys}


def text_of(content: object) -> str:
    """Of a message, whose content is a string or a list of parts."""
    return content if isinstance(content, str) else "".join(_texts(content))


def user_message(content: object) -> UserMessage:
    return UserMessage(text=text_of(content), parts=_texts(content))


def _texts(content: object) -> tuple[str, ...]:
    parts = content if isinstance(content, list) else ()
    return tuple(part["text"] for part in parts if isinstance(part, dict) and isinstance(part.get("text"), str))


def with_text(message: Object, text: str) -> Object:
    """Returns the message with this in place of all its text. Its other parts stay."""
    content = message.get("content")
    if not isinstance(content, list):
        return {**message, "content": text}
    texts = [at for at, part in enumerate(content) if isinstance(part, dict) and isinstance(part.get("text"), str)]
    rest = set(texts[1:])
    parts = [{**part, "text": text} if at == texts[0] else part for at, part in enumerate(content) if at not in rest]
    return {**message, "content": parts}


def check_spelling(holder: Object, governed: frozenset[str]) -> None:
    """A reader that ignores case would take `Tools` for `tools`, which the gateway would not have checked."""
    if (keys := "".join(holder)) == keys.casefold():
        return
    jsontext.check_key_case(holder)
    for key in holder.keys() - governed:
        if key.casefold() in governed:
            raise Unreadable(f"`{key.casefold()}` must be spelled in lower case")
