"""The life of a hold.

    pending ─▶ approved               enough people approved
            ─▶ rejected               one person did not, or a block covers it
            ─▶ expired                nobody did in time, or it gave up its place to another tenant's
            ─▶ abandoned              the application left or cancelled, or its gateway died

A hold closes once. All the holds of one response belong to one `Wait`, which keeps that response's reservations.
"""

from collections.abc import Sequence
from typing import Any

from gateway.audit.events import HoldClosed, HoldEndorsed, HoldEvent, HoldOpened, HoldUnfolded, HoldUnused
from gateway.audit.sanitise import clean, clean_message
from gateway.facts import jsontext
from gateway.facts.times import timestamp
from gateway.guard.audit_context import AuditContext
from gateway.guard.budgets.ledger import refund
from gateway.guard.conversation.anchors import key_for
from gateway.guard.holds import fates, places
from gateway.guard.holds.quorum import Quorum, missing, tiers_of
from gateway.guard.judging.batch import Batch
from gateway.guard.judging.pending import Pending
from gateway.guard.request_state import RequestState
from gateway.guard.settle import HoldRoom
from gateway.model.approvers import Approver, Tier, describe
from gateway.model.errors import Unavailable
from gateway.model.verdicts import Finding
from gateway.policy.policy import Policy
from gateway.state import tags
from gateway.state.records import Hold, HoldStatus, ProgramRecord, Reservation, Run, Vote, Wait, new_id
from gateway.state.transaction import Transaction

EXPIRED = Finding("deny", "APPROVAL_EXPIRED", "Nobody approved this call in time.", "approval")
ABANDONED = Finding("deny", "APPROVAL_ABANDONED", "The request ended while it waited for approval.", "approval")
_REJECTED = "An approver rejected this call."
_DISPLACED = "`approvals.max_open` was reached, and its place went to a tenant or user that had fewer."


def room(tx: Transaction, state: RequestState, wanted: int, expires_at: float) -> HoldRoom:
    """Returns how many of the `wanted` holds can open that would expire then."""
    if expires_at <= tx.now:
        return HoldRoom(0, EXPIRED)
    return HoldRoom(places.find(tx, state, wanted)[0], places.when_full(state))


def open_wait(
    tx: Transaction, state: RequestState, batch: Batch, reserved: Sequence[Reservation], expires_at: float
) -> Wait:
    wait = Wait(
        id=new_id("wait"),
        run_id=state.run.id,
        programs=[program.id for program in state.programs.values()],
        reserved=list(reserved),
        opened_at=tx.now,
        expires_at=expires_at,
        denials={pending.index: pending.denial for pending in batch.calls if pending.denial},
        approved=[pending.index for pending in batch.calls if pending.approved],
        votes={pending.index: pending.votes for pending in batch.calls if pending.approved},
        approved_holds={pending.index: pending.approved_holds for pending in batch.calls if pending.approved_holds},
        principal=state.principal,
        party=places.party_of(tx, state.asker),
        owner=tx.process,
    )
    held = [pending for pending in batch.calls if pending.held]
    for hold in tx.find(Hold, "id", places.find(tx, state, len(held))[1]):
        hold.denial = places.when_full(state)
        close(tx, hold, "expired", reason=_DISPLACED)
    for pending in held:
        wait.holds[pending.index] = _open(tx, state, batch, pending, wait).id
    return tx.add(wait)


def _open(tx: Transaction, state: RequestState, batch: Batch, pending: Pending, wait: Wait) -> Hold:
    call, audit = pending.call, state.audit
    program = state.programs.get(pending.program_id or "")
    arguments = pending.fold()
    tiers = tiers_of([pending.finding, *pending.decision.findings])
    reasons = [one for one in pending.decision.findings if one.verdict == "hold" and one.enforced]
    hold = Hold(
        id=new_id("hold"),
        wait=wait.id,
        principal=state.principal,
        asker=state.asker,
        logged_asker=audit.logged_asker,
        request_id=audit.request_id,
        api=audit.api,
        run_id=state.run.id,
        policy_revision=audit.policy_revision,
        program=program.id if program else None,
        program_id=clean(program.call_id) if program else None,
        program_sha256=program.sha256 if program else None,
        call_id=pending.logged_id,
        tool=call.tool,
        caller=call.caller,
        digest=_digest(state, batch, pending),
        arguments=arguments.shown,
        unfolded=arguments.whole,
        logged_arguments=pending.logged_arguments,
        origins=pending.origins.shown,
        why=list(map(clean_message, dict.fromkeys(one.message for one in reasons))),
        opened_at=tx.now,
        expires_at=wait.expires_at,
        tiers=[] if tiers == [Tier()] else tiers,
    )
    event = HoldOpened(
        hold_id=hold.id,
        batch_id=wait.id,
        call_id=hold.call_id,
        tool=pending.logged_tool,
        arguments=hold.logged_arguments or None,
        message=clean_message(" ".join(hold.why)),
        expires_at=timestamp(hold.expires_at),
        origins=pending.origins.logged,
        needs=clean_message(describe(Quorum(hold, state.policy).missing)),
    )
    audit.add(tx, event, program, [pending.explained.get(one, one) for one in reasons])
    hold.places, hold.remedies = event.places, event.remedies
    tags.add(tx, hold, hold.asker)
    return tx.add(hold)


def approve(tx: Transaction, hold: Hold, approver: Approver, reason: str, policy: Policy) -> None:
    """Closes the hold if this is the last approval that it needs."""
    vote = Vote(approver.name, approver.groups, tx.now, clean_message(reason) or None)
    tx.add(hold).votes.append(vote)
    if not (lacking := Quorum(hold, policy).missing):
        return close(tx, hold, "approved", approver.name, reason)
    event = HoldEndorsed(
        **_about(hold), approver=clean(approver.name), reason=vote.reason, needs=clean_message(describe(lacking))
    )
    return _record(tx, hold, event)


