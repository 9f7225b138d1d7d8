"""Named fields of a tool's result, which is JSON text or a list of parts that hold such text."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from operator import is_

from gateway.facts import jsontext
from gateway.facts.secrets import marker
from gateway.model.items import Json

_MEDIA = frozenset({"image_url", "file_data", "input_audio"})
_PARTS = (
    *("input_text", "input_image", "input_file", "text", "image_url", "file", "input_audio", "computer_screenshot"),
    *("image", "document", "search_result", "tool_reference"),
)
_TEXTS = ("text", "stdout", "stderr", "content")
_LEVELS_PER_STRING = 20
"""JSON inside a string counts as this much nesting, since each such level is parsed anew."""
_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})")
_PLACEHOLDER = re.compile(r"(\[[A-Za-z _.:-]{0,120}\]|<[A-Za-z _.:/-]{0,120}>|\([A-Za-z _.:-]{0,120}\))?[.…]{0,3}")
_STATUS = re.compile(
    r"Script (completed|failed|terminated|running with cell ID \d+)\nWall time [\d.]+ seconds\nOutput:\n"
)
"""Codex puts this before what a program prints, as a part of its own."""


def has_fields(content: str, *, is_text: bool) -> bool:
    """Returns whether the result's fields can be found: it must be text or parts, and every text must be JSON."""
    try:
        if not is_text and not _is_parts(jsontext.loads(content.encode())):
            return False
        rewritten(content, lambda text: str(jsontext.loads(text.encode()) and ""), is_text=is_text)
    except jsontext.Unreadable:
        return False
    return True


def joined(content: str, *, is_text: bool) -> str:
    """The texts of a list of parts as one, so that they read as the same result sent whole would."""
    parts = None if is_text else jsontext.loads(content.encode())
    texts = [text for part in parts if (text := _text_of(part)) is not None] if isinstance(parts, list) else []
    return "".join(texts) if texts and _is_parts(parts) else content


def _text_of(part: Json) -> str | None:
    return text if isinstance(part, dict) and isinstance(text := part.get("text"), str) else None


def rewritten(content: str, change: Callable[[str], str], *, is_text: bool) -> str:
    """Returns the content with `change` applied to each text that the model would read."""
    if is_text:
        return content if _STATUS.fullmatch(content) else change(content)

    def walk(value: Json, key: str = "") -> Json:
        if isinstance(value, dict):
            keys: Json = {"data": "text"} if value.get("type") == "text" else {}  # A document's source.
            return {name: one if name in _MEDIA else walk(one, keys.get(name, name)) for name, one in value.items()}
        if isinstance(value, list):
            return [walk(member) for member in value]
        return rewritten(value, change, is_text=True) if key in _TEXTS and value and isinstance(value, str) else value

    parts = jsontext.loads(content.encode())
    if not _is_parts(parts):
        return change(content)
    return content if (changed := walk(parts)) == parts else jsontext.dumps(changed).decode()


def _is_parts(value: Json) -> bool:
    """Tells parts from data that the application forgot to encode, which upstream would refuse only once it had it."""
    parts = value if isinstance(value, list) else [] if value is None else [value]
    return all(isinstance(part, dict) and (part.get("type") in _PARTS or "stdout" in part) for part in parts)


def without_fields(text: str, fields: Sequence[str]) -> str:
    """Dots reach nested fields, through arrays and through JSON inside strings. Case is ignored."""
    folded = tuple(field.casefold() for field in fields)
    try:
        return _without_in_json(text, folded, 0)
    except jsontext.Unreadable:
        # A cut can keep a field's value and lose its name, so only a bare notice such as `[cleared]` stays.
        return text if _PLACEHOLDER.fullmatch(text) and not _may_name(text, folded) else marker("fields")


def _may_name(text: str, fields: Sequence[str]) -> bool:
    folded = _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), text).casefold()
    return any(field.rpartition(".")[2] in folded for field in fields)


def _without_in_json(text: str, fields: tuple[str, ...], depth: int) -> str:
    value = jsontext.loads(text.encode())
    kept = _without(value, fields, depth)
    return text if kept is value else jsontext.dumps_large(kept).decode()


def _without(value: Json, fields: tuple[str, ...], depth: int) -> Json:
    """Returns the very same value if it loses nothing."""
    is_encoded = type(value) is str and value.lstrip().startswith(("{", "["))
    if not (is_encoded or type(value) is dict or type(value) is list):
        return value
    if depth > jsontext.MAX_DEPTH:
        return marker("fields")
    if is_encoded:
        try:
            return _without_in_json(value, fields, depth + _LEVELS_PER_STRING)
        except jsontext.Unreadable:
            # Its fields cannot be told apart, so all of it goes if it may have one of them.
            return marker("fields") if _may_name(value, fields) else value
    if type(value) is list:
        members = [_without(member, fields, depth + 1) for member in value]
        return value if all(map(is_, members, value)) else members
    kept, below = value, _below(fields)
    for key, member in value.items():
        if (name := key.casefold()) in fields:
            kept = dict(value) if kept is value else kept
            del kept[key]
        elif name in below and (less := _without(member, below[name], depth + 1)) is not member:
            kept = dict(value) if kept is value else kept
            kept[key] = less
    return kept


@lru_cache(1024)
def _below(fields: tuple[str, ...]) -> Mapping[str, tuple[str, ...]]:
    """Returns what is left of the fields under each key. A key may have dots of its own."""
    names = {field[:at] for field in fields for at, letter in enumerate(field) if letter == "."}
    return {name: tuple(one[len(name) + 1 :] for one in fields if one.startswith(f"{name}.")) for name in names}
