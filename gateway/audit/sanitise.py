"""Arguments and messages are made fit for a log or an approver. No cut leaves half a secret: redaction is first."""

from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from itertools import islice
from typing import NamedTuple

from msgspec.structs import asdict

from gateway.audit.keys import Keys
from gateway.audit_settings import ArgumentPrivacy
from gateway.facts import jsontext
from gateway.facts.cards import is_card
from gateway.facts.secrets import marker, redact
from gateway.facts.secrets.commands import named_arguments
from gateway.facts.secrets.names import Name, name_of, name_within
from gateway.facts.secrets.spans import APPROVER, LOG, MESSAGE, RESULT
from gateway.model.askers import MAX_LENGTH, NOBODY, Asker
from gateway.model.items import Json

MAX_BYTES = 16 * 1024
"""Of one call's sanitised arguments."""
MAX_VALUE = 1024
"""Characters kept of one value."""

_MAX_ENCODED_DEPTH = 32
"""JSON inside a string that lies deeper than this is redacted as text, which bounds the recursion."""

Digest = Callable[[bytes], str]


class Folded(NamedTuple):
    """A text as an approver is shown it, and as it is. `whole` is empty if there is nothing to unfold."""

    shown: str
    whole: str


class _Room(NamedTuple):
    characters: int
    members: int
    depth: int


# Tried in turn until the whole fits. The last fits whatever it is given.
_ROOMS = (_Room(MAX_VALUE, 1000, 32), _Room(256, 100, 8), _Room(64, 20, 4), _Room(48, 20, 1))


def sanitise(
    arguments: Mapping[str, Json] | str, mask: Sequence[str], keys: Keys, privacy: ArgumentPrivacy = "sanitised"
) -> str:
    """The `arguments` of an audit event: one JSON string of at most `MAX_BYTES`, or empty if none are kept."""
    if privacy == "none":
        return ""
    if isinstance(arguments, str):
        # Text that could not be read may hold a masked field anywhere.
        data = arguments.encode(errors="surrogatepass")
        return jsontext.dumps({"[unreadable]": {"bytes": len(data), "digest": keys.digest(data)}}).decode()
    masked = {f".{path.casefold()}": keys.digest for path in mask}
    scrubber = _Scrubber(LOG, masked, keys.digest if privacy == "digests" else None)
    value = scrubber.scrub(dict(arguments))
    data = jsontext.dumps(value)
    if len(data) > MAX_VALUE:
        attempts = (jsontext.dumps(_shorten(value, room, 0)) for room in _ROOMS)
        data = next(attempt for attempt in attempts if len(attempt) <= MAX_BYTES)
    return data.decode()


def sanitise_hints(values: Sequence[str], keys: Keys, privacy: ArgumentPrivacy) -> tuple[str, ...] | None:
    """Values read from a program's source, such as hosts. They are its arguments to be, and are as private."""
    if privacy == "none":
        return None
    return tuple(keys.digest(jsontext.canonical(value)) if privacy == "digests" else clean(value) for value in values)


def sanitise_asker(asker: Asker, keys: Keys, privacy: ArgumentPrivacy) -> Asker:
    """Returns who asked, as private as arguments are. An id with a secret in it is a digest, so no two read alike."""
    if privacy == "none":
        return NOBODY

    def shown(id: str) -> str:
        is_plain = privacy == "sanitised" and clean(id, MAX_LENGTH) == id
        return id if is_plain else keys.digest(jsontext.canonical(id))

    return Asker(**{field: id and shown(id) for field, id in asdict(asker).items()})


def fold_arguments(arguments: Json) -> Folded:
    """A call's arguments as JSON for an approver, who must see all that would run: nothing is masked or cut."""
    shown, whole = (jsontext.dumps(value).decode() for value in (_Scrubber(APPROVER).scrub(arguments), arguments))
    return Folded(shown, "" if shown == whole else whole)


def without_any_credential(text: str) -> str:
    """A result's text as it may go upstream. JSON stays JSON."""
    return str(_Scrubber(RESULT).scrub(text))


def clean(text: str, limit: int = 256) -> str:
    return _cut(redact(text), limit)


def clean_message(text: str) -> str:
    """A policy's message or a person's reason as it is recorded and passed on."""
    return _cut(redact(text, MESSAGE), MAX_VALUE)


