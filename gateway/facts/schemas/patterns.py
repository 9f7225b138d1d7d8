"""A schema's `pattern`, rewritten in a syntax that Rust's engines and the `regex` package read alike.

It is read as ECMA-262, as the standard says. What that would refuse is read as Python, Go and Rust do.
"""

import re
from typing import NamedTuple

import jsonschema_rs
import regex

MAX_LENGTH = 16 * 2**10
MAX_UNROLLED = 20_000
"""The most characters that a pattern's counted repeats may come to. `regex` writes each repeat out."""

_LINEAR = jsonschema_rs.RegexOptions(size_limit=16 * 2**10, syntax="engine")
"""A match by this engine cannot be stopped, and each character may cost as much as the pattern is large."""
OPTIONS = jsonschema_rs.FancyRegexOptions(backtrack_limit=5_000, syntax="engine")
"""Only `patternProperties` backtracks under these options, on keys of a bounded length."""

_ESCAPE = r"""\\(?:[pP]\{[\w =^-]+\} | [pP][A-Z] | [ux]\{[0-9a-fA-F]{1,6}\} | x[0-9a-fA-F]{2} | c[A-Za-z] | k<\w+>
    | u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2} | u[0-9a-fA-F]{4} | .)"""
_MEMBER = re.compile(rf"{_ESCAPE} | \[:[a-z]+:\] | .", re.VERBOSE | re.DOTALL)
_TOKEN = re.compile(
    rf"""{_ESCAPE}
    | \[ (?P<negated>\^?)
      (?P<members> (?:\](?=(?:\\.|[^][\\])*+\]))? (?:\[:[a-z]+:\]|\\.|[^]\\])*+ ) (?P<closed>\]?)
    | \{{ (?=,?[0-9]) (?P<least>[0-9]{{0,9}}) (?P<most>,[0-9]{{0,9}})? \}}
    | .""",
    re.VERBOSE | re.DOTALL,
)
_LITERAL = re.compile(r"/(\^.*)/([gimsu]*)", re.DOTALL)
_FLAGS = re.compile(r"\(\?([a-z]+)[):]")

_ANY = r"\x00-\U0010ffff"
_SETS = {
    r"\d": "0-9",
    r"\D": r"\x00-\x2f\x3a-\U0010ffff",
    r"\w": "0-9A-Z_a-z",
    r"\W": r"\x00-\x2f\x3a-\x40\x5b-\x5e\x60\x7b-\U0010ffff",
    r"\s": r"\t-\r\x20\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000\ufeff",
    r"\S": r"\x00-\x08\x0e-\x1f\x21-\x9f\xa1-\u167f\u1681-\u1fff\u200b-\u2027\u202a-\u202e\u2030-\u205e"
    r"\u2060-\u2fff\u3001-\ufefe\uff00-\U0010ffff",
}
_WORD = "[0-9A-Z_a-z]"
_OUTSIDE = {escape: f"[{members}]" for escape, members in _SETS.items()} | {
    r"\W": "[^0-9A-Z_a-z]",
    r"\b": f"(?:(?<={_WORD})(?!{_WORD})|(?<!{_WORD})(?={_WORD}))",
    r"\B": f"(?:(?<={_WORD})(?={_WORD})|(?<!{_WORD})(?!{_WORD}))",
    r"\Z": r"\z",
    "{": r"\x7b",
    "}": r"\x7d",
    "]": r"\x5d",
}


class Pattern(NamedTuple):
    text: str
    unrolled: int
    is_linear: bool
    """The engine that takes linear time can match it."""


def read_pattern(source: str) -> Pattern | None:
    """Returns None if no engine can read the pattern within the limits."""
    if len(source) > MAX_LENGTH:
        return None
    try:
        text, unrolled = _rewrite(source)
        if compiles(text, _LINEAR):
            return Pattern(text, 0, is_linear=True)
        if unrolled <= MAX_UNROLLED:
            regex.compile(text)
            return Pattern(text, unrolled, is_linear=False)
    except (ValueError, regex.error, RecursionError):
        pass
    return None


def compiles(text: str, options: jsonschema_rs.RegexOptions | jsonschema_rs.FancyRegexOptions = OPTIONS) -> bool:
    try:
        jsonschema_rs.Draft202012Validator({"pattern": text}, pattern_options=options)
    except ValueError:
        return False
    return True


def _rewrite(source: str) -> tuple[str, int]:
    if literal := _LITERAL.fullmatch(source):  # As it stands, `/^a$/i` could match nothing.
        source = "".join(f"(?{flag})" for flag in literal[2] if flag in "ims") + literal[1]
    flags = "".join(_FLAGS.findall(source))
    plain = _OUTSIDE | {"$": "$" if "m" in flags else r"\z", ".": "." if "s" in flags else r"[^\n\r\u2028\u2029]"}
    parts, sizes, last = [], [0], 0
    for token in _TOKEN.finditer(source):
        text, added = token[0], 1
        if token["least"] is not None:
            least = int(token["least"] or 0)
            text, added = f"{{{least}{token['most'] or ''}}}", last * least
        elif text == "+":
            added = last
        elif token["members"] is not None:
            if not token["closed"]:
                raise ValueError("a class is not closed")
            text = _class(token["members"], negated=bool(token["negated"]))
        elif text == "(":
            sizes.append(0)
        elif text == ")" and len(sizes) > 1:
            added = sizes.pop()
        else:
            text = plain.get(text) or (_escape(text) if text.startswith("\\") else text)
        parts.append(text)
        last = min(added + last if token["least"] is not None or text == "+" else added, MAX_UNROLLED + 1)
        sizes[-1] += added
    return "".join(parts), sum(sizes)


def _class(source: str, *, negated: bool) -> str:
    if not source:
        return f"[{_ANY}]" if negated else f"[^{_ANY}]"
    members, parts, index = _MEMBER.findall(source), [], 0
    while index < len(members):
        three = members[index : index + 3]
        # Beside a set, as in `[\w-.]`, a hyphen is itself.
        is_range = len(three) == 3 and three[1] == "-" and not any(map(_is_set, three))
        parts.append("-".join(map(_member, three[::2] if is_range else three[:1])))
        index += 3 if is_range else 1
    return f"[{'^' * negated}{''.join(parts)}]"


def _is_set(member: str) -> bool:
    return member in _SETS or member.startswith((r"\p", r"\P", "[:"))


def _member(member: str) -> str:
    if _is_set(member):
        return _SETS.get(member, member)
    if len(member) == 1:
        return _code(ord(member))
    return _code(8) if member == r"\b" else _escape(member)


def _escape(escape: str) -> str:
    kind, rest = escape[1:2], escape[2:]
    if kind in ("u", "x") and rest:
        high, _, low = rest.strip("{}").partition("\\u")
        return _code(0x10000 + (int(high, 16) - 0xD800 << 10) + int(low, 16) - 0xDC00 if low else int(high, 16))
    if kind == "c" and rest:
        return _code(ord(rest) % 32)
    if kind == "k" and rest:
        return f"(?P={rest[1:-1]})"
    if kind == "0":
        return _code(0)
    return escape if not kind or (kind.isascii() and kind.isalnum()) else _code(ord(kind))


def _code(point: int) -> str:
    if point < 128 and chr(point).isalnum():
        return chr(point)
    return rf"\x{point:02x}" if point < 128 else rf"\U{point:08x}"
