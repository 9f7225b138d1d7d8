"""The two WebSockets of one connection: the application's, and the gateway's own to upstream."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from websockets import (
    ClientConnection,
    CloseCode,
    ConnectionClosed,
    InvalidStatus,
    Response,
    Subprotocol,
    WebSocketException,
)
from websockets.asyncio.client import connect

from gateway.exchange.faults import Verbatim
from gateway.exchange.ports import Headers, Socket
from gateway.model.errors import UpstreamFault
from gateway.proxy.application import AsgiApplication
from gateway.proxy.application_socket import ApplicationSocket
from gateway.proxy.codings import MAX_BODY
from gateway.proxy.cutoffs import Cutoff
from gateway.proxy.egress import Egress, unreached
from gateway.proxy.headers import ABOUT_THE_BYTES, SUBPROTOCOLS, end_to_end, value_of

_NO_CODE = (CloseCode.NO_STATUS_RCVD, CloseCode.ABNORMAL_CLOSURE)
"""Close codes that say that there was none, and that cannot be sent."""
_READ_AHEAD = 2
"""Frames from upstream that wait, uncounted, for the gateway to take them."""

_quiet = logging.Logger("upstream", logging.CRITICAL)


class _Connect(connect):
    def process_redirect(self, exc: Exception) -> Exception:
        """The gateway contacts nothing but its upstream."""
        return exc


class _Upstream:
    def __init__(self, connection: ClientConnection) -> None:
        self._connection = connection

    async def send(self, frame: bytes) -> None:
        with suppress(ConnectionClosed):
            await self._connection.send(frame, text=True)

    async def receive(self) -> bytes | None:
        with suppress(ConnectionClosed):
            return await self._connection.recv(decode=False)
        return None


async def serve_socket(
    application: AsgiApplication,
    url: str,
    headers: Headers,
    egress: Egress,
    govern: Callable[[Socket, Socket], Awaitable[None]] | None,
    stopping: asyncio.Future[None],
    cutoff: Cutoff,
) -> None:
    """Without `govern`, frames pass unread."""
    socket = ApplicationSocket(application)
    async with await _connect(url, headers, egress) as connection:
        assert connection.response
        chosen = [(SUBPROTOCOLS, connection.subprotocol.encode())] if connection.subprotocol else []
        await socket.accept([*_passed(_headers_of(connection.response)), *chosen])
        try:
            await (govern(socket, _Upstream(connection)) if govern else _tunnel(socket, connection, stopping))
        finally:
            code, reason = connection.close_code, connection.close_reason
            if cutoff.error:
                code, reason = CloseCode.POLICY_VIOLATION, cutoff.error.code
            elif code is None or code in _NO_CODE:
                code = CloseCode.SERVICE_RESTART if stopping.done() else CloseCode.INTERNAL_ERROR
            await socket.close(code, reason or "")


def _headers_of(response: Response) -> Headers:
    return [(name.encode(), value.encode("latin-1", "replace")) for name, value in response.headers.raw_items()]


def _passed(headers: Headers) -> list[tuple[bytes, bytes]]:
    return [header for header in end_to_end(headers, ABOUT_THE_BYTES) if not header[0].startswith(b"sec-websocket-")]


async def _connect(url: str, headers: Headers, egress: Egress) -> ClientConnection:
    subprotocols = [Subprotocol(name) for name in value_of(headers, SUBPROTOCOLS).replace(",", " ").split()]
    url = "ws" + url[len("http") :]
    tls: dict[str, Any] = {"ssl": egress.tls} if url.lower().startswith("wss:") else {}
    if egress.proxy and egress.proxy.lower().startswith("https:"):
        tls["proxy_ssl"] = egress.tls
    try:
        return await _Connect(
            url,
            additional_headers=[(name.decode(), value.decode("latin-1")) for name, value in _passed(headers)],
            user_agent_header=None,
            subprotocols=subprotocols or None,
            compression=None,
            max_size=MAX_BODY,
            max_queue=_READ_AHEAD,
            logger=_quiet,
            proxy=egress.proxy,
            **tls,
        )
    except InvalidStatus as error:
        response = error.response
        if response.status_code >= 400:
            own = end_to_end(_headers_of(response), {b"content-length"})
            raise Verbatim(response.status_code, own, bytes(response.body)) from None
        raise UpstreamFault("UPSTREAM_INVALID", "Upstream did not accept the WebSocket.") from None
    except (WebSocketException, OSError, ValueError) as error:
        raise unreached(error) from None


async def _tunnel(socket: ApplicationSocket, connection: ClientConnection, stopping: asyncio.Future[None]) -> None:
    async def outward() -> None:
        while (message := await socket.receive()) is not None:
            await connection.send(message, text=socket.was_text)

    async def inward() -> None:
        async for message in connection:
            await (socket.send(message.encode()) if isinstance(message, str) else socket.send_binary(message))

    directions = [asyncio.create_task(outward()), asyncio.create_task(inward())]
    try:
        await asyncio.wait([*directions, stopping], return_when=asyncio.FIRST_COMPLETED)
    finally:
        for direction in directions:
            direction.cancel()
        await asyncio.gather(*directions, return_exceptions=True)
