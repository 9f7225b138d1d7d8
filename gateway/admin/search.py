"""Searches the console's copy of the log, and reads one conversation from it.

An approver with `tenants` finds, and counts, only those tenants' events.
"""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from typing import NamedTuple

from gateway.admin import queries
from gateway.facts.times import timestamp
from gateway.model.approvers import Approver
from gateway.model.askers import Asker
from gateway.model.errors import BadRequest
from gateway.model.items import Json
from gateway.state import journal
from gateway.state.journal import NONE, Entry
from gateway.state.records import ProgramRecord, Run
from gateway.state.store import Store
from gateway.state.transaction import Transaction

WHO = ("principal", *Asker.__struct_fields__)
OF_EVENTS = ("tool", "verdict", "code", "id")
FILTERS = (*WHO, *OF_EVENTS, "since")
VERDICTS = ("allow", "hold", "deny", "stop", "refused")

_ROWS = 1000
"""The most rows in one read, so that nobody waits long behind a search."""
_LAST = "~"


@dataclass
class Totals:
    events: int = 0
    verdicts: Counter[str] = field(default_factory=Counter)
    """One that was not enforced counts as `would_deny`, and so on."""
    codes: Counter[str] = field(default_factory=Counter)

    def add(self, verdict: str, enforced: bool, code: str) -> None:
        self.events += 1
        if verdict != NONE:
            self.verdicts[
                verdict if enforced or verdict == "allow" else f"would_{verdict.replace('refused', 'refuse')}"
            ] += 1
        if code != NONE:
            self.codes[code] += 1

    def shown(self) -> dict[str, Json]:
        return {"events": self.events, "verdicts": dict(self.verdicts), "codes": dict(self.codes.most_common())}


class Found(NamedTuple):
    """One page, newest first. The totals are of all that matches."""

    data: list[dict[str, Json]]
    has_more: bool
    totals: dict[str, Json]


class Search:
    """One search. It reads every row's `words`, and unseals only the rows that it shows."""

    def __init__(self, store: Store, approver: Approver, filters: Mapping[str, str]) -> None:
        self._store, self._approver = store, approver
        self._filters = {name: value for name in FILTERS if (value := filters.get(name, "").strip())}
        if self._filters.get("verdict", "allow") not in VERDICTS:
            raise BadRequest("QUERY_INVALID", f"verdict must be one of {', '.join(VERDICTS)}.")
        self._first = _first_id(self._filters.get("since"))
        self._totals = Totals()
        self._conversations: dict[str, tuple[str, Totals]] = {}
        """Each conversation has its latest row that matches, and the latest comes first."""
        self._events: list[tuple[str, int]] = []
        self._most_events, self._after = 0, _LAST

    async def events(self, limit: int, after: str = "") -> Found:
        self._most_events, self._after = limit + 1, after or _LAST
        await self._scan()
        page = self._events[:limit]
        rows = await self._store.read(partial(_entries, ids={id for id, _ in page}))
        return Found([_event(rows[id], at) for id, at in page if id in rows], len(self._events) > limit, self._sums())

    async def conversations(self, limit: int, after: str = "") -> Found:
        await self._scan()
        keys = list(self._conversations)
        start = keys.index(after) + 1 if after in self._conversations else 0
        page = [self._conversations[key] for key in keys[start : start + limit]]
        rows = await self._store.read(partial(_entries, ids={id for id, _ in page}))
        data = [_about(rows[id]) | {"totals": totals.shown()} for id, totals in page if id in rows]
        return Found(data, len(keys) > start + limit, self._sums())

    def _sums(self) -> dict[str, Json]:
        return self._totals.shown() | {"conversations": len(self._conversations)}

    async def _scan(self) -> None:
        before = _LAST
        while before > self._first:
            before = await self._store.read(partial(self._read, before=before))

    def _read(self, tx: Transaction, before: str) -> str:
        """Counts the rows just before this id, and returns the first of them."""
        edge = tx.execute(f"SELECT id FROM journal WHERE id < ? ORDER BY id DESC LIMIT 1 OFFSET {_ROWS}", [before])
        first: str = max(edge[0][0] if edge else "", self._first)
        wanted = self._wanted(tx)
        where, values = _seen_by(tx, self._approver)
        for words in wanted:
            where += f" AND ({' OR '.join(['words LIKE ?'] * len(words))})"
            values += [f"%{word}%" for word in words]
        verdict, code = self._filters.get("verdict"), self._filters.get("code", "").upper()
        if verdict:
            where, values = f"{where} AND words LIKE ?", [*values, f"%\n{verdict} %"]
        sql = f"SELECT id, conversation, words FROM journal WHERE {where} AND id >= ? AND id < ? ORDER BY id DESC"
        for id, key, text in tx.execute(sql, [*values, first, before]):
            shared, *lines = text.split("\n")
            own = [words for words in wanted if not any(word in shared for word in words)]
            for index, line in reversed(list(enumerate(lines))):
                said, enforced, coded, rest = line.split(" ", 3)
                is_alike = verdict in (None, said) and code in ("", coded.upper())
                if is_alike and all(any(word in rest for word in words) for words in own):
                    self._count(id, index, key, (said, enforced == "1", coded))
        return first

    def _count(self, id: str, index: int, key: str, outcome: tuple[str, bool, str]) -> None:
        if key not in self._conversations:
            self._conversations[key] = id, Totals()
        self._totals.add(*outcome)
        self._conversations[key][1].add(*outcome)
        if len(self._events) < self._most_events and _cursor(id, index) < self._after:
            self._events.append((id, index))

    def _wanted(self, tx: Transaction) -> list[list[str]]:
        """Returns, for each filter, the words of which an event must have one."""
        asked = [[(name, value)] for name, value in self._filters.items() if name in (*WHO, "tool")]
        if id := self._filters.get("id"):
            names = [id]
            if re.fullmatch(r"[0-9a-fA-F]{8,64}", id):
                names.append(id.lower() if len(id) == 64 else id[: journal.HASH_DIGITS].lower())
            names += [one.call_id for one in tx.select(ProgramRecord, "id = ?", [id.replace("\0", "")], touch=False)]
            asked.append([*(("id", name) for name in names), *((name, id) for name in WHO)])
        keys = journal.word_keys(tx)
        return [[journal.word(key, *pair) for key in keys for pair in pairs] for pairs in asked]


