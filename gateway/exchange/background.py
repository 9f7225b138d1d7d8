"""Responses that upstream stores: read again, or followed to their end in the background.

The gateway keeps no API key, so it asks upstream only while the application is asking. The request that finds a
background response finished takes it through the exchange loop, as far as that goes without waiting. A stream is always
read from its start and spliced again, which gives each event the number that it had before.
"""

from contextlib import AsyncExitStack, suppress
from itertools import count
from urllib.parse import quote, unquote

from msgspec.structs import replace

from gateway.exchange.disconnect import Attempt, drain_after
from gateway.exchange.faults import Verbatim, is_failure
from gateway.exchange.loop import continued, edited
from gateway.exchange.peeking import Peeked
from gateway.exchange.ports import Answer
from gateway.exchange.responders import JsonResponder, Responder, stream_responder
from gateway.exchange.route_context import PassAsItIs, RouteContext
from gateway.facts.jsontext import Unreadable
from gateway.guard import jobs
from gateway.guard.conversation.archive import Stored
from gateway.guard.enforcer import Enforcer
from gateway.model.errors import BadRequest, Refused, UpstreamFault
from gateway.model.items import ProgramOutput, Request, Response
from gateway.model.rulings import Ruling
from gateway.model.usage import Usage
from gateway.state.records import Job, Wait
from gateway.wire.dialect import ResponseBody
from gateway.wire.responses.calls import Declared, is_unvouched
from gateway.wire.responses.request import ResponsesRequest
from gateway.wire.responses.response import UNFINISHED, ResponseMerger, read_response, with_status
from gateway.wire.responses.splice import ResponseSplice

_UNJUDGED = "This response holds a call that the gateway did not release to this client, so it cannot be read here."


async def start_in_background(context: RouteContext, request: ResponsesRequest) -> None:
    enforcer, streamed = context.enforcer(request.request), request.request.stream
    body = await edited(request, await enforcer.admit())
    async with AsyncExitStack() as stack:
        async with Attempt(enforcer, body) as attempt:
            answer = Peeked(await stack.enter_async_context(context.upstream.send(body)), streamed=streamed)
            response_id = await answer.response_id()
            attempt.status, attempt.answered = answer.status, bool(response_id)
        if response_id:
            await jobs.detach(enforcer, response_id, request.data, body)
        await StoredResponse(context, response_id or "", streamed=streamed).run({response_id or "": answer})


async def retrieve(context: RouteContext) -> None:
    streamed = dict(context.upstream.query).get("stream", "false").lower() in ("true", "1")
    await StoredResponse(context, unquote(context.ids["response"]), streamed=streamed).run({})


async def cancel(context: RouteContext) -> None:
    await StoredResponse(context, unquote(context.ids["response"]), streamed=False).cancel()


async def delete(context: RouteContext) -> None:
    await StoredResponse(context, unquote(context.ids["response"]), streamed=False).delete()


