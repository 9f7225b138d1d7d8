"""A call's arguments, as one value that the policy and the tool will read alike."""

from collections.abc import Mapping
from decimal import Decimal

from gateway.facts import jsontext
from gateway.facts.jsontext import Unreadable
from gateway.model.items import Call, Json

MOST_CALLS = 20_000
"""This counts one response's calls and programs. Their client's other transactions wait while they are settled."""
MAX_BYTES = 10 * 2**20
MAX_DEPTH = 64
MAX_DIGITS = 100
"""This bounds a number's digits and its exponent. A larger one could abort the engine for the whole batch."""
_SURELY_FITS = 10**18


def read_arguments(arguments: str | Mapping[str, Json]) -> Mapping[str, Json]:
    data = arguments.encode() if isinstance(arguments, str) else jsontext.canonical(arguments)
    if len(data) > MAX_BYTES:
        raise Unreadable(f"they are over {MAX_BYTES // 2**20} MiB")
    value = jsontext.loads(data)
    if not isinstance(value, dict):
        raise Unreadable("they are not a JSON object")
    check_value(value)
    return value


def size_of(call: Call) -> int:
    return len(call.arguments if isinstance(call.arguments, str) else call.canonical or jsontext.dumps(call.arguments))


def check_value(value: Json) -> Json:
    """Refuses what the engine cannot take, or what two readers would take differently."""
    _check(value, 1)
    return value


def is_in_range(number: Decimal, digits: int = MAX_DIGITS) -> bool:
    return number.is_finite() and max(abs(number.adjusted()), len(number.as_tuple().digits)) <= digits


def _check(value: Json, depth: int) -> None:
    if isinstance(value, str):
        if jsontext.HALF_PAIR in value:
            raise Unreadable("a string holds half of a surrogate pair")
    elif isinstance(value, dict | list):
        if depth > MAX_DEPTH:
            raise Unreadable(f"they nest deeper than {MAX_DEPTH} levels")
        if isinstance(value, dict):
            jsontext.check_key_case(value)
            _check("".join(value), depth)
            value = value.values()
        for member in value:
            _check(member, depth + 1)
    elif isinstance(value, Decimal) or (isinstance(value, int) and abs(value) >= _SURELY_FITS):
        number = Decimal(value)
        if not is_in_range(number):
            raise Unreadable("a number is out of range")
