"""The scalar values of policy.yaml: read as people type them, and brought to the form that Rego compares."""

import re
from collections.abc import Iterable, Mapping
from decimal import Decimal
from difflib import get_close_matches
from typing import Annotated

import re2
from pydantic import AfterValidator, BeforeValidator, Field, PlainSerializer, PlainValidator, StrictInt

from gateway.facts.arguments import MAX_DIGITS, is_in_range
from gateway.facts.emails import normal_email
from gateway.facts.hosts import listed_host
from gateway.facts.paths import normal_path
from gateway.facts.shell.plain import known_words, plain_commands
from gateway.model.sources import SYSTEM, USER, WHOLE_RESULT
from gateway.policy.language import lists
from gateway.policy.language.globs import is_glob

MAX_COMMAND_WORDS = 16

_REQUEST_OBJECTS = ("metadata", "client_metadata", "conversation", "prompt", "reasoning", "text")
_REQUEST_SCALARS = (
    *("user", "safety_identifier", "prompt_cache_key", "previous_response_id", "instructions", "model"),
    *("service_tier", "reasoning_effort", "store", "stream", "background", "seed", "temperature", "top_p"),
    *("max_output_tokens", "max_completion_tokens", "max_tokens", "max_tool_calls"),
)
"""With the objects, these are the fields that `same_as` may name."""

_SECONDS = {
    name: Decimal(seconds)
    for seconds, names in {
        "0.001": "ms",
        "1": "s sec secs second seconds",
        "60": "m min mins minute minutes",
        "3600": "h hr hrs hour hours",
        "86400": "d day days",
    }.items()
    for name in names.split()
}
_BYTES = {"b": Decimal(1), "bytes": Decimal(1)} | {
    prefix + unit: Decimal(base**power)
    for power, prefix in enumerate("kmgt", 1)
    for unit, base in (("b", 1000), ("ib", 1024))
}
_TERM = re.compile(r"([0-9]+(?:\.[0-9]+)?) *([a-z]+) *")


def _quantity(value: object, units: Mapping[str, Decimal], example: str) -> Decimal:
    text = str(value).strip().lower()
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", text):
        return Decimal(text)
    terms = _TERM.findall(text)
    if not terms or _TERM.sub("", text) or any(unit not in units for _, unit in terms):
        raise ValueError(f"write {example}")
    return sum((Decimal(number) * units[unit] for number, unit in terms), Decimal(0))


def _duration(value: object) -> float:
    seconds = _quantity(value, _SECONDS, "a duration such as 90s, 2m or 1h")
    if not seconds:
        raise ValueError("write a duration above zero")
    return float(seconds)


def _size(value: object) -> int:
    return int(_quantity(value, _BYTES, "a size such as 2 MB, 1MiB or a number of bytes"))


def _in_range(number: Decimal) -> Decimal:
    if not is_in_range(number):
        raise ValueError(f"write a number of at most {MAX_DIGITS} digits")
    return number


def _plain(number: Decimal) -> str:
    return f"{number:f}"


def _member(value: object) -> object:
    if isinstance(value, str | bool):
        return value
    if isinstance(value, int | Decimal):
        return _in_range(Decimal(value))
    raise ValueError("list only strings, numbers and booleans; to admit null, write `optional: true`")


def _pattern(pattern: str) -> str:
    # Checked bare, because `a)|(b` would compile inside the wrapper that anchors it, and escape from it.
    options = re2.Options()
    options.log_errors = False
    try:
        re2.compile(pattern, options)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else error
        raise ValueError(f"this is not an RE2 pattern ({cause}); RE2 has no lookaround or backreferences") from None
    return pattern


def _host(text: str) -> str:
    if (found := listed_host(text)) is None:
        raise ValueError('write a host such as example.com, "*.example.com" or localhost:8080, with no scheme or path')
    host, port = found
    return host if port is None else f"{host}:{port}"


def _command(text: object) -> tuple[str, ...]:
    found = plain_commands(text) if isinstance(text, str) else []
    words = known_words(found[0]) if len(found) == 1 and not found[0].assignments else ()
    if not words or len(words) < len(found[0].words) or len(words) > MAX_COMMAND_WORDS:
        raise ValueError(
            f"write the first words of one command as text, such as git status: at most {MAX_COMMAND_WORDS}, with no "
            "glob, variable or operator"
        )
    return words


def _pins(value: object) -> list[str]:
    pins = value if isinstance(value, list) else [value]
    if not pins or not all(isinstance(pin, str) and re.fullmatch(r"[0-9a-fA-F]{64}", pin) for pin in pins):
        raise ValueError("write the 64 hex digits of the audit's `definition_sha256` in quotes, or a list of them")
    return [str(pin).lower() for pin in pins]


def _label(text: str) -> str:
    if not text or is_glob(text):
        raise ValueError("write the server's `server_label` in full")
    return text


def _root(text: str) -> str:
    root = None if "*" in text else normal_path(text)
    if root is None:
        raise ValueError("write a folder such as /srv/reports or src, with no `*`, `~`, backslash or leading `..`")
    return root