class _Scrubber:
    """Hides the secrets in a JSON value from one reader.

    `mask` gives the digest to use for each masked path, which is spelt `.card.holder`, and `everything` for all.
    """

    def __init__(self, reader: int, mask: Mapping[str, Digest] | None = None, everything: Digest | None = None) -> None:
        self._reader = reader
        self._mask = mask or {}
        self._longest_mask = max(map(len, mask)) if mask else -1
        self._everything = everything

    def scrub(self, value: Json, path: str = "", depth: int = 0, name: Name | None = None) -> Json:
        if self._everything and (name or not isinstance(value, dict | list | tuple)):
            return self._everything(jsontext.canonical(value))
        if isinstance(value, dict):
            return self._object(value, path, depth + 1, name)
        if isinstance(value, list | tuple):
            return self._array(value, path, depth + 1, name)
        if isinstance(value, str):
            return self._text(value, path, depth, name)
        if isinstance(value, bool) or value is None:
            return value
        if name and (shown := redact(str(value), self._reader, name)) != str(value):
            return shown
        return marker("card") if self._reader == LOG and is_card(value) else value

    def _object(self, members: dict[str, Json], path: str, depth: int, outer: Name | None) -> dict[str, Json]:
        result: dict[str, Json] = {}
        for key, member in members.items():
            # A path that has outgrown every mask grows no more, or a long key would be copied for each member under it.
            inner = f"{path}.{key.casefold()}" if len(path) <= self._longest_mask else path
            if digest := self._mask.get(inner):
                member = digest(jsontext.canonical(member))
            else:
                name = (name_of(_label(members)) or outer) if key in ("value", "Value") else name_within(outer, key)
                member = self.scrub(member, inner, depth, name)
            _add(result, redact(key, self._reader), member)
        return result

    def _array(self, items: Sequence[Json], path: str, depth: int, outer: Name | None) -> list[Json]:
        result = [self.scrub(item, path, depth, outer) for item in items]
        if not self._everything:
            for index, start, name in named_arguments(items):
                if isinstance(word := items[index], str) and result[index] == word:
                    result[index] = word[:start] + redact(word[start:], self._reader, name)
        return result

    def _text(self, text: str, path: str, depth: int, name: Name | None) -> str:
        # An approver reads JSON in a string as it was written, since that is what the tool gets.
        if self._reader == APPROVER or not text.lstrip().startswith(("{", "[", '"')):
            return redact(text, self._reader, name)
        data = text.encode(errors="surrogatepass")
        try:
            if depth < _MAX_ENCODED_DEPTH:
                decoded = jsontext.loads(data)
                scrubbed = self.scrub(decoded, path, depth + 1, name)
                return text if scrubbed == decoded else jsontext.dumps_large(scrubbed).decode()
        except jsontext.Unreadable:
            pass
        for masked, digest in self._mask.items():
            if masked.startswith(f"{path}."):
                return digest(data)
        return redact(text, self._reader, name)


def _label(members: dict[str, Json]) -> str:
    """Headers and variables often come as `{"name": ..., "value": ...}`."""
    return next((members[key] for key in ("name", "key", "Name", "Key") if isinstance(members.get(key), str)), "")


def _add(members: dict[str, Json], key: str, value: Json) -> None:
    """Two keys can be the same once they are redacted or cut, and neither may hide the other."""
    while key in members:
        key += f"#{len(members)}"
    members[key] = value


def _shorten(value: Json, room: _Room, depth: int) -> Json:
    if isinstance(value, str | int | Decimal):
        return _cut(str(value), room.characters) if len(str(value)) > room.characters else value
    if not isinstance(value, dict | list):
        return value
    if depth == room.depth:
        return f"[cut from {len(value)} members]"
    note = [f"[cut from {len(value)} members]"] if len(value) > room.members else []
    if isinstance(value, list):
        return [_shorten(item, room, depth + 1) for item in value[: room.members]] + note
    result: dict[str, Json] = {}
    for key, member in islice(value.items(), room.members):
        _add(result, _cut(key, room.characters), _shorten(member, room, depth + 1))
    return result | dict.fromkeys(note)


def _cut(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[:limit]}[cut from {len(text)} characters]"
