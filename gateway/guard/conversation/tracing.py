"""Reads messages and results into evidence, and looks values up in it. Both take time in proportion to their input."""

from array import array
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from hashlib import blake2b
from itertools import islice
from typing import NamedTuple
from zlib import crc32

from gateway.facts import jsontext, wording
from gateway.facts.leaves import leaves
from gateway.facts.links import links
from gateway.facts.recent import Recent
from gateway.facts.wording import Scalar
from gateway.model.sources import WHOLE_RESULT, Trace, Traces, place_of
from gateway.state.evidence import MOST_BYTES, MOST_PIECES, Evidence

MOST_TEXT = 256 * 2**10
"""The characters that are read of one message, and of one result's prose. A longer value is not traced."""
MOST_FIELDS = 20_000
"""The values that are read of one result."""
MOST_LINKS = 1_000
"""A text with more is not traced."""
UNNAMED = "*"
"""Stands for a key that no policy can name."""

_MOST_SEARCHED = 256 * 2**20
"""The characters of prose that are searched for one response's phrases."""
_MOST_PLACES = 16
"""The fields of one tool that are noted for one value."""
_APART = "\n"


class _Prose(NamedTuple):
    words: frozenset[str]
    joined: str


_read: Recent[_Prose] = Recent(2 * MOST_BYTES, weigh=lambda prose: 200 + len(prose.joined) + 80 * len(prose.words))


def of_message(id: str, source: str, text: str) -> Evidence:
    return Evidence(id=id, source=source, text=_start_of(text))


def of_result(id: str, tool: str, text: str, *, can_vouch: bool) -> Evidence:
    fields: dict[str, dict[bytes, None]] = defaultdict(dict)
    with suppress(jsontext.Unreadable):
        keys: set[str] = set()

        def name(key: str) -> str:
            keys.add(key)
            return key if key and "." not in key else UNNAMED  # Else a key could pass for a path.

        found = [*islice(leaves(jsontext.loads(text.encode()), name), MOST_FIELDS)]
        for path, value in found if can_vouch else ():
            if form := wording.form_of(value):
                fields[path or WHOLE_RESULT][_digest(form)] = None
        text = "\n".join([*(str(value) for _, value in found if isinstance(value, str) or not can_vouch), *keys])
    text = _start_of(text)
    mentions = array("I", {*map(_checksum, {*wording.words(text), *wording.destinations(text)})})
    listed = {path: list(digests) for path, digests in fields.items()}
    return Evidence(id=id, tool=tool, fields=listed, mentions=mentions.tobytes())


def trace(values: Iterable[Scalar], pieces: Iterable[Evidence]) -> Traces:
    """Returns where each value, and each link in it, was seen. `pieces` has the newest first."""
    linked: dict[Scalar, tuple[str, list[str]]] = {}
    phrases: dict[str, list[list[str]]] = {}
    for value in values:
        if isinstance(value, str) and len(value) > MOST_TEXT:
            continue
        found = [*islice(links(value), MOST_LINKS + 1)] if isinstance(value, str) else []
        if len(found) <= MOST_LINKS:
            form, inner = linked[value] = wording.form_of(value), [*dict.fromkeys(map(wording.link_form, found))]
            phrases[form] = wording.phrases(value, form)
            phrases |= {link: [[link]] for link in inner}
    places = _places(phrases, [*_within_caps(pieces)])
    return {
        value: Trace(places.get(form, ()), tuple(places.get(link, ()) for link in inner))
        for value, (form, inner) in linked.items()
    }


def _places(phrases: dict[str, list[list[str]]], pieces: Sequence[Evidence]) -> dict[str, tuple[str, ...]]:
    """`phrases` gives the ways in which prose would hold each form."""
    seen: dict[str, set[str]] = defaultdict(set)
    by_digest = {_digest(form): form for form in phrases}
    by_checksum = {_checksum(way[0]): form for form, ways in phrases.items() for way in ways if len(way) == 1}
    wanted_digests, wanted_checksums = set(by_digest), set(by_checksum)
    fields: dict[tuple[str, str], set[str]] = defaultdict(set)
    said: dict[str, list[_Prose]] = defaultdict(list)
    for piece in pieces:
        if piece.source:
            said[piece.source].append(_read.get(piece.id) or _read.put(piece.id, _prose(piece.text)))
            continue
        whole = set()
        for field, digests in piece.fields.items():
            for digest in wanted_digests.intersection(digests):
                whole.add(form := by_digest[digest])
                if len(noted := fields[form, piece.tool]) < _MOST_PLACES:
                    noted.add(field)
                    seen[form].add(place_of(piece.tool, field))
        for checksum in wanted_checksums.intersection(memoryview(piece.mentions).cast("I")):
            if by_checksum[checksum] not in whole:
                seen[by_checksum[checksum]].add(place_of(piece.tool))
    for source, texts in said.items():
        for form in _held(phrases, texts):
            seen[form].add(source)
    return {form: tuple(sorted(places)) for form, places in seen.items()}


def _held(phrases: dict[str, list[list[str]]], texts: Collection[_Prose]) -> Iterator[str]:
    words = set[str]().union(*(text.words for text in texts))
    joined, room = "".join(text.joined for text in texts), _MOST_SEARCHED
    for form, ways in phrases.items():
        for way in filter(words.issuperset, ways):
            if len(way) == 1 or ((room := room - len(joined)) >= 0 and _joined(way) in joined):
                yield form


def _prose(text: str) -> _Prose:
    tokens = wording.tokens(text)
    return _Prose(frozenset((*tokens, *wording.destinations(text))), _joined(tokens))


def _joined(tokens: Iterable[str]) -> str:
    return _APART.join(["", *tokens, ""])


def _within_caps(pieces: Iterable[Evidence]) -> Iterator[Evidence]:
    room = MOST_BYTES
    for piece in islice(pieces, MOST_PIECES):
        if (room := room - piece.size) < 0:
            return
        yield piece


def _start_of(text: str) -> str:
    """A cut falls between words, or half of one address would pass for another."""
    return text if len(text) <= MOST_TEXT else text[: max(0, *(text.rfind(gap, 0, MOST_TEXT) for gap in " \n"))]


def _digest(form: str) -> bytes:
    return blake2b(form.encode(), digest_size=12).digest()


def _checksum(form: str) -> int:
    return crc32(form.encode())