class StoredResponse:
    def __init__(self, context: RouteContext, response_id: str, *, streamed: bool) -> None:
        self._context = context
        self._archive = context.guard.archive
        self._id = response_id
        self._streamed = streamed
        self._stored: Stored | None = None
        self._ready: dict[str, Answer] = {}
        """Answers that upstream has given already, by the id of their response."""
        self._declared: Declared = {}
        self._open = AsyncExitStack()
        self._query = context.upstream.query

    async def run(self, ready: dict[str, Answer]) -> None:
        self._ready = ready
        await self._look()
        gone = self._context.application.gone
        async with self._open, self._responder() as responder:
            for number in count():
                response = None
                with suppress(TimeoutError):
                    async with drain_after(gone, self._context.guard.approvals.stopping):
                        response = await self._receive(responder, number)
                if response is None:
                    return
                if gone.done():
                    # It may never ask again, and what the response cost must be on record all the same.
                    await self._advance(response, number)
                    return
                response, ruling = await self._ruling(response, number)
                await responder.deliver(response, ruling)
                if not ruling.go_on:
                    return

    async def cancel(self) -> None:
        async with self._archive.turn(self._id):
            await self._look()
            ready = {} if self._stored and self._stored.reply.cancelled else await self._cancel_latest()
        await self.run(ready)

    async def delete(self) -> None:
        """Nothing changes here unless upstream does delete it, or it could still be read, unbooked and unjudged."""
        context, upstream = self._context, self._context.upstream
        async with self._archive.turn(self._id):
            stored = self._stored = await self._archive.find(context.principal, self._id)
            if stored is None or not (stored.job or stored.reply.parts[1:]):
                raise PassAsItIs
            last = await self._last_look(stored.job) if stored.job else None
            async with upstream.call("DELETE", upstream.path, upstream.query) as answer:
                failed, data = is_failure(answer, enforcing=context.guard.enforcing), await answer.read()
            if stored.job and last and not failed:
                _, enforcer = await self._resume(stored.job)
                await jobs.cancel(enforcer, last, stored.job)
        if not failed or answer.status == 404:
            await context.delete_continuations(stored, _path)
        await context.application.respond(answer.status, answer.headers, data)

    async def _last_look(self, job: Job) -> Response:
        """The job's latest response, whose usage is about to be lost."""
        last = self._parts()[-1]
        with suppress(Verbatim, UpstreamFault, Unreadable):
            fetched = await self._context.fetch("GET", _path(last), self._context.common_query)
            response = read_response(fetched.body, ResponsesRequest(job.request).declared).response
            if response.status not in UNFINISHED:
                return response
            return replace(response, status="aborted", usage=replace(response.usage, estimated=True))
        return Response(id=last, model=None, status="aborted", usage=Usage(estimated=True))

    async def _cancel_latest(self) -> dict[str, Answer]:
        job, last = self._stored.job if self._stored else None, self._parts()[-1]
        # The application sees these as in progress, though upstream has finished with them.
        held = job is not None and (job.wait is not None or job.answers is not None)
        method, path = ("GET", _path(last)) if held else ("POST", f"{_path(last)}/cancel")
        fetched = await self._context.fetch(method, path, self._query)
        if job:
            request, enforcer = await self._resume(job)
            with self._context.reading_reply(fetched):
                response = read_response(fetched.body, request.declared).response
            if held or response.status == "cancelled":
                await jobs.cancel(enforcer, response, job)
        return {last: fetched}

    async def _look(self) -> None:
        self._stored = await self._archive.find(self._context.principal, self._id)
        if self._stored and (stop := self._stored.reply.stop):
            await self._context.refuse(Refused.of(stop))

    def _parts(self) -> list[str]:
        return self._stored.reply.parts if self._stored else [self._id]

    def _responder(self) -> Responder:
        context, stored = self._context, self._stored
        declared = self._declared = ResponsesRequest(stored.job.request).declared if stored and stored.job else {}
        previous_id = stored.reply.previous_id if stored else None
        # What was hidden once stays hidden, whichever mode the gateway is in now.
        enforcing = context.guard.enforcing or bool(stored and (stored.reply.hidden or stored.reply.stop))
        if not self._streamed:
            return JsonResponder(ResponseMerger(declared, previous_id), context.application, enforcing=enforcing)
        after = "-1"
        if enforcing:
            after = dict(self._query).get("starting_after", after)
            if not (after.removeprefix("-").isdecimal() and len(after) < 19):
                raise BadRequest("QUERY_INVALID", "`starting_after` must be an integer.")
            self._query = [pair for pair in self._query if pair[0] != "starting_after"]
        splice = ResponseSplice(declared, previous_id, self._output_room, int(after))
        return stream_responder(splice, context.application, enforcing=enforcing, resumable=True)

    def _output_room(self) -> float:
        job = self._stored.job if self._stored else None
        return self._context.guard.output_limit() if job is None or job.output_room is None else job.output_room

    async def _receive(self, responder: Responder, number: int) -> ResponseBody | None:
        part = self._parts()[number]
        if answer := self._ready.pop(part, None):
            return await responder.receive(answer)
        query = self._query
        if self._streamed and "stream" not in dict(query):
            query = [*query, ("stream", "true")]
        async with self._context.upstream.call("GET", _path(part), query) as answer:
            return await responder.receive(answer)

    async def _ruling(self, response: ResponseBody, number: int) -> tuple[ResponseBody, Ruling]:
        """For the response at this place in the reply: the ruling on record, after making one if it is due."""
        running = response.response.status in UNFINISHED
        gone = self._context.application.gone
        if not (running or self._is_open(number)):
            await self._context.enforcer(Request(model=None, store=True)).billing.revise(response.response)
        while not running and self._is_open(number):
            await self._advance(response, number)
            wait = self._stored.wait if self._stored else None
            if gone.done() or (wait and not self._streamed):
                break
            if wait:
                await self._context.guard.approvals.wait(wait, gone)
        stored, output = self._stored, response.response.output
        withheld = await self._archive.withheld(self._context.principal, output, stored.reply if stored else None)
        go_on = number + 1 < len(self._parts())
        cancelled = stored is not None and stored.reply.cancelled and not go_on
        if self._context.guard.enforcing and (running or cancelled or self._is_open(number)):
            # Its size has not been checked.
            withheld |= {index for index, item in enumerate(output) if isinstance(item, ProgramOutput)}
            # Nor has it been checked that upstream, and not the application, runs these.
            withheld |= {index for index, item in enumerate(response.items) if is_unvouched(item, self._declared)}
            if cancelled or number or not running:
                response = with_status(response, "cancelled" if cancelled else "in_progress")
        elif withheld and stored is None:
            await self._context.refuse(Refused("RESPONSE_UNKNOWN", _UNJUDGED))
        return response, Ruling(hidden=dict.fromkeys(withheld), go_on=go_on)

    def _is_open(self, number: int) -> bool:
        return bool(self._stored and self._stored.job) and number + 1 == len(self._parts())

    async def _advance(self, response: ResponseBody, number: int) -> None:
        if response.response.status in UNFINISHED:
            return
        async with self._archive.turn(self._id):
            await self._look()
            if not (self._stored and (job := self._stored.job) and self._is_open(number)) or self._stored.wait:
                return
            request, enforcer = await self._resume(job)
            ruling = await jobs.judge(enforcer, response.response, job)
            if isinstance(ruling, Wait):
                self._context.guard.approvals.watch(ruling)
            elif ruling.go_on and not self._context.application.gone.done():
                await enforcer.readmit()
                body = await continued(request, response, ruling, job.sent or job.request)
                await self._continue(enforcer, request, body)
            await self._look()
            if self._stored and self._stored.job and not self._context.guard.enforcing and self._is_open(number):
                self._stored = self._stored._replace(job=None)  # It could not be recorded, and passes all the same.

    async def _resume(self, job: Job) -> tuple[ResponsesRequest, Enforcer]:
        assert self._stored
        request = ResponsesRequest(job.request)
        if job.sent:
            request.was_sent_as(job.sent)
        enforcer = self._context.enforcer(request.request)
        await jobs.resume(enforcer, self._stored.reply, job)
        return request, enforcer

    async def _continue(self, enforcer: Enforcer, request: ResponsesRequest, body: bytes) -> None:
        """If upstream refuses, the answers stay on record, and the next poll sends them again."""
        sending = self._context.upstream.call("POST", "/responses", self._context.common_query, body)
        async with Attempt(enforcer, body) as attempt:
            answer = Peeked(await self._open.enter_async_context(sending), streamed=request.request.stream)
            attempt.status = answer.status
            if (response_id := await answer.response_id()) is None:
                if answer.status >= 400:
                    raise Verbatim(answer.status, answer.headers, await answer.read())
                raise UpstreamFault("UPSTREAM_INVALID", "Upstream's reply to the gateway's own request has no id.")
            attempt.answered = True
        await jobs.detach(enforcer, response_id, request.data, body)
        if answer.streamed == self._streamed:
            self._ready[response_id] = answer


def _path(response_id: str) -> str:
    return f"/responses/{quote(response_id, safe='')}"
