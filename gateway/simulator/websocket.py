"""WebSocket mode: one connection, with its lanes and the responses that were made on it."""

import asyncio
import json
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from starlette.websockets import WebSocket, WebSocketDisconnect

from gateway.simulator import compaction, endpoint, events, response, steering
from gateway.simulator.checks import check_filled, check_one_of, check_shape, refuse_field
from gateway.simulator.errors import Rejected
from gateway.simulator.item_events import Event
from gateway.simulator.items import Item, new_id
from gateway.simulator.job import Job
from gateway.simulator.kinds import kind_of_output
from gateway.simulator.pairing import Pairing
from gateway.simulator.request import conversation_id, parse_body
from gateway.simulator.service import Service
from gateway.simulator.shapes import as_items, read_item
from gateway.simulator.steering import Steer


@dataclass
class _SocketResponse:
    job: Job
    lane: str | None
    steers: list[Steer] = field(default_factory=list)
    continued: bool = False
    # Held while the response changes, so that a steer or an injection falls wholly before or after its end.
    changing: asyncio.Lock = field(default_factory=asyncio.Lock)


class Connection:
    def __init__(self, service: Service, socket: WebSocket) -> None:
        self._service = service
        self._socket = socket
        self._made: dict[str, _SocketResponse] = {}
        self._lanes: defaultdict[str | None, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def serve(self) -> None:
        self._service.note(endpoint.received(self._socket, None, 101, {}))
        await self._socket.accept()
        async with asyncio.TaskGroup() as group:
            tasks = []
            while (message := await self._socket.receive())["type"] != "websocket.disconnect":
                if frame := await self._take(message.get("text") or message.get("bytes") or b""):
                    tasks.append(group.create_task(self._create(frame)))
            for task in tasks:
                task.cancel()
        for made in self._made.values():
            self._service.cancel(made.job)

    async def _take(self, data: str | bytes) -> Item | None:
        """Deal with a frame, unless it is a `response.create`, which is handed back to wait for its lane."""
        frame = None
        try:
            frame = parse_body(data.encode() if isinstance(data, str) else data, "identity")
            check_shape(frame, "", required={"type": str}, optional={"stream_id": str, "previous_response_id": str})
            check_one_of(frame["type"], "type", "response.create", "response.steer", "response.inject")
            if frame["type"] == "response.create":
                return dict(frame)
            await (self._steer(frame) if frame["type"] == "response.steer" else self._inject(frame))
        except Rejected as error:
            await self._refuse(frame, error, None)
        return None

    async def _create(self, frame: Item) -> None:
        lane = frame.get("stream_id")
        async with self._lanes[lane]:
            try:
                check_shape(frame, "", optional={"input": (str, list)})
                if frame.get("background"):
                    refuse_field(frame, "", "background")
                made = await self._begin(frame, lane)
            except Rejected as error:
                await self._refuse(frame, error, lane)
                return
            self._note(frame, 200, made.job.reply)
            while await self._run(made):
                successor = {**made.job.body, "previous_response_id": made.job.reply["id"], "input": []}
                try:
                    made = await self._begin(successor, lane)
                except Rejected as error:
                    for steer in made.steers:
                        failure = steering.failure(steer.frame, "successor_creation_failed", str(error), steer.id)
                        await self._tell(made, [("steer.failed", failure)])
                    made.steers = []
                    return

    async def _begin(self, frame: Item, lane: str | None) -> _SocketResponse:
        body = {**frame, "stream": True}
        parent = self._made.get(frame.get("previous_response_id") or "")
        parent = parent if parent and parent.lane == lane else None
        if parent and parent.steers:
            queued = [message for steer in parent.steers for message in steer.messages]
            body["input"] = queued + as_items(frame.get("input"))
        self._service.settle()
        job = await self._service.begin(body, {key: made.job for key, made in self._made.items()})
        if parent:
            parent.steers, parent.continued = [], True
        self._made[job.reply["id"]] = _SocketResponse(job, lane)
        return self._made[job.reply["id"]]

    async def _run(self, made: _SocketResponse) -> bool:
        """Stream the response, and say whether steering calls for a successor."""
        job = made.job
        async with made.changing:
            await self._tell(made, [*events.opening(job.reply), *events.of_items(job.reply["output"])])
        await job.released.wait()
        async with made.changing:
            waiting = self._waiting(job) if made.steers else []
            if made.steers and not waiting and self._service.script.steer_interrupts:
                job.reply |= {"status": "incomplete", "completed_at": None, "incomplete_details": {"reason": "steered"}}
            self._service.finish(job)
            await self._tell(made, [events.closing(job.reply), *(_pending(s, waiting) for s in made.steers if waiting)])
            return bool(made.steers) and not waiting

    async def _steer(self, frame: Item) -> None:
        made = self._made.get(frame.get("previous_response_id") or "")
        async with made.changing if made else asyncio.Lock():
            try:
                steer = Steer(new_id("steer"), frame, steering.read_messages(frame))
            except Rejected as error:
                return await self._answer(
                    frame, made, 400, "steer.failed", steering.failure(frame, "invalid_input", str(error))
                )
            waiting = self._waiting(made.job) if made and made.job.finished else []
            if made is None or _unsteerable(made, waiting):
                code = (made and _unsteerable(made, waiting)) or "response_not_found"
                failure = steering.failure(frame, code, f"The response cannot be steered: {code.replace('_', ' ')}.")
                return await self._answer(frame, made, 400, "steer.failed", failure)
            made.steers.append(steer)
            await self._answer(frame, made, 200, "steer.accepted", {"steer": steer.named})
            return await self._tell(made, [_pending(steer, waiting)] if waiting else [])

    async def _inject(self, frame: Item) -> None:
        check_shape(frame, "", required={"response_id": str, "input": list})
        check_filled(frame["input"], "input")
        made, named = self._made.get(frame["response_id"]), {"response_id": frame["response_id"]}
        async with made.changing if made else asyncio.Lock():
            if made is None or made.job.finished:
                code = "response_already_completed" if made else "response_not_found"
                error = {"code": code, "message": f"Nothing can be injected: {code.replace('_', ' ')}."}
                await self._answer(
                    frame, made, 400, "inject.failed", {**named, "input": frame["input"], "error": error}
                )
                return
            job = made.job
            outputs = self._service.store.resolve([read_item(i, f"input[{n}]") for n, i in enumerate(frame["input"])])
            if not all(map(kind_of_output, outputs)):
                raise Rejected("Only tool outputs can be injected.", code="invalid_value")
            more = (
                None if self._waiting(job, outputs) else await self._service.generate(job.body, job.history + outputs)
            )
            await self._answer(frame, made, 200, "inject.created", named)
            job.added += outputs
            if more:
                await self._tell(made, events.of_items(more["output"], len(job.reply["output"])))
                job.added += more["output"]
                response.extend(job.reply, more)

    def _waiting(self, job: Job, outputs: Iterable[Item] = ()) -> list[Item]:
        history = [*job.history, *outputs]
        return Pairing(compaction.expand(history), self._service.toolbox(job.body, history)).waiting

    async def _answer(self, frame: Item, made: _SocketResponse | None, status: int, name: str, fields: Item) -> None:
        [event] = made.job.tell([(name, fields)]) if made else [events.numbered((name, fields), 0)]
        self._note(frame, status, event)
        await self._send(event, made.lane if made else None)

    async def _tell(self, made: _SocketResponse, new: Iterable[Event]) -> None:
        for event in made.job.tell(new):
            await self._send(event, made.lane)

    async def _refuse(self, frame: Any, error: Rejected, lane: str | None) -> None:
        self._note(frame, error.status, error.envelope)
        await self._send({"type": "error", "status": error.status, **error.envelope}, lane)

    async def _send(self, event: Item, lane: str | None) -> None:
        # `serve` learns of a closed socket from its next read.
        with suppress(WebSocketDisconnect, RuntimeError):
            await self._socket.send_text(json.dumps(event if lane is None else {**event, "stream_id": lane}))

    def _note(self, frame: Any, status: int, reply: Item) -> None:
        self._service.note(endpoint.received(self._socket, frame, status, reply, "WS"))


def _unsteerable(made: _SocketResponse, waiting: list[Item]) -> str | None:
    if conversation_id(made.job.body) or made.job.body.get("context_management"):
        return "steering_not_supported"
    if made.job.finished and not waiting:
        return "response_already_completed"
    return "response_not_active" if made.continued else None


def _pending(steer: Steer, waiting: list[Item]) -> Event:
    required = [steering.required_input(call) for call in waiting]
    return "steer.pending", {"steer": steer.named, "reason": "waiting_for_required_input", "required_input": required}
