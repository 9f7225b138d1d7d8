"""JSON, read so strictly that two readers cannot disagree about it, and written back with nothing lost."""

import re
from collections.abc import Iterator
from decimal import Decimal
from itertools import islice

import jiter
import msgspec

from gateway.model.items import Json

MAX_DEPTH = 200
"""This is jiter's own limit."""

HALF_PAIR = "\ufdd0"
"""Before four hex digits, this stands for half a surrogate pair. Unicode keeps the character for such use.

JavaScript clients send half pairs when they cut a string. UTF-8 cannot hold one, so it travels in this form.
"""

_SURROGATE = re.compile(rb"\\u[dD][89a-fA-F]")
_ESCAPE = re.compile(rb"\\(?:ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|u(d[89a-f][0-9a-f]{2})|\\)", re.IGNORECASE)
_STAND_IN = re.compile(HALF_PAIR.encode() + rb"([dD][89a-fA-F][0-9a-fA-F]{2})")
_MAX_EXPONENT = 308
_HUGE = 10**_MAX_EXPONENT
_PLAIN = frozenset({str, bool, type(None)})
_SCALARS = _PLAIN | {int, Decimal}
WHOLE = 2**20
_PIECE = 2**14
"""Text over `WHOLE` bytes is read in pieces of this size, since a thread keeps the GIL for all of one call."""
_MEMBERS = 200
_OPENING = re.compile(rb"[ \t\r\n]*([\[{])")
_encode = msgspec.json.Encoder(decimal_format="number").encode
_encode_sorted = msgspec.json.Encoder(decimal_format="number", order="sorted").encode


class Unreadable(ValueError):
    """The message names the cause and quotes nothing."""


class _Key:
    """No two are equal, so an object that is taken apart keeps a repeated key."""

    def __init__(self, text: str) -> None:
        self.text = text


_array_members = msgspec.json.Decoder(list[msgspec.Raw]).decode
_object_members = msgspec.json.Decoder(dict[_Key, msgspec.Raw], dec_hook=lambda _, text: _Key(text)).decode


def loads(data: bytes) -> Json:
    try:
        try:
            return _parse(data)
        except ValueError:
            if not _SURROGATE.search(data):
                raise
            return _parse(_ESCAPE.sub(lambda m: HALF_PAIR.encode() + m[1] if m[1] else m[0], data))
    except ValueError as error:
        cause, _, place = str(error).rpartition(" at ")
        cause = cause or place
        if cause.startswith("Detected duplicate key"):
            cause = "a key is repeated"
        elif cause.startswith("recursion limit"):
            cause = f"it nests deeper than {MAX_DEPTH} levels"
        raise Unreadable(f"{cause} at {place}" if len(data) <= WHOLE else cause) from None
    except ArithmeticError:
        raise Unreadable("a number is out of range") from None


def _parse(data: bytes) -> Json:
    if len(data) <= WHOLE:
        return _read(data)
    try:
        return _in_pieces(data, 0)
    except msgspec.DecodeError as error:
        raise ValueError(error) from None
    except RecursionError:
        raise ValueError("recursion limit") from None


def _in_pieces(data: bytes | msgspec.Raw, depth: int) -> Json:
    """msgspec only finds where the members are. jiter still reads every value."""
    opening = _OPENING.match(data) if depth < MAX_DEPTH else None
    if opening is None:
        return _read_at(depth, data)[0] if depth else _read(bytes(data))
    if opening[1] == b"[":
        return [*_values(_array_members(data), depth + 1)]
    members = _object_members(data)
    values = dict(zip((key.text for key in members), _values([*members.values()], depth + 1), strict=True))
    if len(values) < len(members):
        raise ValueError("Detected duplicate key")
    return values


def _values(members: list[msgspec.Raw], depth: int) -> Iterator[Json]:
    start = size = 0
    for at, member in enumerate(members):
        size += len(member) + 1
        if len(member) > _PIECE:
            yield from _read_at(depth, *members[start:at])
            yield _in_pieces(member, depth)
        elif size > _PIECE:
            yield from _read_at(depth, *members[start : at + 1])
        else:
            continue
        start, size = at + 1, 0
    yield from _read_at(depth, *members[start:])


def _read_at(depth: int, *members: bytes | msgspec.Raw) -> list[Json]:
    """Reads them inside as many brackets as they stand in, so that the limit of nesting holds for the whole."""
    value: list[Json] = _read(b"".join([b"[" * depth, b",".join(members), b"]" * depth]))
    for _ in range(depth - 1):
        value = value[0]
    return value


def _read(data: bytes) -> Json:
    return jiter.from_json(
        data, allow_inf_nan=False, catch_duplicate_keys=True, float_mode="decimal", cache_mode="keys"
    )


def dumps(value: Json) -> bytes:
    data = _encode(value)
    return _STAND_IN.sub(rb"\\u\1", data) if HALF_PAIR.encode() in data else data


def dumps_large(value: Json, levels: int = 3) -> bytes:
    """Returns what `dumps` would, but writes a long array near the top a piece at a time."""
    if type(value) is list and len(value) > _MEMBERS:
        return b"[%s]" % b",".join([dumps(value[at : at + _MEMBERS])[1:-1] for at in range(0, len(value), _MEMBERS)])
    if type(value) is dict and levels and not _SCALARS.issuperset(map(type, value.values())):
        return b"{%s}" % b",".join([dumps(key) + b":" + dumps_large(one, levels - 1) for key, one in value.items()])
    return dumps(value)


def canonical(value: Json) -> bytes:
    """Returns the same bytes for the same value, whatever the order of its keys."""
    return _encode_sorted(value)


def check_numbers(value: Json) -> None:
    """Refuses a number that a reader with 64-bit floats would take for infinity."""
    for member in _not_plain(value):
        kind = type(member)
        if (kind is Decimal and member.adjusted() >= _MAX_EXPONENT) or (kind is int and abs(member) >= _HUGE):
            raise Unreadable("a number is out of range")


def has_more_parts(value: Json, than: int) -> bool:
    """Counts its objects, arrays and numbers, and stops as soon as it knows."""
    return any(True for _ in islice(_not_plain(value), than, None))


def _not_plain(value: Json) -> Iterator[Json]:
    level = [value]
    while level:
        members, level = [member for member in level if type(member) not in _PLAIN], []
        yield from members
        for member in members:
            if type(member) is dict:
                level += member.values()
            elif type(member) is list:
                level += member


def check_key_case(members: dict[str, Json]) -> None:
    """Refuses `amount` beside `Amount`: Go and .NET readers take them for one key."""
    if len({key.casefold() for key in members}) < len(members):
        raise Unreadable("two keys differ only in case")