async def conversation(store: Store, approver: Approver, key: str) -> dict[str, Json]:
    """Returns a conversation with all its events, oldest first."""

    def read(tx: Transaction, after: str) -> list[Entry]:
        seen, tenants = _seen_by(tx, approver)
        where = f"{seen} AND conversation = ? AND id > ? ORDER BY id LIMIT {_ROWS}"
        return tx.select(Entry, where, [*tenants, key.replace("\0", ""), after], touch=False)

    rows: list[Entry] = []
    while part := await store.read(partial(read, after=rows[-1].id if rows else "")):
        rows += part
    if not rows:
        raise BadRequest("CONVERSATION_NOT_FOUND", "There is no such conversation.", 404)
    return await store.read(partial(_whole, rows=rows))


def _whole(tx: Transaction, rows: list[Entry]) -> dict[str, Json]:
    events, totals = [_event(row, index) for row in rows for index in range(len(row.events))], Totals()
    for event in events:
        verdict = "refused" if event["event"] == "request.refused" else event.get("verdict", NONE)
        totals.add(verdict, event["enforced"], event.get("code") or NONE)
    run_ids = {event["run_id"]: None for event in events if event["run_id"]}
    runs = {run.id: run.used for run in queries.as_spent(tx, tx.find(Run, "id", run_ids))}
    return _about(rows[-1]) | {
        "first_at": timestamp(rows[0].time),
        "totals": totals.shown(),
        "runs": [{"id": id, "used": _spent(runs.get(id, {}))} for id in run_ids],
        "timeline": events,
    }


def cuts(tx: Transaction, program: ProgramRecord, timeline: list[Json]) -> list[Json]:
    """Returns the events of the tools that were cut or narrowed in this program's run."""
    key = timeline[0].get("conversation_key") if timeline else None
    runs = [f"%{journal.word(one, 'id', program.run_id)}%" for one in journal.word_keys(tx)]
    where = f"conversation = ? AND ({' OR '.join(['words LIKE ?'] * len(runs))}) ORDER BY id"
    events = (
        _event(row, at) for row in tx.select(Entry, where, [key, *runs], touch=False) for at in range(len(row.events))
    )
    return [event for event in events if event["event"] == "tool.reviewed"]


def _spent(used: Mapping[str, Json]) -> dict[str, Json]:
    return {counter: used.get(counter, 0) for counter in ("calls", "programs", "cost_usd")}


def _seen_by(tx: Transaction, approver: Approver) -> tuple[str, list[object]]:
    if approver.tenants is None:
        return "true", []
    words: list[object] = [
        journal.word(key, "tenant", one) for key in journal.word_keys(tx) for one in approver.tenants
    ]
    return (f"tenant IN ({','.join('?' * len(words))})" if words else "false"), words


def _entries(tx: Transaction, ids: set[str]) -> dict[str, Entry]:
    return {row.id: row for row in tx.find(Entry, "id", ids)}


def _event(row: Entry, index: int) -> dict[str, Json]:
    event = row.events[index]
    program = row.programs.get(event.get("program_id"))
    return {"cursor": _cursor(row.id, index), "time": timestamp(row.time), "program": program, **event}


def _cursor(id: str, index: int) -> str:
    return f"{id}.{index:06}"


def _about(row: Entry) -> dict[str, Json]:
    event = row.events[-1]
    return {"id": event["conversation_key"], **{name: event[name] for name in WHO}, "last_at": timestamp(row.time)}


def _first_id(since: str | None) -> str:
    """A row's id begins with its time."""
    try:
        moment = datetime.fromisoformat(since or "1970-01-01")
        seconds = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except ValueError:
        raise BadRequest("QUERY_INVALID", "since must be a date or a time, such as 2026-03-01T09:30Z.") from None
    return f"entry_{min(max(0, int(seconds * 1e6)), 16**13 - 1):013x}"
