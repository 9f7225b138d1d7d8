"""One lane of a WebSocket. It runs the ordinary exchange loop, one request at a time, as both of its parties."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import partial
from typing import NamedTuple

from gateway.exchange.capacity import Claim
from gateway.exchange.faults import NeverSent, timed_out
from gateway.exchange.forwarding import settling
from gateway.exchange.ports import Headers, Socket
from gateway.facts import jsontext
from gateway.facts.offloading import run_by_size
from gateway.guard.conversation.mcp_approvals import Claims
from gateway.model.errors import UpstreamFault
from gateway.wire import openai, sse
from gateway.wire.coding_agents import Habits
from gateway.wire.reading import Object, read_object
from gateway.wire.responses.events import OPENING, TERMINAL
from gateway.wire.responses.frames import PENDING, lane_field, status_of

_AFTER_AN_ERROR = 1.0
"""Seconds to wait for `response.failed`, which upstream may or may not send."""
_CLOSED = "Upstream closed the socket."
_BYTES_A_TURN = 32 * 2**10
"""A release of many calls is sent in parts of this size, between which other requests get a turn."""
_ONE_LINE = bytes.maketrans(b"\r\n", b"  ")


class Frame(NamedTuple):
    data: bytes
    body: Object
    weight: int


class Inbox:
    """What has come for one lane, from both sides. Each frame counts against the socket's claim while it is here."""

    def __init__(self, silence: float, claim: Claim) -> None:
        self._claim = claim
        self.requests: deque[Frame] = deque()
        self.events: deque[Frame] = deque()
        self.closed = False
        self._silence = silence
        self._arrival = asyncio.Event()

    def add_request(self, frame: Frame) -> None:
        self._claim.admit(frame.weight)
        self.requests.append(frame)
        self.wake()

    def add_event(self, frame: Frame) -> None:
        self._claim.take(frame.weight)
        self.events.append(frame)
        self.wake()

    def pop_request(self) -> Frame:
        self._claim.count(-self.requests[0].weight)
        return self.requests.popleft()

    def pop_event(self) -> Frame:
        self._claim.count(-self.events[0].weight)
        return self.events.popleft()

    def wake(self) -> None:
        self._arrival.set()

    async def wait(self, seconds: float | None = None) -> None:
        self._arrival.clear()
        async with asyncio.timeout(seconds):
            await self._arrival.wait()

    async def next_event(self, seconds: float | None = None) -> Frame:
        """It stays in the inbox."""
        while not self.events:
            if self.closed:
                raise UpstreamFault("UPSTREAM_ERROR", _CLOSED)
            try:
                await self.wait(seconds or self._silence)
            except TimeoutError:
                raise timed_out() from None
        return self.events[0]


class LaneUpstream:
    """An `Upstream` and its `Answer`. A response's frames read as the events of a stream."""

    headers: Headers = ()

    def __init__(
        self, socket: Socket, inbox: Inbox, aside: Callable[[Frame], Awaitable[None]], claims: Claims, *, begun: bool
    ) -> None:
        """`aside` takes the frames that are about an earlier response.

        `begun` says that upstream started the first response itself, after steering.
        """
        self.midway = begun
        """Whether upstream has more to say of a response, which would be taken for the next one's."""
        self._aside = aside
        self._claims = claims
        self.status = 200
        self.ids: list[str] = []
        self._socket = socket
        self._inbox = inbox
        self._begun = begun

    def send(self, body: bytes) -> AbstractAsyncContextManager["LaneUpstream"]:
        return settling(self._send(body), self._claims)

    @asynccontextmanager
    async def _send(self, body: bytes) -> AsyncIterator["LaneUpstream"]:
        if not self._begun:
            if self._inbox.closed:
                raise NeverSent("UPSTREAM_ERROR", _CLOSED)
            await self._socket.send(body)
        self._begun, self.midway = False, True
        while (first := await self._inbox.next_event()).body["type"] == PENDING:
            self._inbox.pop_event()
            if not self.ids:  # Else it asks for what the gateway has just answered itself.
                await self._aside(first)
        self.status = status_of(first.body)
        yield self

    async def read(self) -> bytes:
        self.midway = False
        return self._inbox.pop_event().data

    async def chunks(self) -> AsyncIterator[bytes]:
        kind = None
        while self.midway:
            try:
                await self._inbox.next_event(_AFTER_AN_ERROR if kind == "error" else None)
            except UpstreamFault:
                if kind != "error":
                    raise
                self.midway = False
                return
            frame = self._inbox.pop_event()
            kind, response = frame.body["type"], frame.body.get("response")
            self.midway = kind not in TERMINAL
            if kind in OPENING and isinstance(response, dict) and self.ids[-1:] != [response.get("id")]:
                self.ids.append(str(response.get("id")))
            if kind == PENDING:
                await self._aside(frame)
            else:
                yield sse.frame(None, frame.data.translate(_ONE_LINE))


class LaneApplication:
    """An `Application`. Each event of its stream leaves as a frame."""

    dialect = openai.DIALECT
    patience: float | None = None

    def __init__(self, socket: Socket, lane: str | None, gone: asyncio.Future[None], habits: Habits) -> None:
        self.habits = habits
        self.started = False
        self.gone = gone
        self._socket = socket
        self._lane = lane

    async def respond(self, status: int, headers: Headers, body: bytes) -> None:
        self.started = True
        await self._socket.send(body)

    async def start(self, status: int, headers: Headers) -> None:
        self.started = True

    async def write(self, data: bytes, *, last: bool = False) -> None:
        splitter = sse.Splitter()
        for start in range(0, len(data), _BYTES_A_TURN):
            if start:
                await asyncio.sleep(0)
            for raw in splitter.feed(data[start : start + _BYTES_A_TURN]):
                if event := sse.read(raw).data:
                    await self._socket.send(await run_by_size(len(event), partial(self._named, event), _BYTES_A_TURN))

    def _named(self, event: bytes) -> bytes:
        if self._lane is None or "stream_id" in (body := read_object(event)):
            return event
        return jsontext.dumps(body | lane_field(self._lane))
