"""What the gateway remembers of the conversation that a request belongs to.

The evidence, from strongest to weakest: an id for the conversation or its last response; an item that the gateway has
seen, or a call id that a message quotes; text that it relayed. Labels are the union over all that match. What the model
is said to have read or written, and the gateway has no record of, is doubted.
"""

from collections.abc import Iterable, Mapping
from itertools import starmap

from gateway.audit.sanitise import clean
from gateway.guard.conversation import askers, naming, phrases, quotes, runs
from gateway.guard.conversation.anchors import Anchor, Reader, is_stock_message, tenant_key
from gateway.guard.conversation.history import History
from gateway.guard.conversation.lineage import DOUBT, Lineage
from gateway.guard.conversation.matching import Matching
from gateway.guard.conversation.mcp_approvals import McpApprovals, recall_approvals
from gateway.guard.conversation.restoring import restorations
from gateway.guard.conversation.sources import Sources
from gateway.guard.conversation.stored import conversation_id, find_reply, named_id, note_id, with_all_hidden
from gateway.model.askers import NOBODY, Asker
from gateway.model.items import Request
from gateway.model.rulings import Restored
from gateway.model.verdicts import Finding
from gateway.policy.policy import Policy
from gateway.state.records import AgentSession, HiddenCall, NamedConversation, ProgramRecord, Reply, Run, SeenItem
from gateway.state.transaction import Transaction


