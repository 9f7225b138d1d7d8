"""Secrets in text, known by their shape, or by their name and their look together.

What is hidden depends on who reads. An approver loses only single tokens that look like secrets. The log also loses a
weak password and a quoted passphrase, but never a command. A result loses the most, since none of it is about to run.
A program is denied only for what is surely a credential. Every scan takes time linear in the text.

spans      the readers, and a stretch of text that is hidden from some of them
names      which names are given to secrets;  looks: what a value looks like
values     what to hide of a named value;  quoting: where a shell would see quotes
assigned   the values that follow a name;  commands: those that follow a program's own flag
shapes     the secrets that need no name;  files: the lines that a search or a diff quotes from a file of secrets
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from operator import itemgetter

import re2

from gateway.facts.cards import CARD_LEAD, card_spans
from gateway.facts.offloading import share_interpreter
from gateway.facts.scans import fit
from gateway.facts.secrets import assigned, names, shapes, values
from gateway.facts.secrets.names import Name
from gateway.facts.secrets.quoting import Quotes
from gateway.facts.secrets.spans import LOG, MESSAGE, PROGRAM, Span

_KINDS = "|".join(sorted({*names.KINDS, *shapes.KINDS, "card", "fields"}))
_MARKER = re.compile(rf"redacted(?::|%3[Aa])(?:{_KINDS})\b".encode())
_SHORT = 128

# Most text holds nothing, and one pass of this set shows that for a fraction of the cost of one search.
_LEADS = re2.Set.SearchSet(shapes.OPTIONS)
*_, _NAME, _CARD = (_LEADS.Add(pattern.encode()) for pattern in (*shapes.PATTERNS, assigned.LEAD, CARD_LEAD))
_LEADS.Compile()


def marker(kind: str) -> str:
    return f"[redacted:{kind}]"


def has_marker(data: bytes) -> bool:
    """Returns whether a marker is in the text. Its brackets may have been escaped, or read as those of a YAML list."""
    return b"redacted" in data and fit(_MARKER, data).search(data) is not None


def find_credentials(source: str) -> tuple[str, ...]:
    """The kinds of credential that are written out in a program's source."""
    kinds: dict[int, str] = {}
    data = source.encode(errors="surrogatepass")
    for start, _, kind, readers in _spans(data, None, _LEADS.Match(data) or ()):
        if readers & PROGRAM:
            kinds.setdefault(start, kind)
    return tuple(sorted(set(kinds.values())))


def redact(text: str, reader: int = LOG, name: Name | None = None, *, cards: bool = True) -> str:
    """The text with a marker for each secret that this reader may not see. `name` is that of the field which it fills.

    Card numbers are hidden only from the log and from messages.
    """
    return (_redact_again if len(text) <= _SHORT else _redact)(text, reader, name, cards)


def _redact(text: str, reader: int, name: Name | None, cards: bool) -> str:
    data = text.encode(errors="surrogatepass")
    share_interpreter()
    leads = _LEADS.Match(data) or ()
    if not leads and not name:
        return text
    if spans := [span for span in _spans(data, name, leads) if span[3] & reader]:
        pieces, done = [], 0
        for start, end, kind, _ in sorted(spans, key=itemgetter(0)):
            if start >= done:
                pieces += [data[done:start], marker(kind).encode()]
            done = max(done, end)
        text = b"".join([*pieces, data[done:]]).decode(errors="surrogatepass")
    return _without_cards(text) if cards and _CARD in leads and reader & (LOG | MESSAGE) else text


_redact_again = lru_cache(maxsize=4096)(_redact)
"""Names of tools and arguments, and a response's ids, come again and again."""


def _spans(data: bytes, name: Name | None, leads: Sequence[int]) -> Iterator[Span]:
    quotes = Quotes(data)
    if name:
        yield from values.in_field(data, name)
    yield from shapes.spans(data, quotes, sorted(lead for lead in leads if lead < _NAME))
    if _NAME in leads:
        yield from assigned.spans(data, quotes)


def _without_cards(text: str) -> str:
    pieces, done = [], 0
    for start, end in card_spans(text):
        if start >= done:
            pieces += [text[done:start], marker("card")]
        done = max(done, end)
    return "".join([*pieces, text[done:]])
