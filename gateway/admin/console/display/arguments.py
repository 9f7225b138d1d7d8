"""A call's arguments, laid out for reading. Every member is shown, and a string never looks like a number."""

from contextlib import suppress

import msgspec
from markupsafe import Markup

from gateway.admin.console.display.markup import block, join, line, row, text
from gateway.facts import jsontext
from gateway.facts.reading_order import is_long_text, short_first
from gateway.model.items import Json

_DEEPEST = 3
_MOST_MEMBERS = 30
"""A value that lies deeper, or has more, reads better as JSON."""
_MOST_PARSED = 20_000
_DIFF_ROWS = {"+": "added", "-": "removed", "@": "hunk"}


def arguments(encoded: object, tool: object = "") -> Markup:
    try:
        value = _read(encoded.encode()) if isinstance(encoded, str) else encoded
    except jsontext.Unreadable:
        value = encoded
    value = short_first(value)
    if value is None:
        return Markup('<p class="quiet">The arguments are not kept</p>')
    if value == {}:
        return Markup('<p class="quiet">No arguments</p>')
    if not isinstance(value, dict) or len(value) > _MOST_MEMBERS:
        return _value(value, _DEEPEST)
    return _fields({key: _argument(tool, key, member) for key, member in value.items()})


def _read(data: bytes) -> Json:
    """Leaves a member with very many values as JSON text. No other thread could run while it was parsed."""
    if data.count(b",") > _MOST_PARSED:
        with suppress(msgspec.DecodeError):
            members = {key: bytes(raw) for key, raw in msgspec.json.decode(data, type=dict[str, msgspec.Raw]).items()}
            return {key: msgspec.Raw(own) if _is_huge(own) else jsontext.loads(own) for key, own in members.items()}
    return jsontext.loads(data)


def _is_huge(data: bytes) -> bool:
    return not data.startswith(b'"') and data.count(b",") > _MOST_PARSED


def _argument(tool: object, key: str, value: Json) -> Markup:
    if (tool, key) == ("builtin:shell", "commands") and _are_commands(value):
        return join(block("command", command) for command in value)
    if (tool, key) == ("builtin:apply_patch", "diff") and isinstance(value, str):
        lines = value.removesuffix("\n").split("\n")
        return block("diff", value, (row(text(each), _DIFF_ROWS.get(each[:1], "")) for each in lines))
    return _value(value, 1)


def _are_commands(value: Json) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(item, str) for item in value)


def _value(value: Json, depth: int) -> Markup:
    if isinstance(value, str):
        if is_long_text(value):
            return block("prose", value)
        return Markup('<q class="string">{}</q>').format(line(value))
    if not (isinstance(value, dict | list | msgspec.Raw) and value):
        return Markup('<span class="literal">{}</span>').format(jsontext.dumps(value).decode())
    if depth >= _DEEPEST or len(value) > _MOST_MEMBERS:
        return block("json", msgspec.json.format(msgspec.json.Encoder(decimal_format="number").encode(value)).decode())
    if isinstance(value, dict):
        return _fields({key: _value(member, depth + 1) for key, member in short_first(value).items()})
    items = (Markup("<li>{}</li>").format(_value(item, depth + 1)) for item in value)
    return Markup('<ul class="items">{}</ul>').format(join(items))


def _fields(members: dict[str, Markup]) -> Markup:
    fields = (Markup("<div><dt>{}</dt><dd>{}</dd></div>").format(line(key), shown) for key, shown in members.items())
    return Markup('<dl class="fields">{}</dl>').format(join(fields))
