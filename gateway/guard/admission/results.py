"""Checks each result once on its way upstream, and gives the same verdict on every replay, wherever it stands."""

from collections.abc import Sequence
from decimal import Decimal

from msgspec import Struct, field
from msgspec.structs import replace

from gateway.audit.events import ResultChecked
from gateway.audit.sanitise import clean, clean_message
from gateway.facts.fields import has_fields, joined
from gateway.facts.free_text import form_of_result
from gateway.facts.offloading import give_way, run_by_size, slices
from gateway.guard import programs
from gateway.guard.admission.redacting import QuotingMessage, Redacted
from gateway.guard.audit_context import code_of, verdict_of
from gateway.guard.budgets.ledger import Ledger
from gateway.guard.conversation.anchors import result_digest
from gateway.guard.conversation.quotes import Quote
from gateway.guard.conversation.sources import Passed
from gateway.guard.request_state import RequestState
from gateway.model.items import Result
from gateway.model.verdicts import Finding, ResultCase, ResultDecision, strictest
from gateway.state.records import Checked, ProgramRecord, SeenItem
from gateway.state.transaction import Transaction

_FORM_RULES = ("results.schema", "results.redact")
"""These ask for JSON of the tool's own form, which a placeholder or a shortened result cannot have."""
_MOST_VERSIONS = 64
"""Of one call's result, whose verdicts are kept. One that has been forgotten is checked and counted anew."""
_HASHED_AT_ONCE = 2**20
_READ_AT_ONCE = 8 * 2**10
"""This many characters are hashed, or else parsed and searched, on the event loop."""


class _Delivery(Struct):
    """One result in a request: an item of the history, or a `quote` in the message at that index."""

    at: int
    result: Result
    call: SeenItem
    tool: str
    digest: str
    quote: Quote | None


class Fresh(Struct):
    """A result that has no verdict yet. All that takes time with its size is worked out before the transaction."""

    delivery: _Delivery
    case: ResultCase
    decision: ResultDecision = field(default_factory=ResultDecision)
    redacted: Redacted | None = None
    logged_digest: str = ""
    form: str | None = None


