"""Turns events into lines, each of which vouches for the one before it."""

import json
import random
import re
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import NamedTuple

import msgspec

from gateway.audit.events import SCHEMA_VERSION, Event
from gateway.audit.keys import Keys

_NOT_PRINTABLE_ASCII = re.compile(r"[^ -~]+")
_encode = msgspec.json.Encoder().encode


def serialise(fields: object) -> bytes:
    """All but printable ASCII is escaped, so that no text of a model's can start a line or steer a terminal."""
    line = _encode(fields)
    if line.isascii() and 0x7F not in line:
        return line
    return _NOT_PRINTABLE_ASCII.sub(lambda match: json.dumps(match[0])[1:-1], line.decode()).encode()


_FORM = (
    b'{"schema_version":%d,"id":"%%032x","time":"%s",%%s,"instance":%s,"sequence":%%d,"key_id":"%s","previous":"%%s"}'
)
"""Filled in twice: for a commit, and then for each of its events."""


def text_of(event: Event) -> bytes:
    """Returns the fields of an event's line that do not depend on its place in a chain."""
    return serialise(event.written())[1:-1]


class Link(NamedTuple):
    """Where an instance's chain has got to."""

    sequence: int = 0
    mac: str = "0" * 64


class Chain:
    def __init__(self, instance: str, keys: Keys) -> None:
        self.instance = instance
        self._keys = keys

    def extend(self, last: Link, events: Iterable[Event], now: float) -> tuple[list[bytes], Link]:
        return self.link(last, map(text_of, events), now)

    def link(self, last: Link, texts: Iterable[bytes], now: float) -> tuple[list[bytes], Link]:
        """`mac` is the last field, and covers the line as it reads without that field."""
        time = datetime.fromtimestamp(now, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        shared = SCHEMA_VERSION, time.encode(), serialise(self.instance).replace(b"%", b"%%"), self._keys.id.encode()
        form = _FORM % shared
        lines, sequence, mac = [], last.sequence, last.mac.encode()
        for text in texts:
            sequence += 1
            line = form % (random.getrandbits(128), text, sequence, mac)
            mac = self._keys.mac(line).encode()
            lines.append(b'%s,"mac":"%s"}\n' % (line[:-1], mac))
        return lines, Link(sequence, mac.decode())
