"""One client's connection: httptools reads its requests, and this bounds what they may cost in time and memory."""

import asyncio
from contextvars import Context
from dataclasses import dataclass, field
from typing import cast
from urllib.parse import unquote

import httptools
import structlog
from starlette.types import ASGIApp

from gateway.facts import jsontext
from gateway.model.errors import BadRequest, GatewayError
from gateway.proxy.headers import tokens_of
from gateway.proxy.lobby import Guest, Lobby
from gateway.proxy.requests import HttpRequest, head_of
from gateway.proxy.routes import TABLES

_MAX_HEAD = 64 * 2**10
_MAX_LENGTH_DIGITS = 20
_MAX_HEADERS = 200
_MAX_PIPELINED = 16
_SLOWEST_BODY = 1024
"""Bytes a second."""
_READER_PATIENCE = 10
"""Times the time-out. An application may do slow work between two events of a stream."""
_KEEP_ALIVE = 75.0
"""Longer than any SDK keeps an idle connection, so that the gateway never closes one that is about to be used."""
_LINGER = 2.0
"""Seconds for a client to close its side. To close on what it is still sending could cost it the end of its answer."""

log = structlog.get_logger()


@dataclass
class Host:
    """What the connections of one listener share."""

    app: ASGIApp
    timeout: float
    max_open: int
    keeps_alive: bool = True
    lobby: Lobby = field(default_factory=Lobby)
    connections: set["Connection"] = field(default_factory=set)
    handshakes: set[Guest] = field(default_factory=set)
    tasks: set[asyncio.Task[None]] = field(default_factory=set)

    def welcome(self, guest: Guest) -> None:
        self.lobby.enter(guest)
        if len(self.connections) + len(self.handshakes) > self.max_open:
            self.lobby.make_room()


