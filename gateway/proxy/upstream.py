"""The HTTP client for one vendor, which talks to nothing but its configured upstream."""

import asyncio
import math
import re
import time
from base64 import b64encode
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Protocol, Self
from urllib.parse import parse_qsl, unquote_to_bytes, urlencode

import aiohttp
from yarl import URL

from gateway.exchange import capacity
from gateway.exchange.faults import NeverSent, timed_out
from gateway.exchange.forwarding import settling
from gateway.exchange.ports import Headers, Query
from gateway.guard.conversation.mcp_approvals import Claims
from gateway.model.errors import UpstreamFault
from gateway.proxy.codings import MAX_BODY
from gateway.proxy.egress import Egress, unreached
from gateway.proxy.headers import ABOUT_THE_BYTES, declared_length, end_to_end, value_of
from gateway.telemetry import stopwatch

_CONNECT_TIMEOUT = 10.0
_KEEP_ALIVE = 4
_BETWEEN_LOOKS = 1.0
_READ_AHEAD = 32 * 2**10
"""A reply is read and inflated about this much at a time."""
_DECODED = ("", "identity", "gzip", "deflate")
_NOT_SENT = ABOUT_THE_BYTES | {b"accept-encoding"}
_NOT_SENT_ELSEWHERE = _NOT_SENT | {b"content-type", b"idempotency-key"}
_ACCEPTED = (b"accept-encoding", b"gzip, deflate")
_CONTROL = re.compile(rb"[\x00-\x08\x0a-\x1f\x7f]")
_UNCONNECTED = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError, aiohttp.ClientHttpProxyError)

Body = bytes | AsyncIterator[bytes]


@dataclass(slots=True)
class RawAnswer:
    """Upstream's reply, with all its headers."""

    status: int
    headers: Headers
    read_some: Callable[[], Awaitable[bytes]]
    """This returns nothing at the end."""
    close: Callable[[], object] = lambda: None
    waits_since: float = math.inf

    async def chunks(self) -> AsyncIterator[bytes]:
        untimed = stopwatch.untimed()
        while True:
            self.waits_since = time.monotonic()
            untimed.pause()
            try:
                chunk = await self.read_some()
            except aiohttp.ClientError as error:
                raise _fault(error) from None
            finally:
                self.waits_since = math.inf
                untimed.resume()
            if not chunk:
                return
            yield chunk
            size, chunk = len(chunk), b""  # It would stay in memory for as long as the stream is silent.
            if size >= _READ_AHEAD:
                await asyncio.sleep(0)  # More may be at hand for a long time, as when a small reply inflates.


class _Patience:
    """It fails a read that has waited too long. aiohttp's own `sock_read` sets a new timer for each event.

    It also fails one that waits in vain: at a broken chunk, aiohttp closes the connection and tells no reader.
    """

    def __init__(self, response: aiohttp.ClientResponse, answer: RawAnswer, seconds: float) -> None:
        self._response, self._answer, self._seconds = response, answer, seconds
        self._look()

    def close(self) -> None:
        self._timer.cancel()
        self._response.release()
        del self._answer  # It refers to this.

    def _look(self) -> None:
        waited = max(0.0, time.monotonic() - self._answer.waits_since)
        content, connection = self._response.content, self._response.connection
        if waited >= self._seconds:
            content.set_exception(aiohttp.SocketTimeoutError())
        elif waited >= _BETWEEN_LOOKS and connection and connection.closed and not content.is_eof():
            content.set_exception(aiohttp.ClientPayloadError())
        else:
            delay = min(self._seconds - waited, _BETWEEN_LOOKS)
            self._timer = asyncio.get_running_loop().call_later(delay, self._look)


class Transport(Protocol):
    """It carries one request. `doctor` records what passes, and `policy test` puts the simulator here."""

    async def __call__(self, method: str, url: str, headers: Headers, body: Body, *, inflate: bool) -> RawAnswer: ...


class UpstreamClient:
    def __init__(self, url: Callable[[str], str], timeout: float, egress: Egress) -> None:
        """`url` gives the whole URL for a path and its query."""
        self.timeout = timeout
        self.egress = egress
        self.url = url
        self.transport: Transport = self._request
        self._proxy = URL(egress.proxy).with_user(None) if egress.proxy else None
        self._login = _login_to(URL(egress.proxy)) if egress.proxy else {}
        connect = min(_CONNECT_TIMEOUT, timeout / 2)  # It must end first, because only then was nothing sent.
        self._to_connect = aiohttp.ClientTimeout(connect=connect)

    @cached_property
    def _session(self) -> aiohttp.ClientSession:
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=_KEEP_ALIVE),
            cookie_jar=aiohttp.DummyCookieJar(),
            skip_auto_headers=("User-Agent", "Accept", "Accept-Encoding", "Content-Type"),
            read_bufsize=_READ_AHEAD,
        )

    async def open(self, method: str, target: str, headers: Headers, body: Body, *, inflate: bool) -> RawAnswer:
        """The caller closes the answer."""
        try:
            with stopwatch.untimed():
                return await self.transport(method, self.url(target), headers, body, inflate=inflate)
        except aiohttp.ClientError as error:
            raise _fault(error) from None
        except TimeoutError:
            raise timed_out() from None

    async def close(self) -> None:
        await self._session.close()

    async def _request(self, method: str, url: str, headers: Headers, body: Body, *, inflate: bool) -> RawAnswer:
        where, sent = URL(url, encoded=True), [(name.decode(), _text_of(value)) for name, value in headers]
        if self._login and where.scheme == "http":
            sent += self._login.items()  # Without a tunnel, the proxy reads the request itself.
        async with asyncio.timeout(self.timeout) as limit:
            response = await self._session.request(
                method,
                where,
                headers=sent,
                data=(body or None) if isinstance(body, bytes) else _timed(body, limit, self.timeout),
                allow_redirects=False,
                auto_decompress=inflate,
                timeout=self._to_connect,
                ssl=self.egress.tls,
                proxy=self._proxy,
                proxy_headers=self._login,
            )
        if response.status == 101 or _CONTROL.search(b"".join([value for _, value in response.raw_headers])):
            response.close()
            raise _not_as_asked()
        answer = RawAnswer(response.status, response.raw_headers, response.content.readany, response.release)
        if not response.content.is_eof():
            answer.close = _Patience(response, answer, self.timeout).close
        return answer


