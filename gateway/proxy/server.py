"""One listening socket, and the steps by which it stops. `drain` puts those in order."""

import asyncio
import socket
from collections.abc import Callable
from functools import partial

from starlette.types import ASGIApp

from gateway.proxy.connections import Connection, Host
from gateway.proxy.handshakes import accept_over_tls
from gateway.proxy.tls import Certificate

BACKLOG = 2048
_SPARE_CONNECTIONS = 64


class Server:
    def __init__(self, app: ASGIApp, max_requests: int, client_timeout: float) -> None:
        # Room is left for idle connections, and for those that will be told in good order to come back.
        self._host = Host(app, client_timeout, 2 * max_requests + _SPARE_CONNECTIONS)

    async def start(self, listening: socket.socket, certificate: Certificate | None) -> None:
        self._stop_accepting: Callable[[], object]
        if certificate:
            accepting = asyncio.create_task(accept_over_tls(self._host, listening, certificate.context))
            accepting.add_done_callback(lambda _: listening.close())
            self._stop_accepting = accepting.cancel
        else:
            loop, protocol = asyncio.get_running_loop(), partial(Connection, self._host)
            self._stop_accepting = (await loop.create_server(protocol, sock=listening, backlog=BACKLOG)).close
        self._clock = asyncio.create_task(self._tick())

    @property
    def is_done(self) -> bool:
        """No request is under way, and no answer is left in a buffer."""
        unsent = (connection.transport.get_write_buffer_size() for connection in self._host.connections)
        is_closed = all(connection.transport.is_closing() for connection in self._host.connections)
        return not self._host.tasks and is_closed and not any(unsent)

    def retire(self) -> None:
        """Each answer from now on says `Connection: close`, so that clients move on with no request lost."""
        self._host.keeps_alive = False
        for connection in self._host.connections:
            for request in connection.requests[-1:]:
                request.keep_alive &= bool(request.status)

    def stop_accepting(self) -> None:
        self._stop_accepting()

    def close_idle(self) -> None:
        for connection in list(self._host.connections):
            if connection.is_idle:
                connection.transport.close()

    def cancel(self) -> None:
        for task in self._host.tasks:
            task.cancel()

    def close(self) -> None:
        self._clock.cancel()
        for guest in [*self._host.handshakes, *self._host.connections]:
            guest.abort()

    async def _tick(self) -> None:
        interval = min(3.0, self._host.timeout / 4)
        while True:
            await asyncio.sleep(interval)
            for connection in list(self._host.connections):
                connection.tick(interval)