class Conversation:
    def __init__(
        self, principal: str, request: Request, within: "Conversation | None" = None, asker: Asker = NOBODY
    ) -> None:
        """A request `within` another's conversation adds to a response that is under way, and shares its run."""
        self.reader = Reader(principal, request.previous_id or request.conversation)
        self.history = History(request.history)
        self.anchors: list[Anchor] = []
        self.labels: set[str] = within.labels if within else set()
        self.names: set[str] = set(within.names) if within else set()
        """The records of the ids that it goes by."""
        self.phrases: set[str] = set()
        self.lineage = Lineage()
        self.sources: Sources | None = within.sources if within else None
        """Where its values came from. None if nothing asks."""
        self.previous: Reply | None = None
        self.seen: dict[int, SeenItem] = {}
        """By index in the history. A result has the record of its call."""
        self.lost: set[int] = set()
        """The results whose calls cannot be told from many with the same id. Each may be any tool's."""
        self.quoting: Mapping[int, quotes.Quoting] = {}
        self.unseen: list[Reply] = []
        """The replies whose history upstream has, and the request does not show."""
        self.approvals = McpApprovals()
        self.said = ""
        self.turn_start = -1
        self.starts_run = True
        self.is_subagent = False
        """A subagent works in its conversation's latest run, and neither begins nor ends one."""
        self.drives_run = request.generates
        """Whether refusing this request ends its run."""
        self.run: Run | None = None
        """As it was last recorded."""
        self._principal, self._request, self._within = principal, request, within
        self._hiding: dict[str, Reply] = {}
        self._released: dict[int, SeenItem] = {}
        """Those of `seen` that the gateway gave out itself, and did not adopt."""
        self._latest_made = -1
        """The index of the last of those that is no result."""
        self._ids = [request.conversation] if request.conversation else []
        self.identify(asker.inheriting(within.asker) if within else asker)

    def identify(self, asker: Asker) -> None:
        self.asker, self.tenant_key = asker, tenant_key(self._principal, asker.tenant)
        self.name(asker.conversation_id)

    def name(self, id: str | None) -> None:
        if id and id not in self._ids:
            self._ids.append(id)
        self.names -= self._untenanted_names()
        self.names |= {named_id(self._principal, id, self.asker.tenant) for id in self._ids}

    @property
    def is_unasked(self) -> bool:
        """Whether upstream began this response itself, after steering that has been admitted."""
        return self._within is not None and self.drives_run

    @property
    def hidden_calls(self) -> list[HiddenCall]:
        """These are all that may have to be restored."""
        replies = [*self._hiding.values(), *([self.previous] if self.previous else [])]
        return [call for reply in replies for batch in reply.hidden for call in batch.calls]

    @property
    def given_approvals(self) -> set[str]:
        """These are the application's, and those of the gateway's own that may be restored."""
        return self.history.approved | {call.call_id for call in self.hidden_calls if not call.denial}

    def read(self) -> bool:
        """Works out the keys of the history's items. Returns whether there is anything to look up."""
        history = self.history
        self.anchors = self.reader.anchors(history.items)
        self.phrases = phrases.latest(self._principal, history.answers.values())
        follows = self._request.previous_id or self.names or self._within
        if follows or any(anchor.key or anchor.item_key for anchor in self.anchors):
            return True
        self.said = runs.tail_of(history, -1, "").said
        return any(map(quotes.may_quote, history.messages.values()))

    def load(self, tx: Transaction, policy: Policy) -> tuple[Run, dict[str, ProgramRecord]]:
        """Returns the request's run, and the programs that it would resume, by call id. It only reads."""
        previous_run = self._load_previous(tx)
        if previous_run and not self._follow(tx, previous_run):
            previous_run = None
        latest = self.previous or (self._within.previous if self._within else None)
        matching = self._match(tx, latest)
        if self._inherit(tx):
            matching = self._match(tx, latest)
        named = tx.find(NamedConversation, "id", self.names)
        # A conversation that first names its tenant now keeps the labels that it had without one.
        before = tx.find(NamedConversation, "id", () if named else self._untenanted_names())
        self.labels.update(*(record.labels for record in before))
        self._load_replies(tx)
        earlier = self._gather_labels(tx, matching, previous_run, policy)
        self.labels.update(*(record.labels for record in named))
        self._recall_phrases(tx, matching, earlier)
        if self._is_doubted(tx, matching, previous_run, is_named=bool(named or self._within)):
            self.labels.add(DOUBT)
        run = self._run(tx, previous_run, named)
        if self.starts_run:
            # Text that several were told names no run.
            sure = {at: seen for at, seen in self._released.items() if len(matching.alike.get(at, ())) < 2}
            sure |= {at: message.calls[-1] for at, message in self.quoting.items() if message.calls}
            run.first_run = naming.first_run(tx, previous_run, sure)
        self._note_lineage(matching, run, earlier, {record.id for record in named if not record.is_unlogged})
        self._recall_sources(tx, matching, run, named, previous_run)
        return run, self._paused(tx)

    def load_approvals(self, tx: Transaction) -> None:
        self.approvals = recall_approvals(tx, self._principal, self.history, self.anchors, self.given_approvals)

    def learn(self, labels: Iterable[str]) -> None:
        """Adds what the model is about to read. The next `record` keeps it."""
        self.labels.update(labels)

    def record(self, tx: Transaction, run: Run) -> None:
        """Writes the labels to the stored run and to each id that it goes by, and takes in what others wrote there."""
        self.run, self.lineage.run_id = run, run.id
        run.names = run.names - self._untenanted_names() | self.names
        run.phrases |= self.phrases
        self._note_asker(tx, run)
        named = [tx.update(NamedConversation(id=id, is_unlogged=True)) for id in sorted(run.names)]
        for record in named:
            record.run_id = run.id
        self.labels |= share_labels([run, *named], self.labels)

    def stop(self, run: Run) -> Finding | None:
        """Returns the earlier stop that this request would get round."""
        return (self.previous.stop if self.previous else None) or (run.stop if self._request.generates else None)

    def restorations(self) -> tuple[Restored, ...]:
        return restorations(self._request, self.history, self.previous, self.seen, self._hiding, self.approvals)

    def upstream_previous_id(self) -> str | None:
        """Returns the upstream response that the request's own `previous_id` stands for, if they differ."""
        latest = self.previous.parts[-1] if self.previous and self.previous.parts else None
        return latest if latest != self._request.previous_id else None

    def _untenanted_names(self) -> set[str]:
        """Returns what a tenant's ids would stand for with no tenant. Nothing of a tenant's is written there."""
        return {named_id(self._principal, id) for id in self._ids if self.asker.tenant}

    def _match(self, tx: Transaction, latest: Reply | None) -> Matching:
        principal, history = self._principal, self.history
        matching = Matching(tx, principal, history, self.anchors, latest, self.tenant_key)
        self.seen, self.lost = matching.seen, matching.lost
        self._released = {at: seen for at, seen in self.seen.items() if seen.seen_at}
        self._latest_made = max(self._released.keys() - history.results.keys(), default=-1)
        relayed = {*self.seen, *matching.alike, *matching.vague}
        self.quoting = quotes.find(tx, principal, history, relayed, self.tenant_key)
        return matching

    def _follow(self, tx: Transaction, run_id: str) -> bool:
        """Inherits who asked for this run. Returns False if that was another tenant."""
        earlier = askers.recall(tx, askers.of_run(run_id))
        self.identify(self.asker.inheriting(earlier))
        return not self.asker.is_foreign_to(earlier)

    def _inherit(self, tx: Transaction) -> bool:
        """Fills in who asked, from the history and then from the id. Returns whether that gave the tenant."""
        tenant, history = self.asker.tenant, self._request.history
        evidence = {at: message.calls[-1] for at, message in self.quoting.items() if message.calls}
        evidence |= self._released
        # A stock phrase may be another user's, even if only one is on record.
        telling = (at for at in sorted(evidence, reverse=True) if not is_stock_message(history[at]))
        if (at := next(telling, None)) is not None:
            self._follow(tx, evidence[at].run_id)
        for id in list(self._ids):
            name = named_id(self._principal, id, self.asker.tenant)
            self.identify(self.asker.inheriting(askers.recall(tx, askers.of_name(name))))
        return tenant != self.asker.tenant

    def _note_asker(self, tx: Transaction, run: Run) -> None:
        askers.note(tx, askers.of_run(run.id), self._principal, self.asker)
        for name in self.names:
            askers.note(tx, askers.of_name(name), self._principal, self.asker)
        for name in self._untenanted_names():
            askers.share(tx, askers.of_name(name), self._principal, self.asker)

    def _load_previous(self, tx: Transaction) -> str | None:
        """Returns the run of the response or conversation that the request follows on from."""
        principal, request = self._principal, self._request
        if request.previous_id:
            self.previous = find_reply(tx, principal, request.previous_id)
            if self.previous is None and (lost := tx.get(SeenItem, note_id(principal, request.previous_id))):
                return lost.run_id
        elif request.conversation:
            self.previous = tx.get(Reply, conversation_id(principal, request.conversation))
        return self.previous.run_id if self.previous else None

    def _load_replies(self, tx: Transaction) -> None:
        hiding = {seen.reply for seen in self.seen.values() if seen.hides and seen.reply}
        opaque = {seen.reply for at in self.history.opaque if (seen := self.seen.get(at)) and seen.reply}
        self._hiding = {reply.id: with_all_hidden(tx, reply) for reply in tx.find(Reply, "id", hiding)}
        self.previous = self.previous and with_all_hidden(tx, self.previous)
        self.unseen = [*tx.find(Reply, "id", opaque), *([self.previous] if self.previous else [])]

    def _gather_labels(
        self, tx: Transaction, matching: Matching, previous_run: str | None, policy: Policy
    ) -> list[Run]:
        """Returns the runs that gave all their labels."""
        quoted = [call for message in self.quoting.values() for call in message.calls]
        # An adopted item is shared by all who bring the same example, so it leads to nobody's run.
        certain = [seen for at, seen in self._released.items() if at not in matching.alike] + quoted
        run_ids = {seen.run_id for seen in certain} | ({previous_run} if previous_run else set())
        earlier = tx.find(Run, "id", run_ids)
        self.labels.update(*(run.labels for run in earlier))
        self.labels.update(*{checked.labels for seen in certain for checked in seen.results.values()})
        # A message has only the labels that all its possible writers had, so no user's reach another.
        self.labels.update(*(set.intersection(*_labels_of(tx, alike)) for alike in matching.alike.values()))
        hosted = (item.call.tool for item in self.history.observed.values())
        tools = {*((tool, ()) for tool in hosted), *((one.tool, one.inner) for one in quoted)}
        self.labels.update(*starmap(policy.labels_of, tools))
        return earlier

    def _note_lineage(self, matching: Matching, run: Run, earlier: list[Run], names: set[str]) -> None:
        """A run that went by one of these `names` is left out, because the name has its labels."""
        history, known = self.history, self._released
        answered = {result.call_id for at, result in history.results.items() if at not in known}
        tools = {call.tool for call in history.calls.values() if call.call_id in answered}
        tools |= {item.call.tool for at, item in history.observed.items() if at not in known}
        ids = {run.id, *(other.id for other in earlier)}
        self.lineage.is_continued = not self.starts_run
        self.lineage.note(
            (other for other in earlier if other.id != run.id and not other.names & names),
            (alike for alike in matching.alike.values() if not all(seen.run_id in ids for seen in alike)),
            map(clean, tools),
        )

    def _recall_phrases(self, tx: Transaction, matching: Matching, earlier: list[Run]) -> None:
        unknown = [at for at, message in self.quoting.items() if not message.calls]
        run_ids = {run.id for run in earlier} | {seen.run_id for alike in matching.alike.values() for seen in alike}
        known = phrases.recalled(tx, self._principal, self._request.history, self.anchors, unknown, run_ids)
        self.quoting = {at: message for at, message in self.quoting.items() if at not in known}

    def _is_doubted(self, tx: Transaction, matching: Matching, previous_run: str | None, *, is_named: bool) -> bool:
        """A conversation that `is_named` by an id already on record has passed here whole, so it may be summarised."""
        request, history, known = self._request, self.history, self._released.keys()
        if (request.previous_id or request.conversation) and not (previous_run or self._within):
            return True
        unknown = {result.call_id for at, result in history.results.items() if at not in known and not result.approves}
        if is_named:
            return bool(unknown and unknown - {call.call_id for call in history.calls.values()})
        if unknown or history.opaque - known or any(not message.is_known for message in self.quoting.values()):
            return True
        if self.quoting or not (known.isdisjoint(history.calls) and known.isdisjoint(history.results)):
            return False
        torn = {at for at, alike in matching.alike.items() if len(set(map(frozenset, _labels_of(tx, alike)))) > 1}
        latest = max(known | (matching.alike.keys() - torn), default=-1)
        return any(at > latest for at in torn | matching.vague)

    def _run(self, tx: Transaction, previous_run: str | None, named: list[NamedConversation]) -> Run:
        history, at = self.history, self._latest_made
        latest = self._released.get(at)
        for index, message in () if previous_run else self.quoting.items():
            for call in message.calls:
                # A summary stands for the latest call that it quotes. A user who quotes one has still spoken.
                if latest is None or (call.seen_at or 0) > (latest.seen_at or 0):
                    at, latest = max(at, index - (index in history.users)), call
        answered = self._released[max(self._released)].run_id if self._released else None
        run_id = latest.run_id if latest else previous_run or answered
        tail = runs.tail_of(history, at, latest.id if latest else "")
        self.said = tail.said
        run = tx.get(Run, run_id) if run_id else self._adopting_run(tx)
        # A summary may keep old items and lose those of the run that is under way.
        for other in tx.find(Run, "id", {record.run_id for record in named} - {run_id}):
            is_open = other.midway and other.stopped_on is None
            is_resent = other.stopped_on and other.stopped_on == tail.said
            if self.is_subagent or is_resent or (is_open and not (run and run.midway)):
                run = other
        if self._within and self._within.run:
            run, self.starts_run = self._within.run, False
        else:
            self.starts_run = run is None or not (self.is_subagent or runs.continues(run, tail))
        if run and not self.names:
            self.names |= run.names
        self.turn_start = runs.turn_start(history, is_new_run=self.starts_run and run is not None)
        return runs.new_run(tx.now) if self.starts_run or run is None else run

    def _adopting_run(self, tx: Transaction) -> Run | None:
        """Returns the run that took in this very history for the same asker, while it is open: this is its retry."""
        last = self.seen.get(len(self._request.history) - 1)
        if last is None or not any(
            seen is last and seen.place == self.anchors[at].place for at, seen in self.seen.items()
        ):
            return None
        run = tx.get(Run, last.run_id)
        return run if run and run.midway and askers.recall(tx, askers.of_run(run.id)) == self.asker else None

    def _recall_sources(
        self, tx: Transaction, matching: Matching, run: Run, named: list[NamedConversation], previous_run: str | None
    ) -> None:
        if self.sources is None:
            return
        if self.previous and previous_run and not self._within:
            self.sources.follow(tx, self.previous.id)
        after = max([self._latest_made, *matching.alike])
        if after < 0 and named and self.labels and not self.previous:
            # The history has been replaced, so all but the last message may be the model's summary of it.
            after = self.turn_start - 1
        is_resent = run.stopped_on == self.said and not run.midway
        records = [*self.seen.values(), *(seen for alike in matching.alike.values() for seen in alike)]
        run_ids = {run.id, *(one.run_id for one in records), *(one.run_id for one in named)}
        self.sources.recall(tx, run_ids, after if self.starts_run or is_resent else None, self.turn_start)

    def _paused(self, tx: Transaction) -> dict[str, ProgramRecord]:
        history = self.history
        paused = dict.fromkeys(self.previous.programs.values() if self.previous else ())
        spelt: dict[str, str] = {}
        for index, seen in sorted((at, seen) for at, seen in self.seen.items() if seen.program):
            if seen.program and index in history.programs:
                spelt[seen.program] = history.programs[index].call_id
            if seen.program and seen.ends:
                paused.pop(seen.program, None)
            elif seen.program:
                paused[seen.program] = None
        programs = {spelt.get(program.id, program.call_id): program for program in tx.find(ProgramRecord, "id", paused)}
        return {id: program for id, program in programs.items() if id == program.call_id or id not in history.ended}


def share_labels(holders: Iterable[Run | NamedConversation | AgentSession], more: Iterable[str] = ()) -> set[str]:
    """Gives each record the labels of all. A stored label is written nowhere else, and is never taken away."""
    holders = list(holders)
    labels = set(more).union(*(holder.labels for holder in holders))
    for holder in holders:
        holder.labels = sorted(labels)
    return labels


def _labels_of(tx: Transaction, messages: list[SeenItem]) -> list[set[str]]:
    """A message that was stored without labels of its own has its run's."""
    holders = (seen if seen.labels is not None else tx.get(Run, seen.run_id) for seen in messages)
    return [set(holder.labels or ()) if holder else set() for holder in holders]
