"""The application's side of one request, over ASGI. A WebSocket's bytes follow its handshake as a body would."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress

from starlette.types import Receive, Scope, Send

from gateway.exchange import capacity
from gateway.exchange.capacity import PER_BYTE, Overloaded, weight
from gateway.exchange.ports import Headers
from gateway.exchange.threads import by_size
from gateway.facts import jsontext
from gateway.model.errors import GatewayError, RateLimited
from gateway.proxy.codings import MAX_BODY, decode, too_large
from gateway.proxy.headers import declared_length, value_of
from gateway.state.backlog import SpoolFull
from gateway.telemetry import stopwatch
from gateway.wire.coding_agents import habits_of
from gateway.wire.dialect import Dialect

_READ_TIMEOUTS = (b"x-stainless-read-timeout", b"x-stainless-timeout")
"""As the Python and the Node SDK send them."""
_NODE_TIMEOUT = 300.0
"""Node's `fetch` gives up after this much silence, whatever the SDK's own time-out."""
_IN_PASSING = 512 * 2**10
"""What the buffers on the way can hold of a body that is passed on as it arrives."""

_QUICK = 8
"""Copying and weighing a body are this many times quicker than other work on it."""


class Departed(Exception):
    """The application left before it had sent its whole request."""


class AsgiApplication:
    def __init__(self, scope: Scope, receive: Receive, send: Send, request_id: str, dialect: Dialect) -> None:
        self.headers: Headers = scope["headers"]
        self.status = 0
        self.started = False
        self.gone: asyncio.Future[None] = scope.get("gone") or asyncio.get_running_loop().create_future()
        self.patience = _patience(self.headers)
        self._receive = receive
        self._send = send
        self._try_write = scope.get("try_write", lambda _: False)
        self._request_id = request_id
        self.dialect = dialect
        self.habits = habits_of(self.headers)
        self._untimed = stopwatch.untimed()
        self._read: list[bytes] = []
        self._has_more = True
        self._ended = False

    async def read_some(self) -> bytes:
        message = await self._receive()
        if message["type"] == "http.disconnect":
            raise Departed
        self._has_more = message.get("more_body", False)
        return bytes(message.get("body", b""))

    async def read(self) -> bytes:
        claim, size, room = capacity.current.get(), 0, declared_length(self.headers) or 0
        if room > MAX_BODY:
            raise too_large()
        # All at once, or many large bodies would each get part of the room and none would finish.
        claim.admit(PER_BYTE * room)
        with self._untimed:
            while self._has_more:
                self._read.append(chunk := await self.read_some())
                size += len(chunk)
                if size > MAX_BODY:
                    raise too_large()
                if size > room:
                    claim.admit(PER_BYTE * (size - room))
                    room = size
        data = await by_size(size // _QUICK, b"".join, self._read)
        self._read = [data]
        if coding := value_of(self.headers, b"content-encoding"):
            data = await decode(data, coding, lambda more: claim.admit(PER_BYTE * more))
            if data is not self._read[0]:
                claim.count(size - PER_BYTE * room)
                room = len(data)
        claim.admit(await by_size(len(data) // _QUICK, weight, data) - PER_BYTE * room)
        return data

    def body(self) -> AsyncIterator[bytes]:
        """The whole body as it arrives, whether or not `read` has taken some of it."""
        length = min(declared_length(self.headers) or _IN_PASSING, _IN_PASSING)
        capacity.current.get().admit(length + sum(map(len, self._read)))
        return self._passing()

    async def _passing(self) -> AsyncIterator[bytes]:
        for chunk in self._read:
            yield chunk
        while self._has_more:
            yield await self.read_some()

    async def respond(self, status: int, headers: Headers, body: bytes) -> None:
        await self.start(status, [*headers, (b"content-length", b"%d" % len(body))])
        await self.write(body, last=True)

    async def start(self, status: int, headers: Headers) -> None:
        self.status, self.started = status, True
        headers = [*headers, (b"x-ptc-gateway-request-id", self._request_id.encode())]
        with self._untimed:
            await self._send({"type": "http.response.start", "status": status, "headers": headers})

    async def write(self, data: bytes, *, last: bool = False) -> None:
        if not self._ended and (last or not self._try_write(data)):
            self._ended = last
            with self._untimed:
                await self._send({"type": "http.response.body", "body": data, "more_body": not last})

    async def refuse(self, error: GatewayError) -> None:
        error, headers = self.habits.final(error), [(b"content-type", b"application/json")]
        if error.status < 500 and not isinstance(error, RateLimited):
            headers.append((b"x-should-retry", b"false"))
        if isinstance(error, SpoolFull | Overloaded | RateLimited):
            headers.append((b"retry-after", b"%d" % error.retry_after))
        await self.respond(error.status, headers, jsontext.dumps(self.dialect.error_body(error)))


def _patience(headers: Headers) -> float | None:
    limits = [_NODE_TIMEOUT] if value_of(headers, b"x-stainless-runtime") == "node" else []
    for name in _READ_TIMEOUTS:
        with suppress(ValueError):
            if 0.1 <= (seconds := float(value_of(headers, name))) < float("inf"):
                limits.append(seconds)
    return min(limits, default=None)