def _email(text: str) -> str:
    sample = text.replace("*", "x").lower()
    if normal_email(sample) != sample:
        raise ValueError('write an address such as ann@example.com or "*@example.com"')
    return text.lower()


def _glob(text: str) -> str:
    if not text or re.search(r"[\[\]{}\\]", text):
        raise ValueError("write a name, or a glob in which only `*` and `?` are special")
    return text


def _tool_key(key: str) -> str:
    if key == "builtin:programmatic_tool_calling":
        raise ValueError("this tool needs no entry; use `programs.enabled`")
    return _glob(key)


def _field_path(path: str) -> str:
    if not all(path.split(".")) or re.search(r"\*|\[[0-9]*\]", path):
        raise ValueError("write a name such as amount or items.price; an array needs no index, as every element counts")
    return path


def _result_field(path: str) -> str:
    return path if path == WHOLE_RESULT else _field_path(path)


def _kind(name: str) -> str:
    if name in (USER, SYSTEM):
        raise ValueError(f"`{name}` is built in, and no tool can speak for it; give this kind another name")
    return name


def _hint(wrong: str, known: Iterable[str]) -> str:
    return "".join(f"; did you mean `{close}`?" for close in get_close_matches(wrong, known, 1))


def _request_field(path: str) -> str:
    first, dot, _ = path.partition(".")
    if first not in (known := [*_REQUEST_OBJECTS, *_REQUEST_SCALARS]):
        raise ValueError(f"name a field of the request, such as metadata.customer_id or user{_hint(first, known)}")
    if dot and first in _REQUEST_SCALARS:
        raise ValueError(f"the request's `{first}` has no fields; write `{first}` alone")
    return _field_path(path)


def _compared_field(path: str) -> str:
    return path if path == "tenant" else _request_field(path)


def _key_part(part: str) -> str:
    if part.startswith("arguments."):
        return _field_path(part)
    if part not in (known := ("principal", "user", "tenant", "conversation", "tool")):
        raise ValueError(f"write {', '.join(known)}, or an argument such as arguments.order_id{_hint(part, known)}")
    return part


def _limit_name(name: str) -> str:
    if not re.fullmatch(r"[\w-]{1,64}", name):
        raise ValueError("name a limit with at most 64 letters, digits, `-` and `_`")
    return name


def _sliding(seconds: float) -> float:
    if not 1 <= seconds <= 366 * 86400:
        raise ValueError("write a window from 1s to 366d")
    return seconds


def _identity_field(place: str) -> str:
    if not place.startswith("header."):
        return place if place == "conversation" else _request_field(place)
    if not re.fullmatch(r"header\.[\w-]+", place, re.ASCII) or re.search(
        "authorization|key|cookie", place, re.IGNORECASE
    ):
        raise ValueError("name a header that holds no credential, such as header.x-thread-id")
    return place.lower()


Name = Annotated[str, Field(min_length=1)]
Count = Annotated[StrictInt, Field(ge=0)]
Duration = Annotated[float, BeforeValidator(_duration)]
Size = Annotated[int, BeforeValidator(_size)]
Number = Annotated[Decimal, AfterValidator(_in_range)]
Amount = Annotated[Decimal, Field(ge=0), AfterValidator(_in_range), PlainSerializer(_plain)]
"""Rego only hands an amount back. As a string it stays exact, where a number would return as a float."""
Pattern = Annotated[str, AfterValidator(_pattern)]
Glob = Annotated[str, AfterValidator(_glob)]
ToolKey = Annotated[str, AfterValidator(_tool_key)]
Label = Annotated[str, AfterValidator(_label)]
Pins = Annotated[list[str], BeforeValidator(_pins)]
FieldPath = Annotated[str, AfterValidator(_field_path)]
RequestField = Annotated[str, AfterValidator(_compared_field)]
IdentityField = Annotated[str, AfterValidator(_identity_field)]
KeyPart = Annotated[str, AfterValidator(_key_part)]
LimitName = Annotated[str, AfterValidator(_limit_name)]
SlidingWindow = Annotated[Duration, AfterValidator(_sliding)]

_SOME = Field(min_length=1)
Kind = Annotated[Name, AfterValidator(_kind)]
Sources = Annotated[list[Name], _SOME]
ResultFields = Annotated[list[Annotated[str, AfterValidator(_result_field)]], _SOME]
Members = Annotated[list[Annotated[object, PlainValidator(_member)]], _SOME, PlainSerializer(lists.index_enum)]
Hosts = Annotated[list[Annotated[str, AfterValidator(_host)]], _SOME, PlainSerializer(lists.index_hosts)]
Network = Annotated[list[Annotated[str, AfterValidator(_host)]], PlainSerializer(lists.index_hosts)]
Commands = Annotated[
    list[Annotated[tuple[str, ...], BeforeValidator(_command)]], _SOME, PlainSerializer(lists.index_commands)
]
Roots = Annotated[list[Annotated[str, AfterValidator(_root)]], _SOME, PlainSerializer(lists.index_roots)]
Emails = Annotated[list[Annotated[str, AfterValidator(_email)]], _SOME, PlainSerializer(lists.index_emails)]
