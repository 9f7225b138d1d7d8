"""The records of one session of the Agents API, inside one transaction."""

from gateway.guard.conversation.anchors import key_for
from gateway.guard.conversation.conversation import share_labels
from gateway.guard.holds import holds
from gateway.model.errors import Unavailable
from gateway.model.verdicts import Finding
from gateway.state.records import AgentCall, AgentSession, AgentTurn, Run
from gateway.state.transaction import Transaction


class Turns:
    def __init__(self, tx: Transaction, session_id: str) -> None:
        self.tx = tx
        self.id = "agent_" + key_for(session_id, "session", "")
        self.session_id = session_id

    @property
    def session(self) -> AgentSession:
        if (session := self.tx.get(AgentSession, self.id)) is None:
            raise Unavailable("STORE_UNAVAILABLE", "The gateway has lost its record of this session. Read it again.")
        return self.tx.add(session)

    def owners(self) -> set[str]:
        """Every principal whose budgets and holds this session's turns can touch."""
        session = self.tx.get(AgentSession, self.id)
        return {session.principal, *session.earlier} if session else set()

    def call_id(self, turn_id: str | None, call_id: str) -> str:
        """A call's id is unique within its turn. An approval request's is in its session, so it has no `turn_id`."""
        return "call_" + key_for(self.session_id, f"call of {turn_id or ''}", call_id)

    def find(self, turn_id: str) -> AgentTurn | None:
        return self.tx.get(AgentTurn, self._turn_id(turn_id))

    def open(self, turn_id: str, *, is_root: bool = True) -> AgentTurn:
        """A subagent's turn joins the run of the root turn, so that delegating buys no fresh budget."""
        if turn := self.find(turn_id):
            return self.tx.add(turn)
        id, session = self._turn_id(turn_id), self.session
        root = self.tx.get(AgentTurn, session.latest) if session.latest and not is_root else None
        if root:
            return self.tx.add(AgentTurn(id=id, principal=root.principal, root=root.id, run_id=root.run_id))
        run_id = "run_" + id.removeprefix("turn_")
        return self.tx.add(AgentTurn(id=id, principal=session.principal, root=id, run_id=run_id))

    def root(self, turn: AgentTurn) -> AgentTurn:
        return self.tx.add(self.tx.get(AgentTurn, turn.root) or turn)

    def run(self, turn: AgentTurn) -> Run:
        """The model reads all of a session, so the session and each of its runs share their labels."""
        run, session = self.tx.update(Run(id=turn.run_id, started_at=self.tx.now)), self.session
        share_labels([run, session])
        return run

    def owe(self, call: AgentCall, is_owed: bool) -> None:
        """Notes whether upstream waits to hear of this call's denial."""
        call, root = self.tx.update(call), self.root(self.open(call.turn_id))
        root.unanswered = max(0, root.unanswered + is_owed - call.is_owed)
        call.is_owed = is_owed

    def stop(self, turn: AgentTurn, finding: Finding) -> None:
        root = self.root(turn)
        root.stop, root.withheld = root.stop or finding, True
        self.session.latest = self.session.latest or root.id
        for call, held_in in list(self.session.held.items()):
            if (other := self.tx.get(AgentTurn, held_in)) and other.root == root.id:
                self.abandon(call)

    def end(self, turn: AgentTurn) -> None:
        turn.ended = True
        for call, held_in in list(self.session.held.items()):
            if held_in == turn.id:
                self.abandon(call)

    def abandon(self, call_id: str) -> None:
        turn = self.tx.get(AgentTurn, self.session.held.pop(call_id, ""))
        if turn and (call := self.tx.get(AgentCall, call_id)) and call.wait:
            holds.end_wait(self.tx, call.wait)
            self.tx.add(call).wait, call.denial = None, holds.ABANDONED
            self.root(turn).withheld = True

    def _turn_id(self, turn_id: str) -> str:
        return "turn_" + key_for(self.session_id, "turn", turn_id)
