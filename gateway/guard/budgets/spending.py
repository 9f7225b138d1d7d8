"""Books what responses spend. All cost of tokens and of hosted tools' usage goes through `book`.

A response has one booking at a time, and a new one replaces it. The first that is made once the response has ended is
its `response.finished`. Every other change is a `response.adjusted`, so the two kinds of event add up to the books.
"""

import dataclasses
from decimal import Decimal
from typing import Any

from msgspec.structs import replace

from gateway.audit.events import ResponseAdjusted, ResponseFinished
from gateway.audit.sanitise import clean
from gateway.guard import programs
from gateway.guard.budgets import estimates
from gateway.guard.budgets.ledger import ONE, ZERO, Ledger, add, refund
from gateway.guard.conversation import askers
from gateway.guard.conversation.anchors import key_for
from gateway.guard.conversation.stored import conversation_id, find_reply
from gateway.guard.judging.batch import Batch
from gateway.guard.request_state import RequestState, Tab
from gateway.model.items import Response
from gateway.model.usage import SEARCHES, TOKENS, Usage
from gateway.model.verdicts import Counters, Finding, strictest
from gateway.state.records import Booking, ProgramRecord, Reply, Run, Window
from gateway.state.transaction import Transaction


def booking_id(owner: str, response_id: str) -> str:
    return "booking_" + key_for(owner, "booking", response_id)


def book(
    tx: Transaction,
    state: RequestState,
    ledger: Ledger,
    response: Response,
    duration: float = 0,
    *,
    whole: bool = True,
    finished: bool = True,
) -> None:
    """Book a response's usage, reported or estimated, in place of whatever `state.tab` had booked.

    A response is `whole` if it was read to its end. Once it is `finished`, it counts against every program that it
    started or resumed.
    """
    tab, usage = state.tab, response.usage
    earlier = tx.get(Booking, tab.booking) if tab.booking else None
    if usage.estimated and not usage.summed:
        usage = estimates.filled(response, state.request, _guess_input(tx, state), duration, whole=whole)
    stands = earlier is not None and (
        (usage == earlier.usage and finished == earlier.finished)
        or (earlier.finished and not (finished and _is_better(response.usage, earlier.usage)))
    )
    booking = replace(earlier) if earlier and stands else _priced(state, response, usage, earlier)
    booking.finished |= finished
    booking.principal, booking.run_id = state.principal, ledger.run.id
    running = [program.id for program in state.programs.values() if booking.finished]
    booking.programs = list(dict.fromkeys([*(earlier.programs if earlier else ()), *running]))
    _move(tx, earlier, booking, ledger.window)
    booking.shares = ledger.book(state.asker, _spent(booking), earlier.shares if earlier else ())
    if not stands:
        if earlier:
            _log(tx, state, replace(earlier, response_id=booking.response_id), "withdrawn")
        if finished and not (earlier and earlier.finished):
            event = ResponseFinished(
                **_figures(booking), status=clean(response.status), duration_ms=round(duration * 1000)
            )
            state.audit.add(tx, event, next(reversed(state.programs.values()), None))
        else:
            _log(tx, state, booking, "corrected" if finished else "estimated")
    _keep(tx, tab, booking, response.id)


def book_apart(tx: Transaction, state: RequestState, ledger: Ledger, response: Response) -> None:
    """Book usage that its response's own figure will never include. The caller sees to it that this happens once."""
    booking = _priced(state, response, response.usage, None)
    booking.run_id = ledger.run.id
    _move(tx, None, booking, ledger.window)
    ledger.book(state.asker, _spent(booking))
    _log(tx, state, booking, "added")


def withdraw(tx: Transaction, state: RequestState) -> None:
    """Take back the estimate on `state.tab`, for a response that has turned out to cost nothing of its own."""
    if state.tab.booking and (earlier := tx.get(Booking, state.tab.booking)) and not earlier.finished:
        _move(tx, earlier, None, None)
        refund(tx, earlier.shares)
        _log(tx, state, earlier, "withdrawn")
        tx.delete(Booking, earlier.id)


def revise(tx: Transaction, state: RequestState, response: Response) -> None:
    """A stored response has been read again. If it ended on an estimate, its figure takes that place."""
    earlier = tx.get(Booking, booking_id(state.principal, response.id))
    if earlier and earlier.finished and earlier.usage.estimated:
        state.run = tx.get(Run, earlier.run_id) or Run(id=earlier.run_id, started_at=tx.now)
        state.tab = Tab(booking=earlier.id, lasts=True)
        state.identify(askers.recall(tx, askers.of_run(earlier.run_id)))
        book(tx, state, state.ledger(tx), response)