async def _timed(upload: AsyncIterator[bytes], limit: asyncio.Timeout, seconds: float) -> AsyncIterator[bytes]:
    """Upstream has its time anew for each part and for its reply. The waits for the application do not count."""

    def allow(time_left: float | None) -> None:
        with suppress(RuntimeError):  # Upstream may reply before the upload ends.
            limit.reschedule(time_left and asyncio.get_running_loop().time() + time_left)

    allow(None)
    async for part in upload:
        allow(seconds)
        yield part
        allow(None)
    allow(seconds)


def _login_to(proxy: URL) -> dict[str, str]:
    """aiohttp would send a password as Latin-1, and the gateway's other clients send its bytes."""
    if not (proxy.raw_user or proxy.raw_password):
        return {}
    login = unquote_to_bytes(f"{proxy.raw_user or ''}:{proxy.raw_password or ''}")
    return {"Proxy-Authorization": f"Basic {b64encode(login).decode()}"}


def _text_of(value: bytes) -> str:
    """aiohttp sends a header's text as UTF-8."""
    try:
        return value.decode()
    except UnicodeError:
        return value.decode("latin-1")


def _fault(error: aiohttp.ClientError) -> UpstreamFault:
    fault = timed_out() if isinstance(error, aiohttp.ServerTimeoutError) else unreached(error)
    if isinstance(error, _UNCONNECTED):
        return NeverSent(fault.code, fault.message, fault.status)
    return _not_as_asked() if isinstance(error, aiohttp.ClientResponseError) else fault


def _not_as_asked() -> UpstreamFault:
    return UpstreamFault("UPSTREAM_INVALID", "Upstream's reply is not HTTP, or is in a coding that was not asked for.")


@dataclass
class GovernedRoute:
    """Upstream, as one exchange sees it."""

    client: UpstreamClient
    method: str
    prefix: str
    path: str
    query_string: str
    headers: Headers
    claims: Claims = field(default_factory=Claims)
    overrides: Mapping[bytes, bytes | None] = field(default_factory=dict)

    def with_headers(self, headers: Mapping[bytes, bytes | None]) -> Self:
        return replace(self, overrides={**self.overrides, **headers})

    @property
    def query(self) -> Query:
        return parse_qsl(self.query_string, keep_blank_values=True)

    def send(self, body: bytes) -> AbstractAsyncContextManager["DecodedAnswer"]:
        return settling(self._open("POST", self.path, self.query_string, body), self.claims)

    def call(
        self, method: str, path: str, query: Query, body: bytes = b""
    ) -> AbstractAsyncContextManager["DecodedAnswer"]:
        sending = self._open(method, path, self.query_string if query == self.query else urlencode(query), body)
        return settling(sending, self.claims) if body else sending

    @asynccontextmanager
    async def _open(self, method: str, path: str, query: str, body: bytes) -> AsyncIterator["DecodedAnswer"]:
        own = (method, path) == (self.method, self.path)
        headers = [*end_to_end(self.headers, _NOT_SENT if own else _NOT_SENT_ELSEWHERE), _ACCEPTED]
        if body and not own:
            headers.append((b"content-type", b"application/json"))
        if self.overrides:
            headers = [header for header in headers if header[0] not in self.overrides]
            headers += ((name, value) for name, value in self.overrides.items() if value is not None)
        answer = await self.client.open(method, target_of(self.prefix + path, query), headers, body, inflate=True)
        try:
            yield DecodedAnswer(answer)
        finally:
            answer.close()


def target_of(path: str, query: str) -> str:
    return f"{path}?{query}" if query else path


class DecodedAnswer:
    def __init__(self, answer: RawAnswer) -> None:
        headers = end_to_end(answer.headers)
        if value_of(headers, b"content-encoding").strip().lower() not in _DECODED:
            raise _not_as_asked()
        self.status = answer.status
        self.headers: Headers = [header for header in headers if header[0] not in ABOUT_THE_BYTES]
        self.chunks = answer.chunks
        self._declared = declared_length(headers) or 0

    async def read(self) -> bytes:
        claim, parts, size, weight = capacity.current.get(), [], 0, capacity.Scales()
        _check_size(self._declared)
        async for chunk in self.chunks():
            parts.append(chunk)
            size += len(chunk)
            _check_size(size)
            claim.reach(weight.add(chunk))
        return b"".join(parts)


def _check_size(size: int) -> None:
    if size > MAX_BODY:
        raise UpstreamFault("UPSTREAM_INVALID", f"Upstream's reply is over {MAX_BODY // 2**20} MiB.")
