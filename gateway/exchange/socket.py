"""WebSocket mode. Each frame is read, and goes to its lane or through the guard. None is tunnelled."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from hashlib import sha256

from msgspec.structs import replace

from gateway.exchange import capacity
from gateway.exchange.capacity import Claim, Overloaded, weight
from gateway.exchange.disconnect import book_unread
from gateway.exchange.faults import reading_request, unreadable_reply
from gateway.exchange.lanes import Frame, Inbox, LaneApplication, LaneUpstream
from gateway.exchange.loop import edited, exchange
from gateway.exchange.ownership import Owner
from gateway.exchange.ports import Socket
from gateway.exchange.threads import by_size, effort
from gateway.facts import jsontext
from gateway.facts.jsontext import Unreadable
from gateway.guard.audit_context import AuditContext
from gateway.guard.conversation.mcp_approvals import Claims
from gateway.guard.enforcer import Enforcer
from gateway.guard.guard import Guard
from gateway.model.errors import BadRequest, GatewayError
from gateway.model.items import Json
from gateway.wire import naming
from gateway.wire.coding_agents import habits_of
from gateway.wire.errors import not_governed
from gateway.wire.reading import Object, read_object, required
from gateway.wire.responses import frames
from gateway.wire.responses.events import OPENING
from gateway.wire.responses.request import ResponsesRequest

MAX_LANES = 64
MAX_QUEUED = 64
"""Requests that wait their turn, over all the lanes of one socket."""
_LARGE_FRAME = 64 * 2**10
_FOR_A_SUCCESSOR = 5.0
"""Seconds that a closing socket waits for upstream to begin the response that steering asked for."""


@dataclass
class Lane:
    name: str | None
    inbox: Inbox
    claim: Claim
    """For its latest request, which stays in memory until the next."""
    is_busy: bool = False
    request: Object = field(default_factory=dict)
    """The latest `response.create`, whose settings a successor inherits."""
    upstream: LaneUpstream | None = None
    enforcer: Enforcer | None = None
    steering: list[Object] = field(default_factory=list)
    steers: int = 0
    """Those that upstream has neither refused nor put off, and so will answer with a successor."""

    @property
    def ids(self) -> list[str]:
        """Of the latest reply: the application knows it by the first, and upstream by the last."""
        return self.upstream.ids if self.upstream else []


class Connection:
    def __init__(
        self,
        guard: Guard,
        new_request: Callable[[], Owner],
        application: Socket,
        upstream: Socket,
        silence: float,
        closing: asyncio.Future[None],
    ) -> None:
        self._guard = guard
        self._new_request = new_request
        self._closing = closing
        self._claim = capacity.current.get()
        self._application = application
        self._upstream = upstream
        self._silence = silence
        self._lanes: dict[str | None, Lane] = {}
        self._injections: dict[bytes, Claims] = {}
        """Those that hold an MCP approval, by a digest of their input."""
        self._work: list[asyncio.Task[None]] = []
        self._gone: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._over = asyncio.Event()

    async def run(self) -> None:
        """Until either side closes or the gateway stops. A response that is under way is still read to its end."""
        readers = [asyncio.create_task(self._from_application()), asyncio.create_task(self._from_upstream())]
        for ending in (*readers, self._guard.approvals.stopping):
            ending.add_done_callback(self._end)
        self._closing.add_done_callback(self._end_if_closing)
        try:
            await self._over.wait()
            for lane in self._lanes.values():
                lane.inbox.wake()
            await asyncio.gather(*self._work, *(reader for reader in readers if reader.done()))
        finally:
            self._guard.approvals.stopping.remove_done_callback(self._end)
            self._closing.remove_done_callback(self._end_if_closing)
            for task in (*readers, *self._work):
                task.cancel()
            await asyncio.gather(*readers, *self._work, return_exceptions=True)
            for lane in self._lanes.values():
                lane.claim.release()  # It may have been steered after its work ended.

    def _end(self, _: object) -> None:
        self._over.set()

    def _end_if_closing(self, _: object = None) -> None:
        """Between responses is where an application can move to another gateway and lose none."""
        if self._closing.done() and not any(lane.is_busy or lane.inbox.requests for lane in self._lanes.values()):
            self._over.set()

    def _new_audit(self) -> AuditContext:
        return self._new_request().audit

    async def _from_application(self) -> None:
        while (data := await self._application.receive()) is not None:
            lane, reading = None, Claim(self._claim.capacity)
            try:
                reading.admit(size := await by_size(len(data), weight, data))
                with reading_request():
                    frame = await by_size(len(data), frames.read_frame, data)
                    lane = frame.get("stream_id")
                    if frame["type"] == frames.CREATE:
                        reading.release()  # Its lane's inbox counts it.
                    await self._take(Frame(data, frame, size))
            except GatewayError as error:
                await self._refuse(self._new_audit(), error, lane, data)
            finally:
                reading.release()
                data, frame = b"", {}  # An idle socket keeps nothing that is not counted.
        self._gone.set_result(None)

    async def _take(self, arrived: Frame) -> None:
        frame, kind = arrived.body, arrived.body["type"]
        if kind == frames.CREATE:
            if sum(len(lane.inbox.requests) for lane in self._lanes.values()) >= MAX_QUEUED:
                raise BadRequest("TOO_MANY_REQUESTS", f"At most {MAX_QUEUED} requests may wait on one socket.", 429)
            return self._lane(frame.get("stream_id")).inbox.add_request(arrived)
        # A response that is under way on this socket has no record yet.
        await self._new_request().require(
            name for name in naming.in_body(frame) if not (name.kind.endswith("response") and self._lane_of(name.id))
        )
        if kind == frames.STEER:
            items, target = frames.steering_input(frame), required(frame, "previous_response_id", str)
            await self._admit_steering(target)
            if lane := self._lane_of(target):
                lane.claim.admit(arrived.weight)
                lane.steering += items
                lane.steers += 1
        elif kind == frames.INJECT:
            items = await self._injected(frame)
            if items != frame.get("input"):
                frame = frame | {"input": items}
        elif not kind.startswith(frames.BUFFERS):
            raise not_governed("this type of frame")
        names = {lane.ids[0]: lane.ids[-1] for lane in self._lanes.values() if lane.ids}
        return await self._upstream.send(_encoded(frames.renamed(frame, names), arrived))

    async def _admit_steering(self, target: str) -> None:
        """Upstream answers steering with a new response, unasked, so the budgets have their say now."""
        lane = self._lane_of(target)
        live = lane.enforcer if lane else None
        if model := live or next((other.enforcer for other in self._lanes.values() if other.enforcer), None):
            request = replace(model.state.request, history=(), conversation=None, previous_id=None if live else target)
            enforcer = self._guard.enforcer(self._new_audit(), request, live)
            enforcer.state.conversation.drives_run = False
            await enforcer.admit(runs_calls=False)

    async def _injected(self, frame: Object) -> Json:
        """Its input as upstream may have it, checked against the tools of the response that it is for."""
        target = required(frame, "response_id", str)
        lane = self._lane_of(target)
        body = {"tools": lane.request.get("tools") if lane else None, "input": frame.get("input")}
        data = jsontext.dumps(body)
        request = await by_size(len(data), ResponsesRequest, data, on_socket=True, generates=False, previous_id=target)
        audit = self._new_audit()
        admission = await self._guard.enforcer(audit, request.request, lane.enforcer if lane else None).admit()
        # Upstream hands back an injection that comes too late, so it must hold nothing that is hidden.
        await audit.claims.give_back({restored.approves for restored in admission.restored if restored.approves})
        data = await edited(request, replace(admission, restored=()))
        items = (await by_size(len(data), read_object, data))["input"]
        if audit.claims:
            self._injections[_digest(items)] = audit.claims
        return items

    async def _handed_back(self, frame: Object) -> None:
        """The application may send what was not injected in its next request."""
        if claims := self._injections.pop(_digest(frame.get("input")), None):
            await claims.give_back()

    def _lane_of(self, response_id: str) -> Lane | None:
        return next((lane for lane in self._lanes.values() if lane.ids[:1] == [response_id]), None)

    async def _from_upstream(self) -> None:
        try:
            while (data := await self._upstream.receive()) is not None:
                size = await by_size(len(data), weight, data)
                if len(data) > _LARGE_FRAME:
                    self._claim.reach(size)
                try:
                    frame = Frame(data, await by_size(len(data), frames.read_frame, data), size)
                except Unreadable as error:
                    if not self._guard.enforcing:
                        await self._application.send(data)
                        continue
                    return await self._application.send(frames.error_frame(unreadable_reply(error), None))
                if frame.body["type"] == frames.NOT_INJECTED:
                    await self._handed_back(frame.body)
                lane = self._lanes.get(frame.body.get("stream_id"))
                if lane and lane.steers and frame.body["type"] in (frames.NOT_STEERED, frames.PENDING):
                    lane.steers -= 1
                    lane.inbox.wake()
                if frame.body["type"].startswith(frames.ACKNOWLEDGEMENTS) or lane is None:
                    await self._pass_on(frame)
                else:
                    lane.inbox.add_event(frame)
        except Overloaded as error:
            await self._application.send(frames.error_frame(error, None))
        finally:
            for lane in self._lanes.values():
                lane.inbox.closed = True
                lane.inbox.wake()
        return None

    def _lane(self, name: str | None) -> Lane:
        if name not in self._lanes:
            if len(self._lanes) >= MAX_LANES:
                raise BadRequest("TOO_MANY_LANES", f"A socket may have at most {MAX_LANES} lanes. Reuse a `stream_id`.")
            lane = self._lanes[name] = Lane(name, Inbox(self._silence, self._claim), Claim(self._claim.capacity))
            self._work.append(work := asyncio.create_task(self._serve(lane)))
            work.add_done_callback(self._end)
            work.add_done_callback(lambda _: lane.claim.release())
        return self._lanes[name]

    async def _serve(self, lane: Lane) -> None:
        """Returning closes the socket, which is the only way to end a response that the gateway has given up on."""
        inbox, in_step = lane.inbox, True
        capacity.current.set(lane.claim)
        while in_step:
            if inbox.events and inbox.events[0].body["type"] in OPENING:
                steered = {"previous_response_id": next(iter(lane.ids), None), "input": lane.steering}
                data = jsontext.dumps(body := lane.request | steered)
                in_step = await self._exchange(lane, Frame(data, body, weight(data)), begun=True)
            elif inbox.events:
                with suppress(GatewayError, Unreadable):
                    await self._pass_on(inbox.pop_event())
            elif self._over.is_set() or self._gone.done():
                if not lane.steers or inbox.closed or self._guard.approvals.stopping.done():
                    return
                try:
                    await inbox.wait(_FOR_A_SUCCESSOR)  # It is paid for, whoever reads it.
                except TimeoutError:
                    return
            elif inbox.requests:
                in_step = await self._exchange(lane, inbox.pop_request(), begun=False)
            else:
                lane.is_busy = False
                self._end_if_closing()
                await inbox.wait()

    async def _exchange(self, lane: Lane, frame: Frame, *, begun: bool) -> bool:
        """Returns whether the lane can take another request."""
        lane.is_busy, data = True, frame.data
        lane.claim.release()
        lane.claim.count(frame.weight)
        owner = self._new_request()
        application = LaneApplication(self._application, lane.name, self._gone, habits_of(owner.audit.headers))
        lane.request, lane.steering, lane.steers = frame.body, [], 0
        try:
            with reading_request():
                request = await by_size(effort(data, frame.body), ResponsesRequest, data, frame.body, on_socket=True)
        except GatewayError as error:
            await self._refuse(owner.audit, error, lane.name, b"" if begun else data)
            if begun:
                await self._pass_on(lane.inbox.pop_event())
            return not (begun and self._guard.enforcing)
        lane.upstream = LaneUpstream(self._upstream, lane.inbox, self._pass_on, owner.audit.claims, begun=begun)
        within = lane.enforcer if begun else None
        try:
            await owner.identify(lane.request)
            lane.enforcer = self._guard.enforcer(owner.audit, request.request, within)
            if owner.is_confined:
                await owner.require(await by_size(len(data), list, naming.in_body(lane.request)))
            await exchange(request, lane.enforcer, self._guard.approvals, lane.upstream, application)
        except GatewayError as error:
            if begun and lane.enforcer and not lane.ids:
                await book_unread(lane.enforcer, data)
            if self._guard.enforcing:
                await self._application.send(frames.error_frame(application.habits.final(error), lane.name))
        return not lane.upstream.midway

    async def _pass_on(self, frame: Frame) -> None:
        """A frame that belongs to no response under way."""
        body = frames.renamed(frame.body, {id: lane.ids[0] for lane in self._lanes.values() for id in lane.ids})
        if body["type"] == frames.PENDING and self._guard.enforcing:
            hidden = await self._guard.archive.withheld(self._new_audit().principal or "", frames.awaited(body))
            if hidden:
                left = [stub for index, stub in enumerate(body["required_input"]) if index not in hidden]
                body = {**body, "required_input": left}
        elif self._guard.enforcing and not body["type"].startswith(("error", *frames.ACKNOWLEDGEMENTS)):
            return
        await self._application.send(_encoded(body, frame))

    async def _refuse(self, audit: AuditContext, error: GatewayError, lane: str | None, data: bytes) -> None:
        if isinstance(error, BadRequest) or error.code == "ROUTE_NOT_ALLOWED":
            await self._guard.record_refusal(audit, error)
        if self._guard.enforcing or isinstance(error, Overloaded):
            await self._application.send(frames.error_frame(habits_of(audit.headers).final(error), lane))
        elif data:
            await self._upstream.send(data)


def _digest(items: Json) -> bytes:
    return sha256(jsontext.canonical(items)).digest()


def _encoded(body: Object, frame: Frame) -> bytes:
    return frame.data if body is frame.body else jsontext.dumps(body)
