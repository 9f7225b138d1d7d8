"""Accepts connections over TLS. The event loop's own server would hide each one until its handshake was over."""

import asyncio
import socket
import ssl
from contextlib import suppress
from functools import partial

from gateway.proxy.connections import Connection, Host

_AFTER_A_FAILURE = 0.1
"""Seconds, in which a descriptor may come free."""


async def accept_over_tls(host: Host, listening: socket.socket, context: ssl.SSLContext) -> None:
    listening.setblocking(False)
    while True:
        try:
            accepted, (address, *_) = await asyncio.get_running_loop().sock_accept(listening)
        except OSError:
            await asyncio.sleep(_AFTER_A_FAILURE)
        else:
            Handshake(host, accepted, address, context)


class Handshake:
    """It waits in the lobby as an idle connection does."""

    def __init__(self, host: Host, accepted: socket.socket, address: str, context: ssl.SSLContext) -> None:
        self.address = address
        self._host, self._socket = host, accepted
        self._task = asyncio.create_task(self._shake(context))
        host.handshakes.add(self)
        host.welcome(self)

    def abort(self) -> None:
        """The handshake then fails by itself, which closes the socket."""
        self._host.handshakes.discard(self)
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    async def _shake(self, context: ssl.SSLContext) -> None:
        loop, host = asyncio.get_running_loop(), self._host
        try:
            await loop.connect_accepted_socket(
                partial(Connection, host), self._socket, ssl=context, ssl_handshake_timeout=host.timeout
            )
        except OSError:
            pass  # The event loop closes the socket.
        finally:
            host.handshakes.discard(self)
            host.lobby.leave(self)
            del self._task