class Results:
    def __init__(self, state: RequestState) -> None:
        self.replaced: dict[int, Finding] = {}
        self.redacted: dict[int, Redacted] = {}
        self.reworded: dict[int, str] = {}
        """The new text of each message that quotes what must not go upstream."""
        self.stop: Finding | None = None
        self.fresh: list[Fresh] = []
        """These are recorded in their order, and may be a slice at a time."""
        self._state = state
        self._labelled: set[object] = set()
        conversation, history = state.conversation, state.conversation.history
        self._void = conversation.approvals.void
        self._programs = {program.id: call_id for call_id, program in state.programs.items()}
        self._last_user, self._last_answer = max(history.users, default=0), max(history.answers, default=0)
        self._last_other = next((at for at in reversed(range(len(history.items))) if at not in history.results), 0)
        for index, result in history.results.items():
            call, made = conversation.seen[index], history.call_of.get(index)
            self._sort(index, result, call, call.tool if made is None else history.calls[made].tool)
        self._messages = {at: QuotingMessage(state, quoting) for at, quoting in conversation.quoting.items()}
        for index, message in self._messages.items():
            for quote in message.quotes:
                if quote.result and quote.call:
                    self._sort(index, quote.result, quote.call, quote.call.tool, quote)

    def has_news(self) -> bool:
        """Returns whether there is anything to record."""
        return bool(self.fresh or self.stop)

    async def judge(self) -> None:
        state = self._state
        for number, part in enumerate(slices(self.fresh) if self.fresh else ()):
            if number:
                await give_way()
            cases = [self._with_program(one) for one in part]
            for one, decision in zip(part, await state.policy.check(state.scene(), cases), strict=True):
                is_lost = one.delivery.at in state.conversation.lost
                one.decision = replace(decision, labels=tuple(sorted(state.policy.labels))) if is_lost else decision
        is_read = not state.enforcing or any(one.decision.findings or one.decision.redaction for one in self.fresh)
        size = sum(200 + one.case.size for one in self.fresh)
        await run_by_size(size, self._prepare, _READ_AT_ONCE if is_read else _HASHED_AT_ONCE)

    def record(self, tx: Transaction, ledger: Ledger, part: Sequence[Fresh]) -> None:
        tx.find(SeenItem, "id", {one.delivery.call.id for one in part})  # One query loads them all.
        for one in part:
            delivery, call = one.delivery, tx.update(one.delivery.call)
            if delivery.digest not in call.results:  # Else a request that ran beside this one has just checked it.
                _make_room(call.results)
                call.results[delivery.digest] = self._settle(tx, ledger, one)
            checked = call.results[delivery.digest]
            redacted = one.redacted if checked.redaction == one.decision.redaction else None
            self._apply(delivery, checked, self._state.conversation.turn_start, redacted)
        self._state.conversation.record(tx, ledger.run)

    async def rewrite(self) -> None:
        """Works out what each result and message goes upstream as, so that editing the request takes no time."""

        def work() -> None:
            for redacted in self.redacted.values():
                redacted.content()
            self.reworded = {at: new for at, one in self._messages.items() if (new := one.reworded()) is not None}

        size = sum(redacted.unread for redacted in self.redacted.values())
        size += sum(quote.end - quote.start for message in self._messages.values() for quote in message.quotes)
        await run_by_size(size, work, _READ_AT_ONCE)

    def _sort(self, index: int, result: Result, call: SeenItem, tool: str, quote: Quote | None = None) -> None:
        void = self._void.get(result.call_id) if result.approves else None
        delivery = _Delivery(index, result, call, tool, result_digest(call, result, void.code if void else ""), quote)
        if checked := call.results.get(delivery.digest):
            self._apply(delivery, checked, self._last_user)
            return
        case = ResultCase(
            result=result,
            size=len(result.content.encode()),
            tool_name=tool,
            caller=call.caller,
            tool=self._state.toolbox.declared.get(tool),
        )
        self.fresh.append(Fresh(delivery, case))

    def _with_program(self, fresh: Fresh) -> ResultCase:
        program = self._program_of(call := fresh.delivery.call)
        return replace(fresh.case, inner=call.inner, program=programs.facts(program) if program else None)

    def _prepare(self) -> None:
        for one in self.fresh:
            result, findings = one.delivery.result, one.decision.findings
            kept = tuple(finding for finding in findings if finding.rule not in _FORM_RULES)
            if kept != findings and self._may_be_trimmed(one.delivery):
                one.decision = replace(one.decision, findings=kept)
            if one.decision.redaction and not strictest(one.decision.findings):
                redacted = Redacted(result, one.delivery.digest, one.decision.redaction)
                one.redacted = redacted if redacted.content() != result.content else None
            one.logged_digest = self._state.keys.digest(result.content.encode())
            if not (self._state.enforcing or result.approves):
                one.form = form_of_result(joined(result.content, is_text=result.is_text))  # `policy learn` reads it.

    def _may_be_trimmed(self, delivery: _Delivery) -> bool:
        """Returns whether the result has been delivered before, so that the application may have cleared or cut it."""
        call, result = delivery.call, delivery.result
        if call.seen_at is None and delivery.at < self._last_answer:
            return True
        if all(checked.denial and checked.enforced for checked in call.results.values()):
            return False
        # A request that was too long is sent again with its last results cut. A program would compute on those.
        is_cut = call.caller == "direct" and not has_fields(result.content, is_text=result.is_text)
        return is_cut or delivery.at < self._last_other

    def _settle(self, tx: Transaction, ledger: Ledger, fresh: Fresh) -> Checked:
        delivery, case, decision = fresh.delivery, fresh.case, fresh.decision
        state, call, result = self._state, delivery.call, delivery.result
        carried = tx.get(ProgramRecord, call.carries) if call.carries else None
        program = self._program_of(call) or (carried and ledger.open(carried))
        finding = (call.denial or self._void.get(result.call_id)) if result.approves else None
        finding = finding or (carried.objection if carried and carried.status == "stopped" else None)
        finding = finding or strictest(decision.findings)
        is_counted = call.seen_at is not None or delivery.at >= state.conversation.turn_start
        if finding is None and not result.approves and is_counted:
            finding = ledger.reserve(ledger.charges(program, {"result_bytes": Decimal(case.size)}))
        if finding and program:
            program.had_denial = True
        finding = finding and state.audit.explained(finding, delivery.tool)
        labels = () if finding else decision.labels
        shown = finding or strictest(decision.findings, enforced=False)
        redaction = decision.redaction if fresh.redacted and not finding else None
        event = ResultChecked(
            enforced=shown is None or shown.enforced,
            redacted=redaction is not None,
            call_id=clean(result.call_id),
            tool=clean(delivery.tool),
            verdict=verdict_of(shown),
            code=code_of(shown),
            message=clean_message(shown.message) if shown else None,
            result_bytes=case.size,
            result_digest=fresh.logged_digest,
            duration_ms=None if call.seen_at is None else round((tx.now - call.seen_at) * 1000),
            labels=labels,
            result_form=fresh.form,
        )
        owner = program or (tx.get(ProgramRecord, call.program) if call.program else None)
        state.audit.add(tx, event, owner, [shown, *decision.findings] if shown else ())
        if finding and program and finding.verdict == "stop":
            programs.stop(tx, state.audit, [program], finding)
        if carried:
            programs.end(tx, state.audit, tx.add(carried), "completed")
        return Checked(finding, state.enforcing, redaction, labels)

    def _apply(self, delivery: _Delivery, checked: Checked, stops_from: int, redacted: Redacted | None = None) -> None:
        """What upstream has once been sent, it is always sent, whichever mode the gateway is in now."""
        conversation, tool, call = self._state.conversation, delivery.tool, delivery.call
        denial = checked.denial if checked.enforced else None
        if denial is None and (kind := (tool, call.inner, checked.labels)) not in self._labelled:
            self._labelled.add(kind)
            conversation.learn([*checked.labels, *self._state.policy.labels_of(tool, call.inner)])
        elif denial and denial.verdict == "stop" and delivery.at >= stops_from:
            self.stop = denial
        if checked.redaction and not redacted:
            redacted = Redacted(delivery.result, delivery.digest, checked.redaction)
        if (sources := conversation.sources) and not (checked.denial or delivery.result.approves):
            can_vouch = call.seen_at is not None and delivery.quote is None
            sources.passed(
                Passed(delivery.at, delivery.result, tool, delivery.digest, checked.redaction, redacted, can_vouch)
            )
        if delivery.quote:
            self._messages[delivery.at].verdicts[delivery.quote.start] = checked
        elif denial:
            self.replaced[delivery.at] = denial
        elif redacted and checked.enforced:
            self.redacted[delivery.at] = redacted

    def _program_of(self, call: SeenItem) -> ProgramRecord | None:
        return self._state.programs.get(self._programs.get(call.program or "", ""))


def _make_room(results: dict[str, Checked]) -> None:
    """Forgets the oldest verdict that repeats an earlier one's outcome and labels, so that no label is lost."""
    if len(results) >= _MOST_VERSIONS:
        kinds = set()
        for digest, checked in results.items():
            if (kind := (checked.denial is None, checked.enforced, checked.labels)) in kinds:
                del results[digest]
                return
            kinds.add(kind)
