"""The application's WebSocket. The library reads and writes its frames, and this counts and bounds them."""

import asyncio
import logging
from collections import deque
from contextlib import suppress

import websockets
from websockets import CloseCode, Frame, Opcode, ServerProtocol, State

from gateway.exchange import capacity
from gateway.exchange.faults import bad_handshake
from gateway.exchange.ports import Headers
from gateway.model.errors import GatewayError
from gateway.proxy.application import AsgiApplication, Departed
from gateway.proxy.codings import MAX_BODY

_SILENCE = 20.0
"""Seconds before a silent application is sent a ping, and again before it is taken for gone."""
_AT_ONCE = 16 * 2**10
"""Bytes, which can be thousands of frames."""
_PER_FRAGMENT = 64

_quiet = logging.Logger("application", logging.CRITICAL)


class ApplicationSocket:
    """A message is counted while it arrives. Once it is whole, whoever keeps it counts it."""

    def __init__(self, application: AsgiApplication) -> None:
        offer = [(name.decode(), value.decode("latin-1")) for name, value in application.headers]
        answer = ServerProtocol(logger=_quiet).accept(websockets.Request("/", websockets.Headers(offer)))
        if answer.status_code != 101:
            raise bad_handshake()
        self.was_text = True
        """Of the message that was received last."""
        self._agreement = [(name.encode(), value.encode()) for name, value in answer.headers.items() if name != "date"]
        self._application = application
        self._protocol = ServerProtocol(state=State.OPEN, max_size=MAX_BODY, logger=_quiet)
        self._arriving = capacity.Claim(capacity.current.get().capacity)
        self._unparsed = memoryview(b"")
        self._frames: deque[Frame] = deque()

    async def accept(self, headers: Headers) -> None:
        await self._application.start(101, [*self._agreement, *headers])

    async def send(self, frame: bytes) -> None:
        if self._protocol.state is State.OPEN:
            self._protocol.send_text(frame if frame.isascii() else frame.decode(errors="replace").encode())
            await self._flush()

    async def send_binary(self, frame: bytes) -> None:
        if self._protocol.state is State.OPEN:
            self._protocol.send_binary(frame)
            await self._flush()

    async def receive(self) -> bytes | None:
        try:
            if (message := await self._message()) is not None and self.was_text and not message.isascii():
                message.decode()
            return message
        except Departed:
            return None
        except TimeoutError:
            self._protocol.fail(CloseCode.INTERNAL_ERROR, "keepalive ping timeout")
        except UnicodeError:
            self._protocol.fail(CloseCode.INVALID_DATA, "The text is not UTF-8.")
        except GatewayError as error:
            code = CloseCode.MESSAGE_TOO_BIG if error.status == 413 else CloseCode.TRY_AGAIN_LATER
            self._protocol.fail(code, error.code)
        await self._flush()
        return None

    async def close(self, code: int, reason: str) -> None:
        self._arriving.release()
        if self._protocol.state is State.OPEN:
            self._protocol.send_close(code, reason)
        await self._application.write(b"".join(self._protocol.data_to_send()), last=True)

    async def _message(self) -> bytes | None:
        fragments = []
        while True:
            while not self._frames:
                if self._protocol.state is not State.OPEN:
                    return None
                await self._parse_more()
            frame = self._frames.popleft()
            self._arriving.count(-2 * _size_of(frame))
            if frame.opcode in (Opcode.TEXT, Opcode.BINARY):
                self.was_text = frame.opcode is Opcode.TEXT
            elif frame.opcode is not Opcode.CONT:
                continue
            fragments.append(frame.data)
            self._arriving.count(2 * len(frame.data) + _PER_FRAGMENT)
            if frame.fin:
                message = b"".join(fragments)
                self._arriving.count(-2 * len(message) - _PER_FRAGMENT * len(fragments))
                return message

    async def _parse_more(self) -> None:
        if self._unparsed:
            await asyncio.sleep(0)
        else:
            self._unparsed = memoryview(await self._read_some())
            self._arriving.admit(2 * len(self._unparsed))
        part, self._unparsed = bytes(self._unparsed[:_AT_ONCE]), self._unparsed[_AT_ONCE:] or memoryview(b"")
        self._protocol.receive_data(part)
        self._frames.extend(frame for frame in self._protocol.events_received() if isinstance(frame, Frame))
        await self._flush()

    async def _read_some(self) -> bytes:
        with suppress(TimeoutError):
            async with asyncio.timeout(_SILENCE):
                return await self._application.read_some()
        if self._protocol.state is State.OPEN:
            self._protocol.send_ping(b"")
            await self._flush()
        async with asyncio.timeout(_SILENCE):
            return await self._application.read_some()

    async def _flush(self) -> None:
        if parts := self._protocol.data_to_send():
            await self._application.write(b"".join(parts), last=not parts[-1])  # Nothing stands for the end.


def _size_of(frame: Frame) -> int:
    """As a client sends it: two bytes, a longer length if it needs one, a mask and the data."""
    size = len(frame.data)
    return 2 + (0 if size < 126 else 2 if size < 2**16 else 8) + 4 + size
