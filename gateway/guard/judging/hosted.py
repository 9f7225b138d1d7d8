"""The calls that upstream ran itself. It is too late to judge them, so they are counted and put on the record."""

from gateway.audit.events import CallObserved
from gateway.audit.sanitise import clean
from gateway.facts.offloading import run_by_size
from gateway.guard import programs
from gateway.guard.audit_context import code_of
from gateway.guard.budgets.ledger import ZERO, Ledger
from gateway.guard.conversation import mcp_approvals
from gateway.guard.judging.pending import Pending
from gateway.guard.request_state import RequestState
from gateway.model.verdicts import strictest
from gateway.state.transaction import Transaction


class Hosted:
    def __init__(self, state: RequestState, response_id: str, size: int) -> None:
        self._size = size
        self._state = state
        self._response_id = response_id
        self._calls: list[tuple[Pending, str | None]] = []

    def add(self, pending: Pending, approval_id: str | None) -> None:
        pending.logged_tool, pending.logged_id = clean(pending.call.tool), clean(pending.call.call_id)
        self._calls.append((pending, approval_id))

    async def judge(self) -> None:
        """Policy says what each costs, and how its result marks the conversation for the calls beside it."""
        if not self._calls:
            return
        state, calls = self._state, [pending for pending, _ in self._calls]
        judgement = await state.policy.judge(state.scene(), [], [call.case(state.toolbox, None) for call in calls])

        def decide() -> None:
            for pending, decision in zip(calls, judgement.calls, strict=True):
                pending.decide(state, decision)

        await run_by_size(self._size, decide)
        for tool in {pending.call.tool for pending in calls}:
            state.conversation.learn(state.policy.labels_of(tool))

    def record(self, tx: Transaction, ledger: Ledger) -> None:
        state, run = self._state, ledger.run
        for pending, approval_id in self._calls:
            call, finding, cost = pending.call, None, ZERO
            program = state.programs.get(call.program_id or "")
            if approval_id is None or not mcp_approvals.use(tx, state.principal, approval_id, call):
                finding, cost = strictest(pending.decision.findings), pending.decision.cost_usd
                run.overrun = ledger.count_call(program, pending.decision) or run.overrun
                if program:
                    programs.note_call(program, pending.logged_tool, None)
            event = CallObserved(
                response_id=clean(self._response_id),
                call_id=pending.logged_id,
                tool=pending.logged_tool,
                caller=call.caller,
                code=code_of(finding),
                arguments=pending.logged_arguments or None,
                approval_id=approval_id and clean(approval_id),
                run_calls=int(run.used.get("calls", ZERO)),
                run_cost_usd=float(run.used.get("cost_usd", ZERO)),
                tool_cost_usd=float(cost),
            )
            state.audit.add(tx, event, program, [pending.explained[finding]] if finding else ())
