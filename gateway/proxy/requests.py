"""One request of a connection and its answer, as ASGI sees them.

Three things go beyond ASGI. `scope["gone"]` is done once the client has left unanswered. `scope["try_write"]` is a
short way to send part of a stream. A WebSocket's handshake has the method `WS`, and after a 101 the two bodies are
that socket's bytes.
"""

import asyncio
import re
from http import HTTPStatus
from typing import TYPE_CHECKING

from starlette.types import Message, Scope

from gateway.exchange.ports import Headers

if TYPE_CHECKING:
    from gateway.proxy.connections import Connection

_READ_AHEAD = 64 * 2**10
_SMALL_PART = 4096
_SLICE = 2**18
"""Of a large answer. TLS would take any size at once, into a buffer that nothing counts or watches."""
_PHRASES = {status.value: status.phrase.encode() for status in HTTPStatus}
_FIELDS = re.compile(rb"(?:[\w!#$%&'*+.^`|~-]++: [^\x00-\x08\x0a-\x1f\x7f]*+\r\n)*+")


def head_of(status: int, headers: Headers) -> bytes:
    fields = b"".join([b"%s: %s\r\n" % (name, value) for name, value in headers])
    if fields.count(b"\n") != len(headers) or not _FIELDS.fullmatch(fields):
        raise ValueError("a header has a character that HTTP does not allow")
    return b"HTTP/1.1 %d %s\r\n%s\r\n" % (status, _PHRASES.get(status, b""), fields)


class HttpRequest:
    def __init__(self, connection: "Connection", scope: Scope, *, keep_alive: bool) -> None:
        self.scope = scope
        self.keep_alive = keep_alive
        self.status = 0
        self.is_answered = False
        self.gone: asyncio.Future[None] = connection.loop.create_future()
        self._connection = connection
        self._parts: list[bytes] = []
        self._size = 0
        self._is_whole = self._was_all_read = self._is_chunked = False
        self._has_body = True
        self._unsent_head = b""
        self._owed: int | None = None
        """What is left of the answer's declared length."""
        self._waits_to_be_asked = scope["http_version"] == "1.1" and any(
            name == b"expect" and value.lower() == b"100-continue" for name, value in scope["headers"]
        )
        self._change: asyncio.Event | None = None

    @property
    def is_full(self) -> bool:
        return self._size > _READ_AHEAD

    def add(self, part: bytes) -> None:
        self._waits_to_be_asked = False
        if not self.is_answered:
            self._parts.append(part)
            self._size += len(part)
            self._wake()

    def end(self) -> None:
        self._is_whole, self._waits_to_be_asked = True, False
        self._wake()

    def abandon(self) -> None:
        if not (self.is_answered or self.gone.done()):
            self._is_chunked = False
            self.gone.set_result(None)
            self._wake()

    async def receive(self) -> Message:
        if self._waits_to_be_asked and not (self.status or self.gone.done()):
            self._waits_to_be_asked = False
            self._connection.write(head_of(100, ()))
        while not (self.is_answered or self.gone.done()):
            if self._parts or (self._is_whole and not self._was_all_read):
                body, self._parts, self._size, self._was_all_read = b"".join(self._parts), [], 0, self._is_whole
                self._connection.regulate()
                return {"type": "http.request", "body": body, "more_body": not self._is_whole}
            self._change = self._change or asyncio.Event()
            self._change.clear()
            await self._change.wait()
        return {"type": "http.disconnect"}

    async def send(self, message: Message) -> None:
        """It returns once little is left unread, so what a slow reader keeps in memory stays its request's."""
        if self.is_answered or self.gone.done():
            return
        connection = self._connection
        if not self.status:
            self._unsent_head = self._head(message["status"], list(message.get("headers", ())))
            if self._owed is None:  # Or it goes with the body, in one packet.
                self._write(b"")
            return
        body, is_last = message.get("body", b"") if self._has_body else b"", not message.get("more_body")
        if self._is_chunked:
            body = (b"%x\r\n%s\r\n" % (len(body), body) if body else b"") + (b"0\r\n\r\n" if is_last else b"")
        elif self._owed is not None:
            self._owed -= len(body)
            if self._owed < 0 or (is_last and self._owed):
                raise ValueError("an answer does not have the length that it declared")
        # The parts of a stream or a socket may come from several tasks, so each is written whole.
        step = _SLICE if self._owed is not None else len(body) or 1
        for start in range(0, len(body) or 1, step):
            self._write(body[start : start + step])
            if connection.is_backed_up:
                await connection.drained(is_refusal=self.status >= 400)
        if is_last:
            self.is_answered, self._is_chunked, self._parts, self._size = True, False, [], 0
            self._wake()
            connection.on_answered()

    def try_write(self, part: bytes) -> bool:
        """Returns False if the part is left for `send`."""
        if not (self._is_chunked and 0 < len(part) < _SMALL_PART) or self._connection.is_backed_up:
            return False
        self._connection.write(b"%x\r\n%s\r\n" % (len(part), part))
        return True

    def _write(self, data: bytes) -> None:
        if len(data) > _READ_AHEAD:  # It is not worth a copy.
            self._connection.write(self._unsent_head)
            self._connection.write(data)
        else:
            self._connection.write(self._unsent_head + data)
        self._unsent_head = b""

    def _head(self, status: int, headers: list[tuple[bytes, bytes]]) -> bytes:
        length = next((value for name, value in headers if name == b"content-length"), None)
        # A client that was never asked for its body may or may not send it.
        self.keep_alive &= not self._waits_to_be_asked
        self._has_body = self.scope["method"] != "HEAD" and status not in (204, 304)
        self._owed = int(length) if length and self._has_body else None
        self._is_chunked = self._has_body and not length and status != 101 and self.scope["http_version"] == "1.1"
        if self._is_chunked:
            headers.append((b"transfer-encoding", b"chunked"))
        if not self.keep_alive and status != 101:
            headers.append((b"connection", b"close"))
        head, self.status = head_of(status, headers), status
        return head

    def _wake(self) -> None:
        if self._change:
            self._change.set()
