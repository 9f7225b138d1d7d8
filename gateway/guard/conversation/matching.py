"""Matches each item of a history with the gateway's record of it. No lookup grows with the number of other users."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

from gateway.audit.sanitise import clean
from gateway.facts.digests import call_digest
from gateway.guard.conversation.anchors import Anchor, is_stock_phrase, likeness, result_digest
from gateway.guard.conversation.history import History
from gateway.model.items import Call
from gateway.state.records import Reply, Run, SeenItem
from gateway.state.transaction import Transaction

CROWD = 8
"""More records than this under one key say too little to be worth reading."""
_MOST_WEIGHED = 64
"""No item is compared with more records than this, however many share its id or its words."""


class _Alike:
    """The records that say one thing. The items that say it share this, so that many repeats cost no more each."""

    def __init__(self, records: list[SeenItem]) -> None:
        self.records = records
        self.at: dict[str, list[SeenItem]] = {}
        """By place."""
        for seen in records:
            self.at.setdefault(seen.place, []).append(seen)
        self._left = sorted(records, key=lambda seen: seen.seen_at or 0, reverse=True)[::-1]

    def latest_but(self, taken: set[str]) -> list[SeenItem]:
        free: list[SeenItem] = []
        while self._left and len(free) < _MOST_WEIGHED:
            if (seen := self._left.pop()).id not in taken:
                free.append(seen)
        self._left += reversed(free)
        return free


class Matching:
    def __init__(
        self,
        tx: Transaction,
        principal: str,
        history: History,
        anchors: Sequence[Anchor],
        previous: Reply | None,
        tenant: str,
    ) -> None:
        self.seen: dict[int, SeenItem] = {}
        """By index in the history. A result has the record of its call."""
        self.alike: dict[int, list[SeenItem]] = {}
        """For each message that is known by its text alone, the records that may be its own."""
        self.vague: set[int] = set()
        """The stock phrases whose own record is lost among those of other conversations."""
        self.lost: set[int] = set()
        """The results that come without their calls, whose records are lost among others with the same id."""
        self._tx, self._principal, self._previous = tx, principal, previous
        self._history, self._anchors, self._tenant = history, anchors, tenant
        self._result_of = {history.call_of.get(at, at): at for at in history.results}
        """The index of each result, by that of its call, or else by its own."""
        self._last_spoken = max([-1, *history.calls, *history.answers])
        self._by_item_id()
        self._by_call_id()
        self._respelt()
        self._results()
        self._by_text()
        self._drop_summaries()

    def _by_item_id(self) -> None:
        history = self._history
        wanted = {at: key for at in (*history.others, *history.observed) if (key := self._anchors[at].item_key)}
        found = self._uncrowded("item_key", wanted.values())
        for index, key in self._tx.paced(wanted.items()):
            if index not in history.answers:
                self._take(index, found[key])
            # An id that several messages share is a placeholder, and their text says more.
            elif len(own := [seen for seen in found[key] if not seen.tool]) == 1:
                self.seen[index] = own[0]

    def _by_call_id(self) -> None:
        history, anchors = self._history, self._anchors
        found = self._uncrowded(
            "key", [anchors[at].key for at in (*history.calls, *history.programs, *history.outputs)]
        )
        for index, call in self._tx.paced(history.calls.items()):
            if candidates := found.get(anchors[index].key):
                self._take(index, _same_call(call, anchors[index], candidates))
        for index in (*history.programs, *history.outputs):
            self._take(index, found[anchors[index].key])

    def _respelt(self) -> None:
        """A call under another id is known by its item's id, or by its tool, its arguments and the user's question."""
        calls = self._history.calls
        found = self._uncrowded("item_key", [self._anchors[at].item_key for at in self._unmatched(calls)])
        for index in self._tx.paced(self._unmatched(calls)):
            call = calls[index]
            own = [seen for seen in found[self._anchors[index].item_key] if seen.seen_at and seen.tool == call.tool]
            if len(own) == 1 and call.kind != "mcp":
                self.seen[index] = own[0]

        unmatched = self._unmatched([*calls, *self._history.programs])
        alike, crowded = self._most_alike(unmatched, repeats=len(unmatched))
        if not alike:
            return
        taken, latest = {seen.id for seen in self.seen.values()}, max(self.seen, default=-1)
        at_place = {at: alike[at].at.get(self._anchors[at].place, []) for at in alike}
        # Those that stand where they stood choose first, and then the latest call takes the latest record.
        for index in self._tx.paced(sorted(alike, key=lambda at: (bool(at_place[at]), at), reverse=True)):
            if at_place[index] or index in crowded:
                free = [seen for seen in at_place[index] if seen.id not in taken]
            else:
                free = alike[index].latest_but(taken)
            result = self._history.results.get(self._result_of.get(index, -1))
            answered_so = [seen for seen in free if result and result_digest(seen, result) in seen.results]
            unanswered = [seen for seen in free if not seen.results]
            # The call that is being answered now is the one that still waits, whatever another conversation was told.
            if ranked := (answered_so + unanswered if index > latest else answered_so or unanswered) or free:
                self.seen[index] = max(ranked, key=lambda seen: seen.seen_at or 0)
                taken.add(self.seen[index].id)
                latest = max(latest, index)

    def _results(self) -> None:
        history, anchors = self._history, self._anchors
        referring = {at: seen for at in history.others if (seen := self.seen.get(at))}  # One may refer to a call.
        calls: dict[str | None, SeenItem | None] = {}
        orphans: list[int] = []
        for index in sorted([*history.calls, *history.results, *referring]):
            key = anchors[index].key
            if index in referring:
                calls[referring[index].key] = referring[index]
            elif index in history.calls:
                calls[key] = self.seen.get(index)
            elif key not in calls:
                orphans.append(index)
            elif call := calls[key]:
                self.seen[index] = call
        found = self._calls_out_of_sight({anchors[at].key for at in orphans})
        for index in self._tx.paced(orphans):
            candidates = found[anchors[index].key]
            if history.results[index].approves:
                # Its request is not in sight, and upstream may hold any version of it.
                candidates = [seen for seen in candidates if seen.denial] or candidates
            self._take(index, candidates)
        unknown = {at: key for at in self._unmatched(orphans) if (key := anchors[at].key)}
        crowded = self._tx.crowded(SeenItem, "key", set(unknown.values()), _MOST_WEIGHED)
        self.lost = {at for at, key in unknown.items() if key in crowded}

    def _calls_out_of_sight(self, keys: set[str | None]) -> Mapping[str | None, list[SeenItem]]:
        """Of the many calls that share an id, only those of the reply before are read."""
        found = uncrowded(self._tx, "key", keys, self._tenant, _MOST_WEIGHED)
        if self._previous and (missing := {key for key in keys if key and not found[key]}):
            ids = self._previous.calls
            records = self._tx.find(SeenItem, "id", ids) if ids else self._tx.find(SeenItem, "key", missing)
            for seen in own_items(records, self._tenant):
                if seen.key in missing:
                    found[seen.key].append(seen)
        return found

    def _by_text(self) -> None:
        texts = {at: self._history.answers[at].text for at in self._unmatched(self._history.answers)}
        found = self._uncrowded("key", [self._anchors[at].key for at in texts])
        others, crowded = self._most_alike([at for at in texts if not found[self._anchors[at].key]], _MOST_WEIGHED)
        for index, text in self._tx.paced(texts.items()):
            item, anchor = self._history.items[index], self._anchors[index]
            if not (candidates := found[anchor.key] or (others[index].records if index in others else [])):
                continue
            nearest = placed = [seen for seen in candidates if seen.place == anchor.place]
            if len(placed) == 1:
                self.seen[index] = placed[0]
            elif (before := self.seen.get(index - 1)) and before.hides:
                # Hidden calls go back beside it, and the item before it tells which of its like it is.
                following = (before.reply, before.position + 1)
                self._take(index, [seen for seen in candidates if (seen.reply, seen.position) == following])
            if not placed and len(candidates) > 1:
                near = likeness(self._principal, item, anchor, self._tenant)[1]
                nearest = [seen for seen in candidates if seen.id.startswith(near)]
            if not nearest and index in crowded and is_stock_phrase(text):
                self.vague.add(index)
            else:
                self.alike[index] = nearest or candidates

    def _drop_summaries(self) -> None:
        """A summary is written from a transcript, in a request with no history and no tools, and then put elsewhere.

        What the model had read is hidden in that request's prompt, so its lack of labels proves nothing.
        """
        matched = {at: [self.seen[at]] for at in self._history.others if at in self.seen} | self.alike
        moved = {
            at: records
            for at, records in matched.items()
            if all(_opened_another(seen, self._anchors[at]) for seen in records)
        }
        runs = self._tx.find(Run, "id", {seen.run_id for records in moved.values() for seen in records})
        had_tools = {run.id for run in runs if run.reviewed}
        for index, records in moved.items():
            if not any(seen.run_id in had_tools for seen in records):
                self.seen.pop(index, None)
                self.alike.pop(index, None)

    def _most_alike(self, indexes: Collection[int], repeats: int) -> tuple[dict[int, _Alike], set[int]]:
        """Returns a few records for each item, narrowed by its place while there are many, and the crowded items.

        What the history itself says again makes no crowd, up to this many `repeats`.
        """
        items, paced = self._history.items, self._tx.paced(indexes)
        every = {at: likeness(self._principal, items[at], self._anchors[at], self._tenant) for at in paced}
        prefixes = {at: own for at, own in every.items() if own}
        said = Counter(own[0] for own in prefixes.values())
        alike: dict[int, _Alike] = {}
        crowded: set[int] = set()
        while prefixes:
            most = {own[0]: CROWD + min(said.get(own[0], 1), repeats) for own in prefixes.values()}
            found = self._tx.find_by_prefix(SeenItem, most)
            groups = {prefix: _Alike(records) for prefix, records in found.items() if records}
            alike |= {at: groups[own[0]] for at, own in prefixes.items() if own[0] in groups}
            full = {at: own for at, own in prefixes.items() if len(found[own[0]]) >= most[own[0]]}
            crowded.update(full)
            prefixes = {at: own[1:] for at, own in full.items() if own[1:]}
        return alike, crowded

    def _uncrowded(self, column: str, keys: Collection[str | None]) -> Mapping[str | None, list[SeenItem]]:
        return uncrowded(self._tx, column, keys, self._tenant)

    def _unmatched(self, indexes: Iterable[int]) -> list[int]:
        return [at for at in indexes if at not in self.seen]

    def _take(self, index: int, candidates: Sequence[SeenItem]) -> None:
        """OpenAI's ids are unique, so there is one candidate. A compatible server may call every call `call_0`."""
        if len(candidates) > 1:
            reply, run = (self._previous.id, self._previous.run_id) if self._previous else ("", "")
            place = self._anchors[index].place
            fits = [(one.reply == reply, one.run_id == run, one.place == place) for one in candidates]
            best = max(fits)
            nearest = (one for one, fit in zip(candidates, fits, strict=True) if fit == best)
            self.seen[index] = max(nearest, key=lambda one: (self._answers(index, one), one.seen_at or 0))
        elif candidates:
            self.seen[index] = candidates[0]

    def _answers(self, index: int, call: SeenItem) -> bool:
        """Returns whether the history's result for this item is one that the record has had, or may be its first."""
        if (at := self._result_of.get(index)) is None:
            return False
        return (
            result_digest(call, self._history.results[at]) in call.results if call.results else at > self._last_spoken
        )