def book_response(tx: Transaction, state: RequestState, ledger: Ledger, batch: Batch) -> Finding | None:
    """Returns the reason to stop, if the programs themselves give one."""
    stops = []
    for started in batch.started:
        program = started.program
        # A denial would not do here: a model can always start another program.
        if not program.by_client or state.policy.counts_client_programs:
            program.objection = ledger.reserve(ledger.charges(program, {"programs": ONE}, "stop")) or program.objection
        programs.start(tx, state, started)
        if program.objection and program.objection.verdict == "stop":
            stops.append(program.objection)
            programs.stop(tx, state.audit, [program], program.objection)
    if batch.review:
        batch.review.record(tx)
    batch.hosted.record(tx, ledger)
    book(tx, state, ledger, batch.response, batch.duration)
    for output in batch.outputs:
        owner = state.programs.get(output.call_id)
        # A retry outputs the same bytes again, and they count once.
        size = {"output_bytes": max(ZERO, Decimal(output.size) - (owner.used.get("output_bytes", 0) if owner else 0))}
        if excess := ledger.reserve(ledger.charges(owner, size, "stop")):
            ledger.charge(owner, size)
            stops.append(excess)
            programs.stop(tx, state.audit, [owner] if owner else [], excess)
        if owner:
            # A conversation cannot go on without answering the calls of a program that was stopped in an earlier run.
            is_wound_up = state.request.conversation and output.call_id in batch.strays
            if owner.status == "stopped" and owner.objection and not is_wound_up:
                stops.append(owner.objection)
            programs.end(tx, state.audit, owner, "completed" if output.status == "completed" else "incomplete")
    return strictest(stops)


def _spent(booking: Booking) -> Counters:
    return {"tokens": Decimal(max(0, booking.usage.tokens)), "cost_usd": max(ZERO, booking.cost or ZERO)}


def _is_better(usage: Usage, known: Usage) -> bool:
    """An estimate replaces no figure, and another estimate only if upstream has reported some of it."""
    return not usage.estimated or (known.estimated and usage.input_tokens > 0)


def _guess_input(tx: Transaction, state: RequestState) -> int:
    """What was sent, and the history that upstream keeps for it."""
    request, before = state.request, None
    if request.previous_id:
        before = find_reply(tx, state.principal, request.previous_id)
    elif request.conversation:
        before = tx.get(Reply, conversation_id(state.principal, request.conversation))
    return estimates.input_of(state.tab.sent, tx.paced) + (before.tokens if before else 0)


def _priced(state: RequestState, response: Response, usage: Usage, earlier: Booking | None) -> Booking:
    """A correction keeps the terms that the response was asked for on."""
    terms, prices = earlier if earlier and earlier.finished else state.request, state.prices
    models, tier = [response.model, terms.model], response.service_tier or terms.service_tier
    tokens, hosted = prices.cost(models, tier, usage), prices.hosted_cost(models, terms.image_model, usage)
    cost = usage.charged if tokens is None else tokens + hosted
    return Booking(
        id="",
        principal=state.principal,
        response_id=clean(response.id),
        answered_by=clean(response.model) if response.model else None,
        model=terms.model and clean(terms.model),
        service_tier=tier and clean(tier),
        image_model=terms.image_model and clean(terms.image_model),
        usage=usage,
        cost=cost,
        hosted_cost=hosted if cost is None else min(hosted, cost),
    )


def _move(tx: Transaction, earlier: Booking | None, booking: Booking | None, window: Window | None) -> None:
    """Put the accounts right. A rise falls in today's `window`, and a fall goes back to the windows that paid."""
    for entry, sign in ((earlier, -1), (booking, 1)):
        if entry is None:
            continue
        cost = {"cost_usd": entry.cost or ZERO}
        if run := tx.get(Run, entry.run_id):
            add(tx.add(run), cost, sign)
        for id in entry.programs:
            if program := tx.get(ProgramRecord, id):
                add(tx.add(program), cost, sign)
                program.input_tokens += sign * entry.usage.input_tokens
                program.output_tokens += sign * entry.usage.output_tokens
    due = (booking.cost or ZERO) if booking else ZERO
    same_payer = earlier and booking and earlier.principal == booking.principal
    windows = {}
    for id, paid in earlier.windows.items() if earlier else ():
        kept = min(paid, due) if same_payer else ZERO
        if kept < paid and (payer := tx.get(Window, id)):
            add(tx.add(payer), {"cost_usd": kept - paid})
        if kept:
            windows[id], due = kept, due - kept
    if booking and window:
        add(window, {"cost_usd": due})
        booking.windows = windows | {window.id: windows.get(window.id, ZERO) + due}


def _keep(tx: Transaction, tab: Tab, booking: Booking, response_id: str) -> None:
    """Store a booking that may yet be replaced, where its replacement will look for it."""
    if tab.booking and (tab.lasts or not booking.finished):
        tx.add(replace(booking, id=tab.booking))
        return
    if tab.booking:
        tx.delete(Booking, tab.booking)
    if booking.usage.estimated and response_id:
        tx.add(replace(booking, id=booking_id(booking.principal, response_id)))


def _log(tx: Transaction, state: RequestState, booking: Booking, reason: str) -> None:
    event = ResponseAdjusted(**_figures(booking, -1 if reason == "withdrawn" else 1), reason=reason)
    audit = dataclasses.replace(state.audit, principal=booking.principal, run_id=booking.run_id)
    audit.add(tx, event, tx.get(ProgramRecord, booking.programs[-1]) if booking.programs else None)


def _figures(booking: Booking, sign: int = 1) -> dict[str, Any]:
    usage = booking.usage
    return {
        "response_id": booking.response_id,
        "model": booking.answered_by,
        "service_tier": booking.service_tier,
        **{name: sign * getattr(usage, name) for name in (*TOKENS, *SEARCHES)},
        "cost_usd": None if booking.cost is None else float(sign * booking.cost or 0),
        "hosted_cost_usd": float(sign * booking.hosted_cost or 0),
        "estimated": usage.estimated,
        "summed": usage.summed,
    }
