"""Keeps a request that upstream works on in the background as a `Job`, which outlives its connection and process."""

import math
import time

from msgspec.structs import replace

from gateway.guard.budgets import spending
from gateway.guard.conversation import askers
from gateway.guard.enforcer import LOST, Enforcer
from gateway.guard.holds import holds
from gateway.guard.request_state import Tab
from gateway.model.items import Call, Response
from gateway.model.rulings import Ruling
from gateway.model.usage import Usage
from gateway.state.records import Job, ProgramRecord, Reply, Run, Wait
from gateway.state.transaction import Transaction


async def detach(enforcer: Enforcer, upstream_id: str, request: bytes, sent: bytes) -> None:
    """Upstream has begun this response. Whichever request finds it finished will `resume`.

    None may, so an estimate is booked now.
    """
    state = enforcer.state
    state.tab = _tab(state.principal, upstream_id, sent)
    begun = Response(id=upstream_id, model=state.request.model, status="in_progress", usage=Usage(estimated=True))

    def work(tx: Transaction) -> None:
        reply = enforcer.recorder.begin(tx, upstream_id)
        enforcer.recorder.carry_debts(tx, paid=True)
        job = Job(
            id=Job.id_for(reply.id),
            reply=reply.id,
            request=request,
            sent=b"" if sent == request else sent,
            asked_at=tx.now,
            spoken=state.conversation.reader.spoken,
            output_room=state.output_room if state.output_room < math.inf else None,
            said=state.conversation.said,
        )
        state.job = tx.add(job)
        spending.book(tx, state, state.ledger(tx), begun, whole=False, finished=False)

    with enforcer.guarding():
        await state.store.run(work)


async def resume(enforcer: Enforcer, reply: Reply, job: Job) -> None:
    """Stands in for `admit`, in a request that takes the job further."""
    state, enforcer.recorder.reply = enforcer.state, reply
    state.job, state.round = job, len(reply.parts)
    await state.conversation.history.work_on(state.conversation.read)
    state.conversation.reader.spoken, state.conversation.said = job.spoken, job.said
    state.toolbox.inherit([reply])
    state.tab = _tab(state.principal, reply.parts[-1], job.sent or job.request)

    def work(tx: Transaction) -> None:
        state.identify(askers.recall(tx, askers.of_stored(reply.parts[0])))
        wait = tx.get(Wait, job.wait) if job.wait else None
        state.run = tx.get(Run, reply.run_id) or state.run
        state.audit.run_id = state.run.id
        paused = tx.find(ProgramRecord, "id", wait.programs if wait else reply.programs.values())
        state.programs = {program.call_id: program for program in paused}
        state.refresh(tx, wait)
        if sources := state.conversation.sources:
            sources.follow(tx, reply.id)

    with enforcer.guarding():
        await state.store.run(work)


async def judge(enforcer: Enforcer, response: Response, job: Job) -> Ruling | Wait:
    """Returns the ruling that the job has kept, or else the enforcer's next step."""
    if job.answers is not None:
        return await enforcer.claiming.without_spent(response, Ruling(hidden=job.answers, go_on=True))
    return await enforcer.judge(response, time.time() - job.asked_at)


async def cancel(enforcer: Enforcer, response: Response, job: Job) -> None:
    """Nothing more is judged or released. A request that follows on from it answers the calls that are left."""
    if job.wait is None and job.answers is None:
        await enforcer.write_off(response, time.time() - job.asked_at, ended=False)
    calls = [index for index, item in enumerate(response.output) if isinstance(item, Call) and enforcer.enforcing]

    def work(tx: Transaction) -> None:
        if job.wait:
            holds.end_wait(tx, job.wait)
        if job.answers is None:
            ended = replace(response, status="incomplete") if job.wait else response
            hidden = dict.fromkeys(calls, holds.ABANDONED if job.wait else LOST)
            for writing in enforcer.recorder.prepare(ended, hidden, None)[1]:
                writing(tx)
        else:
            enforcer.recorder.leave_unanswered(tx, LOST)
        enforcer.recorder.begin(tx, response.id).cancelled = True

    with enforcer.guarding():
        await enforcer.state.store.run(work)


def _tab(principal: str, upstream_id: str, sent: bytes) -> Tab:
    return Tab(sent, spending.booking_id(principal, upstream_id), lasts=True)