def _opened_another(seen: SeenItem, anchor: Anchor) -> bool:
    """Returns whether the record is of a first answer with no labels, given to another question than this one."""
    return seen.labels == [] and seen.place.endswith(":0") and seen.place != anchor.place and seen.key != anchor.key


def own_items(records: list[SeenItem], tenant: str) -> list[SeenItem]:
    """Leaves out the records of other tenants."""
    return [seen for seen in records if seen.tenant in ("", tenant)] if tenant else records


def uncrowded(
    tx: Transaction, column: str, keys: Collection[str | None], tenant: str, most: int = CROWD
) -> dict[str | None, list[SeenItem]]:
    """Returns the records under each key. A crowded key has none."""
    found: dict[str | None, list[SeenItem]] = defaultdict(list)
    for seen in own_items(tx.find(SeenItem, column, {key for key in keys if key}, most=most), tenant):
        found[getattr(seen, column)].append(seen)
    return found


def _same_call(call: Call, anchor: Anchor, candidates: list[SeenItem]) -> list[SeenItem]:
    first = candidates[0]
    if len(candidates) == 1 and (first.tool, first.item_key) == (call.tool, anchor.item_key) and call.kind != "mcp":
        return candidates
    candidates = [seen for seen in candidates if seen.tool == call.tool or seen.tool == clean(call.tool)]
    same_item = [seen for seen in candidates if anchor.item_key is None or seen.item_key in (None, anchor.item_key)]
    if not candidates or (len(same_item) == 1 and call.kind != "mcp"):
        return same_item
    digest = call_digest(call)
    same = [seen for seen in same_item or candidates if seen.digest == digest]
    # Upstream runs an MCP call as the history spells it, so one that was altered is another call.
    return same if same or call.kind == "mcp" else same_item