class Connection(asyncio.Protocol):
    """It sets no timer. Its server calls `tick` on every connection instead."""

    def __init__(self, host: Host) -> None:
        self.loop = asyncio.get_running_loop()
        self.requests: list[HttpRequest] = []
        """The first is being answered, and the rest were sent ahead."""
        self.is_backed_up = False
        self._host = host
        self._parser: httptools.HttpRequestParser | None = self._new_parser()
        self._url = b""
        self._headers: list[tuple[bytes, bytes]] = []
        self._in_head = self._is_paused = False
        self._arriving: HttpRequest | None = None
        """The request whose body is being read."""
        self._framing = 0
        """Bytes since the last that belonged to a body."""
        self._time_left: float | None = host.timeout
        """While the client owes the rest of a request."""
        self._idle_left = _KEEP_ALIVE
        self._unread = (0, 0.0)
        """The bytes that the client had left unread when it last took any, and the seconds since."""
        self._writable = asyncio.Event()

    @property
    def is_idle(self) -> bool:
        return not (self._in_head or self.requests)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self.address: str = (transport.get_extra_info("peername") or [""])[0]
        self._scheme = "https" if transport.get_extra_info("sslcontext") else "http"
        self._host.connections.add(self)
        self._host.welcome(self)

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_serving()
        self._host.connections.discard(self)
        self._host.lobby.leave(self)
        self.resume_writing()

    def data_received(self, data: bytes) -> None:
        if self._parser:
            self._parse(self._parser, data)
        elif self._arriving:
            self._arriving.add(data)
        self.regulate()

    def regulate(self) -> None:
        """Nothing is read while what has come is waiting to be taken."""
        must_wait = len(self.requests) > 1 or bool(self._arriving and self._arriving.is_full)
        if must_wait != self._is_paused and not self.transport.is_closing():
            self._is_paused = must_wait
            (self.transport.pause_reading if must_wait else self.transport.resume_reading)()

    def write(self, data: bytes) -> None:
        if data and not self.transport.is_closing():
            self.transport.write(data)

    def pause_writing(self) -> None:
        self.is_backed_up = True
        self._writable.clear()

    def resume_writing(self) -> None:
        self.is_backed_up, self._unread = False, (0, 0.0)
        self._writable.set()

    async def drained(self, *, is_refusal: bool) -> None:
        if is_refusal:
            self._host.lobby.enter(self)  # It may be in no client's share.
        await self._writable.wait()

    def abort(self) -> None:
        self._stop_serving()
        self._host.connections.discard(self)
        self.transport.abort()

    def tick(self, seconds: float) -> None:
        """Time in which the gateway itself is not reading is not held against the client."""
        if self._time_left is not None and not self._is_paused:
            self._time_left -= seconds
            if self._time_left < 0:
                self._turn_away(BadRequest("REQUEST_TIMEOUT", "The request did not arrive in time.", 408))
        elif self.is_idle:
            self._idle_left -= seconds
            if self._idle_left < 0:
                self.transport.close()
        size, (before, waited) = self.transport.get_write_buffer_size(), self._unread
        self._unread = (size, waited + seconds if size and size == before else 0.0)
        if waited > _READER_PATIENCE * self._host.timeout:
            self.abort()

    # httptools calls these six.

    def on_message_begin(self) -> None:
        self._url, self._headers, self._in_head, self._time_left = b"", [], True, self._host.timeout

    def on_url(self, url: bytes) -> None:
        self._url += url

    def on_header(self, name: bytes, value: bytes) -> None:
        if self._in_head:  # Trailers are dropped.
            self._headers.append((name.lower(), value.rstrip(b" \t")))

    def on_headers_complete(self) -> None:
        assert self._parser
        self._framing = len(self._url) + sum([len(name) + len(value) for name, value in self._headers])
        self._check_head()
        if not self._parser.should_upgrade():
            self._begin(self._parser, self._parser.get_method().decode())

    def on_body(self, body: bytes) -> None:
        assert self._arriving
        self._framing = 0
        self._time_left = min(self._host.timeout, (self._time_left or 0) + len(body) / _SLOWEST_BODY)
        self._arriving.add(body)

    def on_message_complete(self) -> None:
        if self._arriving:
            self._arriving.end()
            self._arriving, self._framing, self._time_left = None, 0, None

    def on_answered(self) -> None:
        if not (self.requests and self.requests.pop(0).keep_alive):
            self._close()
            return
        self._idle_left = _KEEP_ALIVE
        if self.requests:
            self._serve(self.requests[0])
        else:
            self._host.lobby.enter(self)
        self.regulate()

    def _new_parser(self) -> httptools.HttpRequestParser:
        parser = httptools.HttpRequestParser(self)
        parser.set_dangerous_leniencies(lenient_data_after_close=True)  # What follows a last request is ignored.
        return parser

    def _parse(self, parser: httptools.HttpRequestParser, data: bytes) -> None:
        self._framing += len(data)
        if self._time_left is None and self.is_idle:
            self._time_left = self._host.timeout  # Blank lines begin no request.
        try:
            while offer := self._feed(parser, data):
                parser = self._parser = self._new_parser()
                data = offer
            if self._framing:
                self._check_head()
            if self._framing and not self.requests:
                self._host.lobby.count_head(self, self._framing)
        except GatewayError as error:
            self._turn_away(error)
        except httptools.HttpParserError as error:
            own = error.__context__
            self._turn_away(own if isinstance(own, GatewayError) else BadRequest("HTTP_INVALID", "This is not HTTP/1."))

    def _feed(self, parser: httptools.HttpRequestParser, data: bytes) -> bytes | None:
        """Returns what must be parsed again.

        Java's client sends `Upgrade: h2c` on every POST, and httptools stops at such a head. The gateway takes no
        upgrade but to a WebSocket, so any other request is read again as the plain one that it then is.
        """
        try:
            parser.feed_data(data)
            return None
        except httptools.HttpParserUpgrade as upgrade:
            rest, method, named = data[upgrade.args[0] :], parser.get_method(), dict(self._headers)
        if method == b"CONNECT":
            raise BadRequest("HTTP_INVALID", "The gateway opens no tunnels.")
        if method == b"GET" and b"websocket" in tokens_of(named[b"upgrade"]) and b"sec-websocket-key" in named:
            self._begin(parser, "WS").add(rest)
            self._parser = self._time_left = None
            return None
        lines = [b"%s %s HTTP/%s" % (method, self._url, parser.get_http_version().encode())]
        lines += (b"%s: %s" % header for header in self._headers if header[0] != b"upgrade")
        return b"\r\n".join([*lines, b"", rest])

    def _check_head(self) -> None:
        if self._framing > _MAX_HEAD or len(self._headers) > _MAX_HEADERS or len(self.requests) > _MAX_PIPELINED:
            message = f"A request may have at most {_MAX_HEADERS} headers, in {_MAX_HEAD // 2**10} KiB"
            raise BadRequest("HEADERS_TOO_LARGE", f"{message}, and {_MAX_PIPELINED} requests may wait behind it.", 431)

    def _begin(self, parser: httptools.HttpRequestParser, method: str) -> HttpRequest:
        url, version = httptools.parse_url(self._url), parser.get_http_version()
        if not url.path or not self._url.isascii():
            raise httptools.HttpParserInvalidURLError
        for name, value in self._headers:
            if (name == b"transfer-encoding" and value.lower() != b"chunked") or (
                name == b"content-length" and len(value) > _MAX_LENGTH_DIGITS
            ):
                raise BadRequest("HTTP_INVALID", "Send a plain `Content-Length`, or `Transfer-Encoding: chunked`.")
        scope = {
            "type": "http",
            "asgi": {"version": "3.0", "spec_version": "2.3"},
            "http_version": version,
            "method": method,
            "scheme": self._scheme,
            "path": unquote(url.path),
            "raw_path": url.path,
            "query_string": url.query or b"",
            "headers": self._headers,
            "client": (self.address, 0),
        }
        keep_alive = self._host.keeps_alive and version == "1.1" and method != "WS" and parser.should_keep_alive()
        request = self._arriving = HttpRequest(self, scope, keep_alive=keep_alive)
        self._in_head, self._framing, self._time_left = False, 0, self._host.timeout
        self.requests.append(request)
        if len(self.requests) == 1:
            self._serve(request)
        return request

    def _serve(self, request: HttpRequest) -> None:
        self._host.lobby.leave(self)
        # A context of its own, or it would inherit the claim and the clock of the request before it.
        self._host.tasks.add(self.loop.create_task(self._run(request), context=Context()))

    async def _run(self, request: HttpRequest) -> None:
        try:
            scope = {**request.scope, "gone": request.gone, "try_write": request.try_write}
            await self._host.app(scope, request.receive, request.send)
        except Exception:
            log.exception("a request failed")
        finally:
            self._host.tasks.discard(cast(asyncio.Task[None], asyncio.current_task()))
            if not (request.is_answered or request.gone.done()):
                self._end_with(GatewayError("GATEWAY_ERROR", "The gateway failed."), request)

    def _turn_away(self, error: GatewayError) -> None:
        """Requests that came whole before the bad one get their answers instead, and the last of them closes."""
        if whole := [request for request in self.requests if request is not self._arriving]:
            whole[-1].keep_alive, self.requests = False, whole
            self._stop_reading()
        else:
            self._end_with(error, self._arriving)

    def _end_with(self, error: GatewayError, request: HttpRequest | None) -> None:
        """Silently, if the request has begun to get another answer."""
        if not (request and request.status):
            # What has come of the head may tell whose client this is.
            dialect = next(one for one in TABLES if one.is_spoken(self._url.partition(b"?")[0], self._headers))
            body = jsontext.dumps(dialect.error_body(error))
            headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
            self.write(head_of(error.status, [*headers, (b"connection", b"close")]) + body)
        self._close()

    def _close(self) -> None:
        self._stop_serving()
        if self not in self._host.connections or self.transport.is_closing():
            return
        self._host.lobby.leave(self)
        self._host.lobby.enter(self)
        self._idle_left = _LINGER
        self.regulate()
        (self.transport.write_eof if self.transport.can_write_eof() else self.transport.close)()

    def _stop_serving(self) -> None:
        for request in self.requests:
            request.abandon()
        self.requests = []
        self._stop_reading()

    def _stop_reading(self) -> None:
        self._headers, self._url, self._in_head = [], b"", False
        self._parser = self._arriving = self._time_left = None
