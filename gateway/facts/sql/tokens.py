"""This module cuts SQL into tokens, and gives names their normal form."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Literal, NamedTuple

Dialect = Literal["postgres", "mysql", "sqlite"]

MAX_CHARACTERS = 64 * 2**10
MAX_TOKENS = 4_000

_LETTER = r"A-Za-z_\x80-\U0010ffff"
_WORD = rf"[{_LETTER}][{_LETTER}0-9$]*+"
_ALONE = rf"(?![{_LETTER}0-9$.'\"])"
_LINE = r"[^\r\n]*+(?=\r?\n|\Z)"
_BLOCK = r"(?:(?!/\*|\*/).)*+\*/"
_NUMBER = rf"(?<![{_LETTER}0-9$])(?>0x[0-9a-fA-F]+|(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?){_ALONE}"


def _quoted(mark: str) -> str:
    return f"{mark}(?:[^{mark}]|{mark}{mark})*+{mark}"


def _string(mark: str) -> str:
    """A setting of the server says whether a backslash escapes, so a string must end in one place either way."""
    return rf"{mark}(?:[^{mark}\\]|{mark}{mark}|\\[^{mark}])*+{mark}"


def _lexer(comment: str, value: str, string: str, quoted: str, operators: str, marks: str) -> str:
    kinds = {
        "space": rf"[ \t\r\n\f]++|{comment}",
        "string": string,
        "value": f"{_NUMBER}|{value}",
        "word": _WORD,
        "quoted": quoted,
        "operator": rf"(?:(?!--|/\*)[{operators}])++",
        "mark": rf"[(),;.]|{marks}",
    }
    return "|".join(f"(?P<{kind}>{pattern})" for kind, pattern in kinds.items())


@cache
def _compiled(dialect: Dialect) -> re.Pattern[str]:
    """Each is slow to compile, and few policies need any."""
    return re.compile(_LEXERS[dialect], re.DOTALL)


_SINGLE, _DOUBLE, _NEVER = "'", '"', "(?!)"
_LEXERS: dict[Dialect, str] = {
    "postgres": _lexer(
        comment=rf"--{_LINE}|/\*(?!\+){_BLOCK}",
        value=rf"\$[0-9]++{_ALONE}",
        string=rf"[eEbBxXnN]?{_string(_SINGLE)}|(?P<tag>\$(?:[{_LETTER}][{_LETTER}0-9]*+)?\$).*?(?P=tag)",
        # U&"..." spells a name with escapes.
        quoted=rf"(?<![uU]&){_quoted(_DOUBLE)}",
        operators="-+*/<>=~!@#%^&|?",
        marks=r"::|[][:]",
    ),
    "mysql": _lexer(
        comment=rf"(?:--(?=[ \t\r\n]|\Z)|#){_LINE}|/\*(?![!+]|[mM]!){_BLOCK}",
        value=rf"\?{_ALONE}",
        string=rf"[bBxXnN]?{_string(_SINGLE)}|{_string(_DOUBLE)}",
        quoted=_quoted("`"),
        operators="-+*/<>=~!%^&|",
        marks=_NEVER,
    ),
    "sqlite": _lexer(
        comment=rf"--{_LINE}|/\*{_BLOCK}",
        # After a named parameter, `(` or `::` is more of its name, whatever follows.
        value=rf"(?:\?[0-9]*+|[:@$]{_WORD}|\$[0-9]++){_ALONE}(?![(:])",
        string=rf"[xX]'[0-9a-fA-F]*+'(?!')|{_quoted(_SINGLE)}",
        quoted=rf"{_quoted(_DOUBLE)}|{_quoted('`')}|\[[^\]]*+\]",
        operators="-+*/<>=~!%&|",
        marks=_NEVER,
    ),
}
_LOWER = str.maketrans("ABCDEFGHIJKLMNOPQRSTUVWXYZ", "abcdefghijklmnopqrstuvwxyz")


class Unreadable(Exception):
    """Its text follows "it", as in "it does not parse", and quotes nothing of the statement."""


class Token(NamedTuple):
    kind: str
    text: str
    start: int
    end: int


def tokens(text: str, dialect: Dialect) -> list[Token]:
    if len(text) > MAX_CHARACTERS:
        raise Unreadable(f"is over {MAX_CHARACTERS:,} characters")
    if "\0" in text:
        raise Unreadable("holds a NUL")
    found = []
    for token in _cut(text, _compiled(dialect)):
        found.append(token)
        if len(found) > MAX_TOKENS:
            raise Unreadable(f"is over {MAX_TOKENS:,} tokens")
    return found


def _cut(text: str, lexer: re.Pattern[str]) -> Iterator[Token]:
    at = 0
    while at < len(text):
        if (match := lexer.match(text, at)) is None:
            raise Unreadable(f"has {_trouble(text[at : at + 2])} at character {at + 1}")
        if match.lastgroup != "space":
            yield Token(str(match.lastgroup), match[0], at, match.end())
        at = match.end()


def _trouble(start: str) -> str:
    if start in ("--", "/*") or start[0] == "#":
        return "a comment that a database may run, or end elsewhere,"
    return "a quote that is not closed, or is escaped by a backslash," if start[0] in "'\"`" else "unknown syntax"


def lower(text: str) -> str:
    """Returns the text with its ASCII letters in lower case, since databases fold no others."""
    return text.translate(_LOWER)


def name_of(token: Token, dialect: Dialect) -> str:
    """Returns the name as the database compares it. MySQL's tables keep their case, as they do on Linux."""
    name = token.text
    if token.kind == "quoted":
        name = name[1:-1] if name[0] == "[" else name[1:-1].replace(name[0] * 2, name[0])
    return lower(name) if dialect == "sqlite" or (dialect == "postgres" and token.kind == "word") else name


def dotted(parts: Sequence[str]) -> str:
    """Joins a name's parts with dots. A part that is not plain is quoted, so that no two names are written alike."""
    return ".".join(part if re.fullmatch(_WORD, part) else '"' + part.replace('"', '""') + '"' for part in parts)


def listed_name(text: str, dialect: Dialect) -> str | None:
    """Returns the normal form of a name that is written as in SQL, or of `schema.*`."""
    try:
        found = tokens(text.removesuffix(".*"), dialect)
    except Unreadable:
        return None
    names, dots = found[::2], found[1::2]
    if len(names) == len(dots) or any(dot.text != "." for dot in dots):
        return None
    if any(name.kind not in ("word", "quoted") for name in names):
        return None
    return dotted([name_of(name, dialect) for name in names]) + ".*" * text.endswith(".*")
