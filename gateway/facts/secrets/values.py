"""What to hide of a value that has a secret's name, and from whom."""

import re
from collections.abc import Callable, Iterator

from gateway.facts.secrets import looks
from gateway.facts.secrets.names import PERSONAL, Name
from gateway.facts.secrets.spans import APPROVER, EVERYONE, LOG, MESSAGE, PROGRAM, RECORDS, RESULT, Span

SCHEME = re.compile(rb"(?i:bearer|basic|token|api-?key|key|bot|ssws|splunk|negotiate|ntlm) ++(?=[\w+/])")
PERSONAL_CODE = re.compile(
    rb"\d{3}[ -]\d{2,3}(?:[ -]\d{3,4})?(?!\w)|(?=[A-Za-z-]{0,8}\d)[A-Za-z0-9-]{3,24}+(?![\w(]|\.\w)"
)
COOKIES = re.compile(rb"[\w.-]++=[\w.~+/=:%-]*+(?:; ?[\w.-]++=[\w.~+/=:%-]*+)*+")
_COOKIE = re.compile(rb"[\w.-]++=([\w.~+/=:%-]*+)")
_LABEL = re.compile(rb"(?=[A-Z])(?:[A-Za-z']++ ){0,12}(?i:pass(?:word|phrase)|secret)s?(?:[ .:?]|$)")
_LOGIN = re.compile(rb"[\w.@-]++:\S++")
_CONSTANT = re.compile(rb"(?:[A-Z][a-z]++)++|[A-Z_]++")
_PASSWORD_PIECE = re.compile(rb"(?!.*[/.=-])(?:\d++$|.*[@!#%^]|(?=.*[A-Z]).*\d)")
_SPACE = re.compile(rb"\s")
_SEPARATOR = re.compile(rb"[;&|(`\n]")
_PROGRAM = re.compile(rb"/|^\d?[a-z][a-z0-9]*+$")
_DIGITS = re.compile(rb"[\d .-]++")
_LONGEST_SYMBOL = 10
"""A `token` of up to so many letters may be a coin's symbol."""


def readers_of(word: bytes, name: Name) -> int:
    """Returns the readers from whom to hide one word."""
    if name.kind in PERSONAL:
        is_code = PERSONAL_CODE.fullmatch(word) and (name.kind != "pin" or (word.isdigit() and len(word) > 3))
        return LOG | MESSAGE if is_code else 0
    if looks.is_plain(word, name.kind):
        return 0
    if looks.is_secret(word, name.kind):
        folded = APPROVER if looks.TOKEN.fullmatch(word) else 0
        return RECORDS | folded | (PROGRAM if name.denies and not looks.is_made_up(word, name.kind) else 0)
    if name.kind == "token" and len(word) > _LONGEST_SYMBOL and not _CONSTANT.fullmatch(word):
        return RECORDS
    return RECORDS if name.sure or (name.kind == "authorization" and _LOGIN.fullmatch(word)) else 0


def in_field(value: bytes, name: Name) -> Iterator[Span]:
    """The secrets in a field of JSON. It is not source code, so the log can also lose a word that has only letters."""
    yield from in_literal(value, 0, len(value), name, lambda: True)
    is_code = name.sure and name.kind in PERSONAL - {"pin"}
    is_token = name.denies and name.kind == "token" and len(value) > _LONGEST_SYMBOL
    is_word = looks.WORD.fullmatch(value) or _DIGITS.fullmatch(value)
    if (is_code or is_token) and is_word and not looks.is_plain(value, "password" if is_code else name.kind):
        yield 0, len(value), name.kind, LOG


def in_literal(data: bytes, start: int, end: int, name: Name, is_enclosed: Callable[[], bool]) -> Iterator[Span]:
    """The secrets in a value whose ends are known, as a field's are. `is_enclosed` says that no shell splits it."""
    if name.kind in ("authorization", "token") and (scheme := SCHEME.match(data, start, end)):
        start, name = scheme.end(), name._replace(sure=True)
    value = data[start:end]
    if name.kind == "cookie" and (cookies := COOKIES.match(data, start, end)):
        yield from in_cookies(data, *cookies.span())
    elif name.kind in PERSONAL or looks.WORD.fullmatch(value):
        yield start, end, name.kind, readers_of(value, name)
    elif value and not looks.is_plain(value, name.kind) and not _LABEL.match(value):
        yield from in_pieces(data, start, end, name)
        is_phrase = bool(_SPACE.search(value))
        is_secret = not is_phrase and looks.is_secret(value, name.kind)
        is_named = name.sure and (not is_phrase or name.kind in ("password", "secret"))
        if (is_secret or is_named) and not value.startswith((b"$(", b"`")) and b"${" not in value:
            readers = RESULT
            if not looks.is_command_line(value) and is_enclosed():
                denies = is_secret and name.denies and not looks.is_made_up(value, name.kind)
                readers = RECORDS | (PROGRAM if denies else 0)
            yield start, end, name.kind, readers


def in_pieces(data: bytes, start: int, end: int, name: Name) -> Iterator[Span]:
    """The tokens of a stretch that may be a command line. Its syntax stays, and so does whatever could be a command."""
    is_phrase = bool(_SPACE.search(data, start, end))
    for match in looks.TOKEN.finditer(data, start, end):
        piece, readers = match[0], 0
        if match.start() == start:
            is_program = looks.is_command(piece) or b"/" in piece
            readers = 0 if is_program else readers_of(piece, name) & ~PROGRAM
            if not readers & APPROVER and _SPACE.match(data, match.end(), end):
                readers = 0
        elif _SEPARATOR.search(data, max(start, match.start() - 2), match.start()) and _PROGRAM.search(piece):
            continue
        elif not is_phrase and _PASSWORD_PIECE.match(piece):
            readers = RECORDS
        if looks.is_base64(piece) or (piece.isalnum() and looks.is_random(piece)):
            readers = EVERYONE
        if readers:
            yield match.start(), match.end(), name.kind, readers


def in_cookies(data: bytes, start: int, end: int) -> Iterator[Span]:
    for match in _COOKIE.finditer(data, start, end):
        if match[1]:
            yield match.start(1), match.end(1), "cookie", readers_of(match[1], Name("cookie", denies=False))
