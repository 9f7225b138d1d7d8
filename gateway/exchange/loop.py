"""The exchange loop.

application ── request ──▶ review tools ─▶ check results ─▶ restore hidden calls ──▶ upstream
                                                                   ▲                    │
                                                  all calls denied └──────┐             ▼
application ◀─ response ── hide denied calls ◀─ wait on holds ◀─ commit ◀─┴─ judge programs and calls

`admit` is the top row. `judge` runs from upstream's answer to the commit, and `rejudge` again after a hold. `deliver`
hides what was denied. `readmit` and `continued` are the way back up.
"""

import asyncio
import time
from contextlib import aclosing

from msgspec.structs import replace

from gateway.exchange.disconnect import Attempt, drain_after
from gateway.exchange.ports import Application, Upstream
from gateway.exchange.responders import JsonResponder, Responder, stream_responder
from gateway.exchange.threads import by_size
from gateway.guard.enforcer import Enforcer
from gateway.guard.holds.approvals import Approvals
from gateway.model.errors import GatewayError
from gateway.model.rulings import Admission, Ruling
from gateway.state.records import Wait
from gateway.wire.dialect import RequestBody, ResponseBody

_PER_PART = 500
"""Putting a hidden call back, or narrowing a tool, costs about as much as this many bytes of a body."""


async def exchange(
    request: RequestBody, enforcer: Enforcer, approvals: Approvals, upstream: Upstream, application: Application
) -> None:
    async with aclosing(enforcer):
        body = await edited(request, await enforcer.admit(will_close=True))
        async with _responder_for(request, enforcer, application) as responder:
            while True:
                asked = time.monotonic()
                response = await _ask(upstream, body, responder, enforcer, application.gone, approvals.stopping)
                if response is None:
                    return
                ruling = await enforcer.judge(response.response, time.monotonic() - asked, responder.patient_until)
                while isinstance(ruling, Wait):
                    async with approvals.decided(ruling, application.gone):
                        ruling = await enforcer.rejudge(ruling)
                await responder.deliver(response, ruling)
                if not ruling.go_on or application.gone.done():
                    return
                await enforcer.readmit()
                body = await continued(request, response, ruling, body)


async def edited(request: RequestBody, admission: Admission) -> bytes:
    """Returns the request as upstream may have it."""
    parts = len(admission.restored) + len(admission.offered)
    size = len(request.data) + _PER_PART * parts if admission.grants or admission.edits_history else 0
    return await by_size(size, request.admitted, admission)


async def continued(request: RequestBody, response: ResponseBody, ruling: Ruling, sent: bytes) -> bytes:
    """Returns the request that answers the hidden calls of the response to `sent`."""
    return await by_size(len(sent) + _PER_PART * len(ruling.hidden), request.continued, response, ruling)


def _responder_for(request: RequestBody, enforcer: Enforcer, application: Application) -> Responder:
    if request.request.stream:
        return stream_responder(request.splice(enforcer.output_room), application, enforcing=enforcer.enforcing)
    return JsonResponder(request.merger(), application, enforcing=enforcer.enforcing)


async def _ask(
    upstream: Upstream,
    body: bytes,
    responder: Responder,
    enforcer: Enforcer,
    gone: asyncio.Future[None],
    stopping: asyncio.Future[None],
) -> ResponseBody | None:
    """Returns None if there is nothing to judge. What a lost response cost is still booked."""
    asked = time.monotonic()
    try:
        async with (
            Attempt(enforcer, body, gone, responder.so_far) as attempt,
            drain_after(gone, stopping),
            upstream.send(body) as answer,
        ):
            attempt.status = answer.status
            response = await responder.receive(answer)
            attempt.answered = response is not None
    except (GatewayError, TimeoutError):
        if not gone.done():
            raise
        return None
    # In observe mode the application may have acted on a call before it left, so that is still judged.
    if response and gone.done() and enforcer.enforcing:
        await enforcer.write_off(replace(response.response, status="aborted"), time.monotonic() - asked)
        return None
    return response
