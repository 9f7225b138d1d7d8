"""The ways a reply travels: as one JSON body, or as a stream. They differ in bytes, never in verdicts."""

import asyncio
import math
import time
from abc import ABC, abstractmethod
from contextlib import suppress
from functools import partial
from types import TracebackType
from typing import Self

from gateway.exchange import capacity
from gateway.exchange.faults import is_failure, own_request_failed, unreadable_reply
from gateway.exchange.ports import Answer, Application, Headers
from gateway.facts.arguments import MOST_CALLS
from gateway.facts.jsontext import Unreadable
from gateway.facts.offloading import run_by_size
from gateway.model.errors import GatewayError, Refused, UpstreamFault
from gateway.model.items import Call, Observed, Program, Response
from gateway.model.rulings import Ruling
from gateway.wire import sse
from gateway.wire.dialect import Merger, ResponseBody, Splice
from gateway.wire.reading import Object, read_object

_TO_FINISH = 60.0
"""Seconds of the application's patience, at most a quarter of it, kept for the model to answer an expired hold."""
_LINGER = 1.0
"""Seconds to wait for upstream to close its stream after the last event, so that its connection can be used again."""
_LARGE = 64 * 2**10
"""More bytes than this are worked on by a thread."""
_EVENTS_A_TURN = 64
"""After so many that are not plain text, other requests get a turn."""


class Responder(ABC):
    def __init__(self, application: Application, *, enforcing: bool) -> None:
        self._enforcing = enforcing
        self._application = application
        self._status = 200
        self._headers: Headers = ()

    @property
    @abstractmethod
    def patient_until(self) -> float:
        """The time up to which the application will wait for a verdict."""

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> bool:
        return False

    async def receive(self, answer: Answer) -> ResponseBody | None:
        """None if the answer has gone to the application as it was: upstream's own errors do."""
        if is_failure(answer, enforcing=self._enforcing):
            await self._pass_error(answer, await answer.read())
            return None
        self._status, self._headers = answer.status, answer.headers
        try:
            response = await self._read(answer)
            if response and self._enforcing:
                _check_count(sum(isinstance(item, (Call, Observed, Program)) for item in response.response.output))
        except Unreadable as error:
            raise unreadable_reply(error) from None
        return response

    async def _pass_error(self, answer: Answer, body: bytes) -> None:
        await self._application.respond(answer.status, answer.headers, body)

    @abstractmethod
    async def _read(self, answer: Answer) -> ResponseBody | None: ...

    @abstractmethod
    async def so_far(self) -> Response | None:
        """What is known of the response that is being read, or was read last and not delivered."""

    @abstractmethod
    async def deliver(self, response: ResponseBody, ruling: Ruling) -> None: ...


class JsonResponder(Responder):
    def __init__(self, merger: Merger, application: Application, *, enforcing: bool) -> None:
        super().__init__(application, enforcing=enforcing)
        self._merger = merger
        seconds = application.patience or math.inf
        self._patient_until = time.time() + seconds - min(_TO_FINISH, seconds / 4)
        self._data = b""
        self._size = 0
        """Bytes of all the responses so far."""
        self._body: Object | None = None

    @property
    def patient_until(self) -> float:
        return self._patient_until

    async def _read(self, answer: Answer) -> ResponseBody | None:
        self._data = await answer.read()
        self._size += len(self._data)
        try:
            return await run_by_size(len(self._data), self._parse, _LARGE)
        except Unreadable:
            if self._enforcing:
                raise
        await self._application.respond(self._status, self._headers, self._data)
        return None

    def _parse(self) -> ResponseBody:
        self._body = read_object(self._data)
        return self._merger.read(self._body)

    async def so_far(self) -> Response | None:
        if self._body:
            with suppress(Unreadable):
                return await run_by_size(len(self._data), partial(self._merger.summary, self._body), _LARGE)
        return None

    async def deliver(self, response: ResponseBody, ruling: Ruling) -> None:
        self._body = None
        await run_by_size(len(self._data), partial(self._merger.add, response, ruling), _LARGE)
        if not ruling.go_on:
            data = await run_by_size(self._size, partial(self._merger.encoded, self._data), _LARGE)
            await self._application.respond(self._status, self._headers, data)


