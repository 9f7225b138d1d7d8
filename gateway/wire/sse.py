"""Server-sent events: bytes to frames, each of which keeps its own bytes."""

import re
from contextlib import suppress
from typing import NamedTuple

from gateway.facts.jsontext import Unreadable
from gateway.wire.reading import Object, read_object

MAX_FRAME = 64 * 2**20
HEARTBEAT = b": waiting\n\n"

_BLANK_LINE = re.compile(rb"(?:\r\n?+|\n)(?:\r\n?+|\n)")
_BOM = b"\xef\xbb\xbf"


class Frame(NamedTuple):
    raw: bytes
    data: bytes | None
    """None for a comment."""
    body: Object | None = None
    """The data, if it has been parsed already."""


def frame(name: str | None, data: bytes) -> bytes:
    if name is None or not name.isprintable():
        return b"data: %s\n\n" % data
    return b"event: %s\ndata: %s\n\n" % (name.encode(), data)


class Splitter:
    def __init__(self) -> None:
        self._buffer = bytearray()

    @property
    def is_between_frames(self) -> bool:
        return not self._buffer

    def feed(self, chunk: bytes) -> list[bytes]:
        """The frames that this chunk completes. An empty chunk ends the stream."""
        buffer = self._buffer
        resume = max(0, len(buffer) - 4)
        buffer += chunk
        frames, start = [], 0
        for blank in _BLANK_LINE.finditer(buffer, resume):
            if chunk and blank.end() == len(buffer) and buffer[-1:] == b"\r":
                break  # Its line feed may be in the next chunk.
            frames.append(bytes(buffer[start : blank.end()]))
            start = blank.end()
        self._buffer = buffer[start:] if start else buffer
        if len(self._buffer) > MAX_FRAME:
            raise Unreadable(f"an event is over {MAX_FRAME // 2**20} MiB")
        return frames


def read(raw: bytes) -> Frame:
    data = []
    for line in raw.removeprefix(_BOM).splitlines():
        name, _, value = line.partition(b":")
        if name == b"data":
            data.append(value.removeprefix(b" "))
        elif name not in (b"", b"event", b"id", b"retry"):
            raise Unreadable("it is not an event stream")
    return Frame(raw, b"\n".join(data) or None)


def parse(raw: bytes) -> Frame:
    """Also parses the data. If that fails it is left to the frame's reader, which knows whether it matters."""
    found = read(raw)
    with suppress(Unreadable):
        return found._replace(body=read_object(found.data or b""))
    return found
