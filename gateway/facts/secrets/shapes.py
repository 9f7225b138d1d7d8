"""The secrets that need no name: keys with a vendor's prefix, private keys, and passwords in their usual places.

RE2 reads the text as bytes: that takes linear time, and spares its wrapper from counting characters.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial

import re2

from gateway.facts.scans import fit
from gateway.facts.secrets import commands, files, looks, values
from gateway.facts.secrets.assigned import Reader
from gateway.facts.secrets.names import PASSWORD, Name
from gateway.facts.secrets.quoting import Quotes
from gateway.facts.secrets.spans import EVERYONE, PROGRAM, RECORDS, RESULT, Span

_KEYS = {
    "openai_key": r"sk-(?:(?:proj|svcacct|admin|ant|live|test)-[\w-]{16,}|[\w-]*[A-Za-z0-9]{20}[\w-]*)",
    "aws_key": r"(?:AKIA|ASIA)[A-Z0-9]{16}\b",
    "github_token": r"gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{22,}",
    "gitlab_token": r"glpat-[\w-]{20,}",
    "slack_token": r"x(?:ox[abeprs]|app)-\d[\w-]{9,}",
    "stripe_key": r"(?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{16,}",
    "google_key": r"AIza[\w-]{35,}|ya29\.[\w-]{20,}|GOCSPX-[\w-]{24,}",
    "registry_token": r"(?:npm|hf)_[A-Za-z0-9]{30,}|pypi-AgE[\w-]{30,}|dckr_pat_[\w-]{24,}",
    "sendgrid_key": r"SG\.[\w-]{22}\.[\w-]{40,}",
    "jwt": r"eyJ[\w-]{8,}\.eyJ[\w-]{4,}\.[\w-]*",
    "token": r"hvs\.[\w-]{24,}|(?:shpat|dop_v1)_[0-9a-f]{32,}|dapi[0-9a-f]{32}\b",
}
KINDS = frozenset({*_KEYS, "private_key", "url_password", "webhook", "signature", "secret_file"})

_WORD_START = r"(?:^|[^A-Za-z0-9]|\\[nrt]|%[0-9A-Fa-f]{2})"
_PEM = r"-----{} [A-Z0-9 ]{{0,40}}PRIVATE KEY(?: BLOCK)?-----"
_GAP = rb"""(?:[\s"',+#>]|-(?!----[BE])|\\++[nr]|\d{1,6}[\t:]|(?:Proc-Type|DEK-Info|Version): [\w,.-]++)*+"""
_PEM_LINE = re.compile(_GAP + rb"([A-Za-z0-9+/=]{16,}+)")
_PEM_END = re.compile(_GAP + rb"([A-Za-z0-9+/=]*+)" + _GAP + rb"(?:=[\w+/]{4}\s++)?" + _PEM.format("END").encode())
_ONLY_PEM = re.compile(rb"(?:[\w\s+/=:,.-]|\\++[nr])*+")
_SEPARATOR = re.compile(rb"[;&|()]")

_Finder = Callable[[bytes, Quotes, int, int], Iterator[Span]]


def _whole(kind: str, readers: int, data: bytes, quotes: Quotes, start: int, end: int) -> Iterator[Span]:
    yield start, end, kind, readers


def _literal(name: Name, data: bytes, quotes: Quotes, start: int, end: int) -> Iterator[Span]:
    return values.in_literal(data, start, end, name, partial(quotes.encloses, start, end))


def _url_password(data: bytes, quotes: Quotes, start: int, end: int) -> Iterator[Span]:
    value, name = data[start:end], Name("url_password", denies=False)
    if looks.TOKEN.fullmatch(value) and not looks.is_plain(value, "password"):
        yield start, end, name.kind, EVERYONE | PROGRAM
    else:
        # After a single separator comes no command, because the word goes on with `@` and the host.
        is_data = len(_SEPARATOR.findall(value)) < 2 or quotes.encloses(start, end)
        for first, last, kind, readers in values.in_literal(data, start, end, name, lambda: is_data):
            yield first, last, kind, readers | (PROGRAM if readers and last - first == len(value) else 0)


def _private_key(data: bytes, quotes: Quotes, start: int, end: int) -> Iterator[Span]:
    """Each line is a token of its own. A key with nothing else between its lines has one marker in the log."""
    lines = []
    while line := fit(_PEM_LINE, data).match(data, end):
        lines.append(line.span(1))
        end = line.end()
    encoded = [(first, last) for first, last in lines if looks.is_base64(data[first:last])]
    is_whole = len(encoded) == len(lines)
    if ending := fit(_PEM_END, data).match(data, end):
        end = ending.end()
        if ending[1].islower() and not ending[1].endswith(b"="):
            is_whole = False
        elif ending[1]:
            encoded.append(ending.span(1))
    if encoded and is_whole and fit(_ONLY_PEM, data).fullmatch(data, start, end):
        yield start, end, "private_key", RECORDS
    for first, last in encoded:
        yield first, last, "private_key", EVERYONE | (PROGRAM if lines else 0)


# A pattern's group is what its finder is given.
_RULES: tuple[tuple[str, _Finder], ...] = (
    *((f"{_WORD_START}({key})", partial(_whole, kind, EVERYONE | PROGRAM)) for kind, key in _KEYS.items()),
    (f"({_PEM.format('BEGIN')})", _private_key),
    (f"({_PEM.format('BEGIN')}(?s:.*?){_PEM.format('END')})", partial(_whole, "private_key", RESULT)),
    (r"""://[^\s/?#:"'`<>\\]*:([^\s/?#"'`<>\\]+)@""", _url_password),
    (r"://([\w-]{20,}):?@", partial(_literal, Name("url_password", sure=False))),
    (r"hooks\.slack\.com/services/(\w+/\w+/\w+)", partial(_whole, "webhook", EVERYONE | PROGRAM)),
    (r"discord(?:app)?\.com/api/webhooks/\d+/([\w-]{30,})", partial(_whole, "webhook", EVERYONE)),
    (r"api\.telegram\.org/bot\d+:([\w-]{30,})", partial(_whole, "token", EVERYONE)),
    (r"(?i)[?&](?:sig|(?:x-\w+-)?signature)=([\w%+/=-]{16,})", partial(_whole, "signature", EVERYONE)),
    (r"\bBasic +([A-Za-z0-9+/]{8,}=+)", partial(_whole, "authorization", EVERYONE | PROGRAM)),
    (r"""\s(?:-u|--user)[ =]["']?[\w.@-]+:([^\s"'`;&|<>()]+)""", partial(_literal, Name("password", sure=False))),
    (r"""\bcurl\s(?:[^\n;&|]*?\s)??(?:-u|--user)[ =]?'[\w.@-]+:([^'\n]+)'""", partial(_literal, PASSWORD)),
    (r"""\bcurl\s(?:[^\n;&|]*?\s)??(?:-u|--user)[ =]?"?[\w.@-]+:([^\s"'`;&|<>()]+)""", partial(_literal, PASSWORD)),
    *((pattern, partial(_literal, PASSWORD._replace(denies=False))) for pattern in commands.LITERALS),
    *((pattern, partial(_whole, "secret_file", RESULT)) for pattern in files.PATTERNS),
)


OPTIONS = re2.Options()
OPTIONS.encoding = re2.Options.Encoding.LATIN1
PATTERNS = (*(pattern for pattern, _ in _RULES), *commands.LEADS)
_COMPILED = [re2.compile(pattern.encode(), OPTIONS) for pattern in PATTERNS]


def spans(data: bytes, quotes: Quotes, found: Iterable[int]) -> Iterator[Span]:
    """`found` has the indexes of the `PATTERNS` that are somewhere in the text."""
    for index in found:
        reader = Reader(data, quotes)
        for match in _COMPILED[index].finditer(data):
            if index < len(_RULES):
                yield from _RULES[index][1](data, quotes, *match.span(1))
            elif match.end() > reader.done:
                yield from reader.argument(match.end(), PASSWORD)
