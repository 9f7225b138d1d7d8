"""The console's copy of the audit events about requests, by conversation. It is kept only if there is a console.

A transaction adds a sealed row, or several if it has many events. A row's `words` are what a search reads: a line for
who asked, and one for each event. Every name and id in them is a keyed digest.
"""

from collections.abc import Iterable, Sequence
from hashlib import blake2s

import msgspec

from gateway.audit.events import Event, RequestRefused
from gateway.audit.keys import Keys
from gateway.model.askers import Asker
from gateway.model.items import Json
from gateway.state.records import Record, new_id
from gateway.state.transaction import PIECE, Transaction

NONE = "-"
"""In an event's line, for no verdict or no code."""
HASH_DIGITS = 8
_IDS = ("call_id", "hold_id", "batch_id", "program_id", "program_sha256", "response_id", "approval_id")

_encode = msgspec.json.Encoder().encode


class Entry(Record, kw_only=True):
    """Events of one transaction and one run."""

    table = "journal"
    sealed = True

    time: float
    events: list[Json]
    programs: dict[str, str]
    """The id of each program's record, by its `program_id`."""


def write(tx: Transaction, keys: Keys) -> None:
    """Stores what the transaction has gathered in `tx.journal`."""
    key = word_keys(tx)[0]
    programs = {step.events[0].program_id: step.program for step in tx.steps.values()}
    rows = []
    for (asker, _), all_events in tx.journal.items():
        tenant = asker.tenant and word(key, "tenant", asker.tenant)
        for start in tx.paced(range(0, len(all_events), PIECE)):
            events = all_events[start : start + PIECE]
            named = {getattr(event, "program_id", "") for event in events}
            own = {call_id: programs[call_id] for call_id in named if call_id in programs}
            entry = Entry(id=new_id("entry"), time=tx.now, events=events, programs=own)
            sealed = keys.seal(_encode(entry), entry.id.encode())
            rows.append([entry.id, sealed, tx.now, events[0].conversation_key, tenant, _words(key, asker, events)])
    tx.insert("INSERT INTO journal (id, record, used_at, conversation, tenant, words) VALUES (?, ?, ?, ?, ?, ?)", rows)


def word_keys(tx: Transaction) -> list[bytes]:
    """Returns a key for each secret of the ring. New rows take the first."""
    return [digest.encode() for digest in tx.digests("journal")]


def word(key: bytes, field: str, value: str) -> str:
    return blake2s(f"{field} {value}".encode(errors="backslashreplace"), key=key, digest_size=10).hexdigest()


def _words(key: bytes, asker: Asker, events: Sequence[Event]) -> str:
    known: dict[tuple[str, str], str] = {}

    def joined(pairs: Iterable[tuple[str, str | None]]) -> str:
        given = {(field, value): None for field, value in pairs if value}
        return " ".join([known.get(pair) or known.setdefault(pair, word(key, *pair)) for pair in given])

    first = events[0]
    # Who asked is found both as the application said it and as the log has it.
    who = [(field, getattr(one, field)) for one in (asker, first) for field in Asker.__struct_fields__]
    ids = [("id", id) for id in (first.conversation_key, first.run_id, first.request_id)]
    lines = [joined([("principal", first.principal), *who, *ids])]
    for event in events:
        named = [("id", getattr(event, field, None)) for field in _IDS]
        named += [("id", (getattr(event, "program_sha256", None) or "")[:HASH_DIGITS])]
        verdict = "refused" if isinstance(event, RequestRefused) else getattr(event, "verdict", NONE)
        rest = joined([("tool", getattr(event, "tool", None)), *named])
        lines.append(f"{verdict} {event.enforced:d} {getattr(event, 'code', None) or NONE} {rest}")
    return "\n".join(lines)