class StreamResponder(Responder):
    _EDITS = True

    def __init__(self, splice: Splice, application: Application, *, resumable: bool = False) -> None:
        """A `resumable` stream is one of a background response, which has not failed when its stream has."""
        super().__init__(application, enforcing=self._EDITS)
        self._stream = splice
        self._resumable = resumable
        self._heartbeat: asyncio.Task[None] | None = None
        self._summing_up: asyncio.Task[Response | None] | None = None
        """While a thread reads what has come so far, no event is added to it."""
        self._claim = capacity.current.get()
        self._gated = 0
        self._events = self._size = 0
        """Of the current response, leaving out plain text."""

    @property
    def patient_until(self) -> float:
        return self._stream.patient_until

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> bool:
        if self._heartbeat:
            self._heartbeat.cancel()
            self._heartbeat = None
        if isinstance(error, Refused if self._resumable else GatewayError) and self._application.started:
            own = self._application.dialect.error_body(self._application.habits.final(error))
            await self._fail(self._stream.upstream_error() or own["error"])
            return True
        return False

    async def so_far(self) -> Response | None:
        self._summing_up = asyncio.create_task(run_by_size(self._size, self._stream.so_far, _LARGE))
        try:
            return await self._summing_up
        finally:
            self._summing_up = None

    async def deliver(self, response: ResponseBody, ruling: Ruling) -> None:
        data = await run_by_size(self._size, partial(self._stream.release, response, ruling), _LARGE)
        await self._write(data, last=not ruling.go_on)
        self._claim.count(-self._gated)
        self._gated = self._size = 0

    async def _take_in(self, raw: bytes) -> bytes:
        """What may be sent now. An event that is not sent is kept, and so is the item in a large one that is."""
        if self._stream.is_plain_text(raw):
            return raw
        self._events, self._size = self._events + 1, self._size + len(raw)
        if self._events % _EVENTS_A_TURN == 0:
            await asyncio.sleep(0)
        frame = await run_by_size(len(raw), partial(sse.parse, raw), _LARGE)
        if self._summing_up:
            await asyncio.wait([self._summing_up])
        passed = self._stream.feed(frame)
        if self._enforcing:
            _check_count(self._stream.calls_begun)
        if not passed:
            self._claim.take(weight := capacity.weight(raw))
            self._gated += weight
        elif len(raw) > _LARGE:
            self._claim.take(len(raw))
        return passed

    async def _read(self, answer: Answer) -> ResponseBody | None:
        splitter = capacity.MeteredSplitter()
        try:
            async with asyncio.timeout(None) as linger:
                async for chunk in answer.chunks():
                    if splitter.is_between_frames and self._stream.is_plain_text(chunk):
                        await self._application.write(chunk)
                        continue
                    await self._feed(splitter.feed(chunk))
                    del chunk  # A silent stream keeps none of what it has passed on.
                    if self._stream.ended and linger.when() is None:
                        linger.reschedule(asyncio.get_running_loop().time() + _LINGER)
            await self._feed(splitter.feed(b""))
        except (TimeoutError, UpstreamFault):
            if not self._stream.ended:
                raise
        if not self._stream.ended and self._resumable and self._application.started:
            # So ends the stream of a response that was cancelled.
            error = self._stream.upstream_error()
            await (self._fail(error) if error else self._write(b"", last=True))
            return None
        if not self._stream.ended:
            raise Unreadable("its stream ended before the response did")
        response = await self._response()
        await self._start()
        return response

    async def _response(self) -> ResponseBody:
        return await run_by_size(self._size, self._stream.response, _LARGE)

    async def _feed(self, frames: list[bytes]) -> None:
        passed = []
        try:
            for raw in frames:
                passed.append(await self._take_in(raw))
        finally:
            if passed and self._resumable:
                await self._start()
            await self._write(b"".join(passed))

    async def _write(self, data: bytes, *, last: bool = False) -> None:
        """The status waits for the first event, so that a reply that is no stream at all can still be a 502."""
        if data or last:
            await self._start()
            await self._application.write(data, last=last)

    async def _start(self) -> None:
        if not self._application.started:
            await self._application.start(self._status, self._headers)
            self._heartbeat = asyncio.create_task(self._beat())

    async def _beat(self) -> None:
        habits = self._application.habits
        interval = min(habits.seconds_between_heartbeats, (self._application.patience or math.inf) / 3)
        while True:
            await asyncio.sleep(interval)
            if self._stream.is_waiting:
                await self._application.write(habits.heartbeat)

    async def _pass_error(self, answer: Answer, body: bytes) -> None:
        if not self._application.started:
            return await super()._pass_error(answer, body)
        with suppress(Unreadable):
            if not self._resumable and isinstance(error := read_object(body).get("error"), dict):
                return await self._fail(error)
        raise own_request_failed(answer.status)

    async def _fail(self, error: Object) -> None:
        await self._application.write(self._stream.fail(error), last=True)


class ObservedStreamResponder(StreamResponder):
    """Upstream's own bytes, at once. Only the end waits for the record, so that the next request will find it."""

    _EDITS = False
    _tail = b""

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> bool:
        if error is None and self._application.started:
            await self._application.write(self._tail, last=True)
        return False

    async def deliver(self, response: ResponseBody, ruling: Ruling) -> None:
        """Nothing changes, and leaving the context sends the end."""

    async def _read(self, answer: Answer) -> ResponseBody | None:
        await self._application.start(self._status, self._headers)
        splitter, readable = capacity.MeteredSplitter(), True
        async for chunk in answer.chunks():
            if readable:
                try:
                    for raw in splitter.feed(chunk):
                        await self._take_in(raw)
                except (Unreadable, capacity.Overloaded):
                    readable = False
            if readable and self._stream.ended:
                self._tail += chunk
            else:
                await self._application.write(self._tail + chunk)
                self._tail = b""
        with suppress(Unreadable):
            return await self._response() if readable and self._stream.ended else None
        return None


def _check_count(calls: int) -> None:
    if calls > MOST_CALLS:
        raise Unreadable(f"it has over {MOST_CALLS:,} calls and programs")


def stream_responder(
    splice: Splice, application: Application, *, enforcing: bool, resumable: bool = False
) -> Responder:
    return (StreamResponder if enforcing else ObservedStreamResponder)(splice, application, resumable=resumable)