def close(tx: Transaction, hold: Hold, status: HoldStatus, approver: str | None = None, reason: str = "") -> None:
    if hold.status != "pending":
        return
    hold.status, hold.approver, hold.reason, hold.closed_at = status, approver, clean_message(reason) or None, tx.now
    hold.call_status = "waiting" if status == "approved" else None
    # Secrets and masked fields were kept for the approver, who has no more need of them.
    hold.arguments, hold.unfolded = hold.logged_arguments or "null", ""
    tx.add(hold)
    event = HoldClosed(
        **_about(hold),
        outcome=status,
        approver=approver and clean(approver),
        reason=hold.reason,
        duration_ms=round((tx.now - hold.opened_at) * 1000),
        approved_by=tuple(clean(vote.name) for vote in hold.votes),
    )
    _record(tx, hold, event)


def unfold(tx: Transaction, hold: Hold, approver: str) -> None:
    """Puts on the record that this approver was shown the hold's secrets, and its program's."""
    tx.add(hold).unfolded_by.add(approver)
    _record(tx, hold, HoldUnfolded(**_about(hold), approver=clean(approver)))


def _about(hold: Hold) -> dict[str, Any]:
    """Returns the fields that every event of a hold has."""
    ids = {"hold_id": hold.id, "batch_id": hold.wait, "call_id": hold.call_id}
    return {**ids, "tool": clean(hold.tool), "arguments": hold.logged_arguments or None}


def _record(tx: Transaction, hold: Hold, event: HoldEvent) -> None:
    audit = AuditContext(hold.policy_revision, True, hold.principal, hold.request_id, run_id=hold.run_id)
    audit.asker, audit.logged_asker, audit.api = hold.asker, hold.logged_asker, hold.api
    audit.add(tx, event, tx.get(ProgramRecord, hold.program) if hold.program else None)


def close_all(tx: Transaction, wait: Wait, status: HoldStatus, approver: str | None = None, reason: str = "") -> None:
    for hold in tx.find(Hold, "id", wait.holds.values()):
        close(tx, hold, status, approver, reason)


def still_open(tx: Transaction, wait_id: str) -> Wait | None:
    """Returns the wait, if any of its holds can still be decided. Those that are overdue expire."""
    wait = tx.get(Wait, wait_id)
    if wait and tx.now >= wait.expires_at:
        close_all(tx, wait, "expired")
        # Nobody may ever come back for the response. Whoever does reserves afresh.
        refund(tx, wait.reserved)
        tx.add(wait).reserved, wait.lapsed = [], True
    elif wait and any(hold.status == "pending" for hold in tx.find(Hold, "id", wait.holds.values())):
        return wait
    return None


def end_wait(tx: Transaction, wait_id: str, *, resuming: bool = False) -> Wait | None:
    """Gives back what was reserved and the time that was waited. Returns None if that has been done already."""
    wait = tx.get(Wait, wait_id)
    if wait:
        close_all(tx, wait, "abandoned")
        for hold in [] if resuming else fates.waiting(tx, wait):
            tx.add(hold).call_status = "unreleased"
            _record(tx, hold, HoldUnused(**_about(hold)))
        refund(tx, wait.reserved)
        for timed in [*tx.find(Run, "id", [wait.run_id]), *tx.find(ProgramRecord, "id", wait.programs)]:
            tx.add(timed).waited += tx.now - wait.opened_at
        tx.delete(Wait, wait_id)
    return wait


def resume(tx: Transaction, state: RequestState, batch: Batch, wait_id: str) -> None:
    """Ends the wait, and gives each call what was decided. An approval counts once, for the very call it was given to.

    The reservations go back and are made afresh in this one transaction, so nobody can take them in between.
    """
    if (wait := end_wait(tx, wait_id, resuming=True)) is None:
        raise Unavailable("APPROVAL_ABANDONED", "Another gateway closed this request's holds.")
    for pending in batch.calls:
        pending.denial, pending.approved = wait.denials.get(pending.index), pending.index in wait.approved
        pending.logged, pending.votes = pending.denial is not None, wait.votes.get(pending.index, [])
        pending.approved_holds = list(wait.approved_holds.get(pending.index, ()))
        if pending.index in wait.holds:
            hold = tx.get(Hold, wait.holds[pending.index])
            pending.approved_holds += [hold.id] if hold and hold.status == "approved" else []
            if hold and hold.status == "approved" and hold.digest == _digest(state, batch, pending):
                pending.approved, pending.votes = True, hold.votes
            elif hold and hold.denial:
                pending.denial = hold.denial
            elif hold and hold.status == "rejected":
                message = f"An approver rejected this call: {hold.reason}" if hold.reason else _REJECTED
                pending.denial = Finding("deny", "APPROVAL_REJECTED", message, "approval")
            else:
                pending.denial = EXPIRED
        pending.approved = pending.approved and _is_enough(state, pending)


def _is_enough(state: RequestState, pending: Pending) -> bool:
    """Policy may have come to ask for more while the call waited. An older gateway's approval left no vote."""
    tiers = [tier for tier in tiers_of(pending.decision.findings) if pending.votes or tier != Tier()]
    return not missing(tiers, state.policy.of(state.principal).approvers(pending.call.tool), pending.votes)


def _digest(state: RequestState, batch: Batch, pending: Pending) -> str:
    call = pending.call
    identity = [batch.response.id, call.call_id, call.tool, call.kind, call.caller, call.program_id, call.arguments]
    return key_for(state.principal, "approval", jsontext.canonical(identity).decode())
