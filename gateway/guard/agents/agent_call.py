"""What is particular to judging one call of the Agents API, which shows a call to many readers in many places."""

from gateway.facts.digests import call_digest
from gateway.guard.agents.turns import Turns
from gateway.guard.conversation.anchors import key_for
from gateway.guard.holds import holds
from gateway.guard.judging.batch import Batch
from gateway.guard.judging.settlement import Judging, Terms
from gateway.guard.judging.verdict_log import VerdictLog
from gateway.guard.request_state import RequestState
from gateway.model.items import Call
from gateway.model.rulings import Answers, Ruling
from gateway.model.sightings import Sighting
from gateway.model.verdicts import Finding
from gateway.state.records import AgentCall, Wait
from gateway.state.transaction import Transaction


def record_id(turns: Turns, sighting: Sighting) -> str:
    return turns.call_id(None if sighting.call.kind == "mcp" else sighting.turn_id, sighting.call.call_id)


def likeness(call: Call) -> str:
    """An MCP call does not name the request that approved it, so the two are matched by what they do."""
    return key_for("", "likeness", call_digest(Call(call_id="", tool=call.tool, kind="mcp", arguments=call.arguments)))


class AgentCallJudging(Judging):
    def __init__(
        self, state: RequestState, batch: Batch, session_id: str, sighting: Sighting, seen: AgentCall | None
    ) -> None:
        """`seen` is the call's record as it was before policy was asked."""
        self.batch = batch
        self._state = state
        self._session_id = session_id
        self._sighting = sighting
        self._seen = seen
        self._is_due = False

    def begin(self, tx: Transaction) -> Terms | None:
        sighting, seen, turns = self._sighting, self._seen, Turns(tx, self._session_id)
        self._is_due = tx.get(AgentCall, record_id(turns, sighting)) == seen  # Else another reader got here first.
        if not self._is_due:
            return None
        if seen and seen.wait and seen.digest == call_digest(sighting.call):
            holds.resume(tx, self._state, self.batch, seen.wait)
        elif seen and seen.wait:
            holds.end_wait(tx, seen.wait)
        turn = turns.open(sighting.turn_id)
        root, can_wait = turns.root(turn), sighting.live and not turn.ended
        # Denials that upstream waits on together are one round, though they are judged one at a time.
        return Terms(tx.now + self._state.policy.background_timeout if can_wait else 0, root.stop, not root.unanswered)

    def wait(self, tx: Transaction, wait: Wait) -> None:
        """Upstream waits with no connection open, so the hold outlives this request and this process."""
        turns = Turns(tx, self._session_id)
        record = self._record(turns)
        wait.durable, record.wait = True, wait.id
        turns.session.held[record.id] = turns.open(record.turn_id).id

    def end(self, tx: Transaction, answers: Answers, stop: Finding | None) -> Ruling:
        if self._is_due:
            log = VerdictLog(self._state, self.batch)
            log.write(tx, self.batch.calls)
            log.close(tx, stop)
            turns, call, finding = Turns(tx, self._session_id), self._sighting.call, self.batch.calls[0].finding
            record = self._record(turns)
            turn = turns.open(record.turn_id)
            if finding and finding.verdict == "deny":
                turns.owe(record, True)
            if denial := answers.get(0):
                record.denial, turns.root(turn).withheld = denial, True
            elif call.kind == "mcp":
                turn.mcp_approvals[call.call_id] = likeness(call)
            if stop and self._state.enforcing:
                turns.stop(turn, stop)
        return Ruling()

    def _record(self, turns: Turns) -> AgentCall:
        call, id, now = self._sighting.call, record_id(turns, self._sighting), turns.tx.now
        turns.session.held.pop(id, None)
        record = AgentCall(id=id, turn_id=self._sighting.turn_id, digest=call_digest(call), tool=call.tool, seen_at=now)
        record.is_owed = bool(self._seen and self._seen.is_owed)
        return turns.tx.add(record)
