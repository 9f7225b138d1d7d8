"""Writes down what the application is shown and what is hidden from it, so that later requests can be put right."""

from collections.abc import Iterable, Sequence
from functools import partial

from msgspec.structs import replace

from gateway.facts import jsontext
from gateway.facts.digests import call_digest
from gateway.facts.offloading import slices
from gateway.guard.conversation import askers, mcp_approvals, phrases, runs
from gateway.guard.conversation.anchors import Anchor, key_for, likeness
from gateway.guard.conversation.stored import conversation_id, hidden_key, note_id
from gateway.guard.request_state import RequestState
from gateway.model.items import Call, Item, Other, Program, ProgramOutput, Response, is_opaque
from gateway.model.rulings import Answers, Ruling
from gateway.model.verdicts import Finding
from gateway.state.records import HiddenBatch, HiddenCall, Job, Reply, SeenItem, new_id
from gateway.state.transaction import Transaction, Writing

_NOT_APPENDED = ("failed", "cancelled")
"""Upstream adds a request's items to its conversation only once the response is complete."""
_MOST_REWRITTEN = 100
"""More hidden calls than this move out of their reply, which is written again at each round."""
_MOST_BYTES_INSIDE = 2**20
"""A larger batch is kept apart from the start, so that it is written once."""


class ReplyRecorder:
    """A recorder keeps one reply, over all the upstream responses that it is made of."""

    def __init__(self, state: RequestState) -> None:
        self.reply: Reply | None = None
        self._state = state
        self._messages: list[tuple[str, Anchor]] = []
        self._preamble = ""
        """The text that goes with the next call that is shown."""

    def prepare(self, response: Response, hidden: Answers, stop: Finding | None) -> tuple[Ruling, list[Writing]]:
        """Returns the ruling, and what writes it down, in order. Only the last part changes the stored reply."""
        reply = self._reply_to(response.id)
        batch = HiddenBatch(calls=[], end=0, siblings=[], reasoning=[])
        shown: list[Item] = []
        unseen: list[tuple[Call, int, Finding | None]] = []
        for index, item in enumerate(response.output):
            position = reply.length + len(shown)
            if isinstance(item, Call) and index in hidden:
                unseen.append((item, position, hidden[index]))
                continue
            shown.append(item)
            if isinstance(item, Call):
                batch.siblings.append(position)
            elif isinstance(item, Other) and item.kind == "reasoning":
                batch.reasoning.append(position)
        batch.end = reply.length + len(shown)
        # An incomplete response has hit a limit of the application's own, which asking again would overrun.
        batch.answered = not batch.siblings and response.status == "completed"
        owes = not stop and any(call.answerable for call, _, _ in unseen)
        ruling = Ruling(hidden=hidden, go_on=owes and batch.answered)
        self._preamble = response.preamble

        def hide(tx: Transaction, part: Sequence[tuple[Call, int, Finding | None]]) -> None:
            self._forget_unfinished(tx, reply, [call for call, _, _ in part])
            batch.calls += [own for one in part for own in self._hide(tx, *one)]

        def finish(tx: Transaction) -> None:
            self.begin(tx, response.id)
            self._note(tx, response.made)
            if owes:
                _add_hidden(tx, reply, batch)
            self._finish(tx, reply, response, shown, batch, ruling, stop)

        hides = owes or bool(reply.hidden)
        return ruling, [
            *(partial(hide, part=part) for part in slices(unseen) if part),
            *(partial(self._remember, reply=reply, shown=part, hides=hides) for part in slices(shown) if part),
            finish,
        ]

    def _finish(
        self,
        tx: Transaction,
        reply: Reply,
        response: Response,
        shown: Sequence[Item],
        batch: HiddenBatch,
        ruling: Ruling,
        stop: Finding | None,
    ) -> None:
        state = self._state
        for item in shown:
            if isinstance(item, ProgramOutput):
                state.programs.pop(item.call_id, None)
        if any(map(is_opaque, shown)):
            reply.late_tools = state.toolbox.kept()
        reply.stop, reply.programs = stop, self._paused()
        reply.tokens = response.usage.tokens or reply.tokens
        if response.status in _NOT_APPENDED:
            self.carry_debts(tx, paid=False)
        else:
            self.keep_conversation(tx, state.request.conversation, batch.calls)
            mcp_approvals.forget_written(tx, state.principal, state.request.conversation)
        self._note_run(tx, shown, ruling, stop)
        if state.job and ruling.go_on:
            job = tx.add(state.job)
            job.wait, job.answers, job.spoken = None, dict(ruling.hidden), state.conversation.reader.spoken
        elif state.job:
            tx.delete(Job, state.job.id)

    def withhold(self, tx: Transaction, response: Response, denial: Finding) -> None:
        """This response has no ruling, and may never get one. A conversation keeps its calls all the same."""
        calls = [item for item in response.output if isinstance(item, Call)]
        if self.reply:
            self._forget_unfinished(tx, self.reply, calls)
        if conversation := self._state.request.conversation:
            self.keep_conversation(tx, conversation, [own for call in calls for own in self._hide(tx, call, 0, denial)])
            mcp_approvals.forget_written(tx, self._state.principal, conversation)

    def bar(self, tx: Transaction, upstream_id: str, stop: Finding) -> None:
        """Has the run, and any read or sequel of the reply, refused before the response is written down."""
        state = self._state
        self.begin(tx, upstream_id).stop = stop
        runs.stop(tx.update(state.run), state.conversation.said, stop)
        if state.job:
            tx.delete(Job, state.job.id)

    def note_lost(self, tx: Transaction, response: Response) -> None:
        """The response was never judged, but a stream has shown its id, and upstream may have stored it."""
        self._note(tx, filter(None, [response.id, *response.made]))

    def _note(self, tx: Transaction, upstream_ids: Iterable[str]) -> None:
        for upstream_id in upstream_ids:
            self._attribute(tx, upstream_id)
            id = note_id(self._state.principal, upstream_id)
            tx.add(SeenItem(id=id, key=None, item_key=None, place="", run_id=self._state.run.id, seen_at=None))

    def note_added(self, tx: Transaction, conversation: str) -> None:
        """Upstream has put the request's items in this conversation."""
        state = self._state
        for index, seen in state.conversation.seen.items():
            # It gives a call without an id a new one, under which the call must still be known.
            if isinstance(call := state.request.history[index], Call) and call.item_id is None:
                tx.update(seen).item_key = None
        state.conversation.name(conversation)
        state.conversation.record(tx, tx.update(state.run))
        self.keep_conversation(tx, conversation)

    def stop(self, tx: Transaction, finding: Finding) -> None:
        if self.reply:
            tx.add(self.reply).stop = finding
            runs.stop(tx.update(self._state.run), self._state.conversation.said, None)
            self.leave_unanswered(tx, finding)

    def leave_unanswered(self, tx: Transaction, denial: Finding) -> None:
        """The gateway will not send its answers to the latest calls, so they go with the application's next request."""
        assert self.reply
        tx.delete(Job, Job.id_for(tx.add(self.reply).id))
        for batch in tx.add(_with_latest_calls(tx, self.reply)).hidden[-1:]:
            batch.answered = False
            for call in batch.calls:
                call.denial = call.denial or denial
            self.keep_conversation(tx, self._state.request.conversation, batch.calls)

    def begin(self, tx: Transaction, upstream_id: str) -> Reply:
        """A reply goes by the id of its first response, because a stream has already shown that one."""
        state = self._state
        reply = tx.add(self._reply_to(upstream_id))
        reply.run_id, reply.programs, reply.previous_id = state.run.id, self._paused(), state.request.previous_id
        if state.request.kept:
            reply.late_tools = state.toolbox.kept()
        if reply.parts[-1:] != [upstream_id]:
            reply.parts.append(upstream_id)
            self._attribute(tx, upstream_id)
        if sources := state.conversation.sources:
            sources.note_run(tx, state.run.id)
            if state.request.kept:
                sources.keep(tx, reply.id)
        return reply

    def carry_debts(self, tx: Transaction, *, paid: bool) -> None:
        """What a conversation was owed went with this request. It counts as paid unless the response comes to grief."""
        state = self._state
        if conversation := state.request.conversation:
            known = tx.get(Reply, conversation_id(state.principal, conversation))
            # What is marked as paid was paid by an earlier request, unless this one is the job that marked it.
            batches = [batch for batch in known.hidden if state.job or not batch.answered] if known else []
            self._note_standing(tx, conversation, [call for batch in batches for call in batch.calls], paid=paid)

    def keep_conversation(self, tx: Transaction, conversation: str | None, owed: Sequence[HiddenCall] = ()) -> None:
        """Upstream has taken the request, and with it whatever was owed before."""
        if (id := self._note_standing(tx, conversation, owed)) and (sources := self._state.conversation.sources):
            sources.keep(tx, id)

    def _note_standing(
        self, tx: Transaction, conversation: str | None, owed: Sequence[HiddenCall], *, paid: bool = False
    ) -> str | None:
        """Returns the id of the conversation's record."""
        if conversation:
            state = self._state
            askers.claim(tx, askers.of_stored(conversation), state.principal, state.asker)
            id = conversation_id(state.principal, conversation)
            running = {
                call_id: program.id for call_id, program in state.programs.items() if program.status != "stopped"
            }
            hidden = [HiddenBatch(calls=list(owed), end=0, siblings=[], reasoning=[], answered=paid)]
            late_tools = state.toolbox.kept()
            latest = self.reply if self.reply and self.reply.tokens else tx.get(Reply, id)
            tx.add(
                Reply(
                    id=id,
                    key=id,
                    run_id=state.run.id,
                    hidden=hidden,
                    programs=running,
                    late_tools=late_tools,
                    tokens=latest.tokens if latest else 0,
                    calls=last.calls if (last := self.reply or latest) else [],
                )
            )
            return id
        return None

    def _reply_to(self, upstream_id: str) -> Reply:
        key = key_for(self._state.principal, "reply", upstream_id)
        self.reply = self.reply or Reply(id=new_id("reply"), key=key, run_id=self._state.run.id)
        return self.reply

    def _forget_unfinished(self, tx: Transaction, reply: Reply, calls: Sequence[Call]) -> None:
        """A request that took this job further, and was cut off, may have marked these calls as released."""
        if self._state.job:
            keys = {key_for(self._state.principal, "call", call.call_id) for call in calls}
            for seen in tx.find(SeenItem, "key", keys):
                if seen.reply == reply.id and seen.position >= reply.length:
                    tx.delete(SeenItem, seen.id)

    def _attribute(self, tx: Transaction, upstream_id: str) -> None:
        askers.note(tx, askers.of_stored(upstream_id), self._state.principal, self._state.asker)

    def _paused(self) -> dict[str, str]:
        return {call_id: program.id for call_id, program in self._state.programs.items()}

    def _hide(self, tx: Transaction, call: Call, position: int, denial: Finding | None) -> Iterable[HiddenCall]:
        """Nothing, for a call that there is no way to answer."""
        state = self._state
        key = hidden_key(call.call_id)
        tx.add(SeenItem(id=f"mark_0{key}", key=key, item_key=None, place="", run_id=state.run.id, seen_at=None))
        if not call.answerable:
            return ()
        return [
            HiddenCall(
                position, call.call_id, jsontext.dumps(call.original), denial, call.program_id, state.request.api
            )
        ]

    def _note_run(self, tx: Transaction, shown: Sequence[Item], ruling: Ruling, stop: Finding | None) -> None:
        state, run = self._state, tx.update(self._state.run)
        spoken = [item for item in shown if isinstance(item, Call) or (isinstance(item, Other) and item.text)]
        # An application that asks for a summary in mid-run says so or offers no tools, and the run goes on after it.
        is_aside = state.request.asks_for_summary or (state.conversation.said and not state.toolbox.declared)
        has_more = ruling.go_on or bool(spoken and isinstance(spoken[-1], Call))
        is_final = not (has_more or is_aside or (shown and all(map(is_opaque, shown))))
        if (has_more or is_final) and not state.conversation.is_subagent:
            run.midway = has_more
        if stop:
            runs.stop(run, state.conversation.said, stop)
        elif run.stop is None:
            run.stopped_on = None
        state.conversation.record(tx, run)
        if len(self._messages) > 1 and not ruling.go_on:
            # An SDK's `output_text`, which applications keep as one message.
            self._add_text(tx, "".join(text for text, _ in self._messages), self._messages[0][1])

    def _remember(self, tx: Transaction, reply: Reply, shown: Sequence[Item], hides: bool) -> None:
        state = self._state
        for item, anchor in zip(shown, state.conversation.reader.anchors(shown), strict=True):
            position, reply.length = reply.length, reply.length + 1
            if isinstance(item, Other) and item.kind == "reasoning" and not (hides or state.request.kept):
                continue  # Nothing can refer to it, and nothing is restored beside it.
            seen = self._add(tx, item, anchor)
            if isinstance(item, Call) and state.request.kept:
                reply.calls.append(seen.id)
            if state.asker.tenant and state.request.kept and (item_id := getattr(item, "item_id", None)):
                self._attribute(tx, item_id)
            seen.reply, seen.position, seen.hides = reply.id, position, hides
            if isinstance(item, Other) and item.kind == "message":
                self._messages.append((item.text, anchor))
            elif isinstance(item, Call) and self._preamble.strip():
                self._add_text(tx, self._preamble, anchor)
                self._preamble = ""

    def _add_text(self, tx: Transaction, text: str, anchor: Anchor) -> None:
        """Records text that is no item of the response, as a message that stands at this anchor."""
        key = key_for(self._state.principal, anchor.question, text)
        self._add(tx, Other(kind="message", text=text), replace(anchor, key=key, item_key=None, saying=""))

    def _add(self, tx: Transaction, item: Item, anchor: Anchor) -> SeenItem:
        state = self._state
        seen = SeenItem(
            id=new_id(next(reversed(likeness(state.principal, item, anchor, state.conversation.tenant_key)), "mark")),
            key=anchor.key,
            item_key=anchor.item_key,
            place=anchor.place,
            run_id=state.run.id,
            seen_at=tx.now,
            ends=isinstance(item, ProgramOutput),
            tenant=state.conversation.tenant_key,
        )
        if isinstance(item, Other) and item.kind == "message":
            seen.labels = sorted(state.conversation.labels)
            state.conversation.phrases |= phrases.latest(state.principal, [item])
        if isinstance(item, Call):
            seen.tool, seen.caller, seen.digest = state.toolbox.name_to_keep(item.tool), item.caller, call_digest(item)
            seen.carries, seen.inner = state.carried.get(item.call_id, (None, ()))
        if isinstance(item, Call | Program | ProgramOutput):
            program = state.programs.get((item.program_id or "") if isinstance(item, Call) else item.call_id)
            seen.program = program.id if program else None
        return tx.add(seen)


def _add_hidden(tx: Transaction, reply: Reply, batch: HiddenBatch) -> None:
    if sum(len(call.original) for call in batch.calls) > _MOST_BYTES_INSIDE:
        reply.hidden.append(batch)
        _move_out(tx, reply)
        batch = replace(batch, calls=[])  # The reply still shows that it hides something.
    elif sum(len(earlier.calls) for earlier in reply.hidden) > _MOST_REWRITTEN:
        _move_out(tx, reply)
    reply.hidden.append(batch)


def _move_out(tx: Transaction, reply: Reply) -> None:
    id = new_id("hidden")  # It sorts far from new replies, because SQLite reads a whole record to compare its key.
    reply.earlier.append(tx.add(Reply(id=id, key=id, run_id=reply.run_id, hidden=reply.hidden)).id)
    reply.hidden = []


def _with_latest_calls(tx: Transaction, reply: Reply) -> Reply:
    """Returns the record whose last batch has the calls that were hidden last."""
    is_apart = reply.earlier and not reply.hidden[-1].calls
    return (tx.get(Reply, reply.earlier[-1]) if is_apart else None) or reply
