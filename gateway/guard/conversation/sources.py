"""Where the values of one branch of a conversation came from.

Unlike labels, this is never a union. It is what the request's own history shows, and what was kept for the very
response, conversation or session that the request follows on from.

    a user message   counts if it begins a run now, or is on record as having begun one
    a result         can vouch if the gateway released its call and let it pass, less what was redacted
"""

from collections.abc import Collection, Hashable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

from gateway.audit.keys import Keys
from gateway.facts.fields import joined
from gateway.facts.offloading import run_by_size
from gateway.facts.recent import Recent
from gateway.facts.wording import Scalar
from gateway.guard.conversation import runs, tracing
from gateway.guard.conversation.anchors import key_for
from gateway.guard.conversation.history import History
from gateway.guard.conversation.own_words import own_words
from gateway.model.items import Result
from gateway.model.rulings import Redactor
from gateway.model.sources import SYSTEM, USER, Traces
from gateway.model.verdicts import Redaction
from gateway.state import evidence
from gateway.state.evidence import Evidence
from gateway.state.store import Store
from gateway.state.transaction import Transaction

_FIRST_MESSAGES = 4
"""Each run's record repeats this many, because an application that trims often keeps the first."""

_pieces: Recent[Evidence] = Recent(2 * evidence.MOST_BYTES, weigh=lambda piece: 3 * piece.size)


class Passed(NamedTuple):
    """A result on its way upstream."""

    at: int
    result: Result
    tool: str
    digest: str
    redaction: Redaction | None
    redact: Redactor | None
    can_vouch: bool


class Sources:
    def __init__(self, principal: str, keys: Keys, instructions: object) -> None:
        """Upstream does not carry a request's `instructions` over to the next, so they are not kept."""
        self._principal, self._keys = principal, keys
        self._instructions = instructions if isinstance(instructions, str) else ""
        self._earlier: list[str] = []
        self._own: dict[str, Evidence] = {}
        self._passed: list[Passed] = []
        self._opened: list[str] = []
        self._known: set[str] = set()
        self._after: int | None = -1
        self._turn_start = -1

    def follow(self, tx: Transaction, holder: str) -> None:
        """Takes in what was kept for this reply, conversation or session."""
        kept = tx.get(Evidence, f"kept_{holder}")
        self._earlier = kept.parts if kept else []

    def recall(self, tx: Transaction, run_ids: Iterable[str], after: int | None, turn_start: int) -> None:
        """Learns which user messages began these runs. Those `after` that index begin one now, unless it is None."""
        records = tx.find(Evidence, "id", {f"opening_{id}" for id in run_ids})
        self._known = {digest for record in records for digest in record.parts}
        self._after, self._turn_start = after, turn_start

    def passed(self, result: Passed) -> None:
        self._passed.append(result)

    async def gather(self, history: History, quoting: Collection[int] = ()) -> None:
        """Reads the history's messages, and the results that have `passed`. `quoting` messages count for nothing."""
        passed, self._passed = self._passed, []
        known = await history.work_on(lambda: [(one, _pieces.get(self._key(one))) for one in passed])

        def work() -> dict[str, Evidence]:
            found = [*self._messages(history, quoting), *((one.at, piece or self._result(one)) for one, piece in known)]
            return {piece.id: piece for _, piece in sorted(found, key=lambda pair: pair[0])}

        size = sum(10 if piece else 200 + len(one.result.content) for one, piece in known)
        size += sum(200 + len(one.text) for one in history.messages.values()) // 8
        self._own |= await run_by_size(size, work)

    def keep(self, tx: Transaction, holder: str) -> None:
        """Upstream keeps the history under this reply, conversation or session, so its evidence is kept too."""
        if parts := evidence.save(tx, self._earlier, self._own.values()):
            tx.update(Evidence(id=f"kept_{holder}")).parts = parts

    def note_run(self, tx: Transaction, run_id: str) -> None:
        """Puts on record the user messages that began this run."""
        if self._opened:
            record = tx.update(Evidence(id=f"opening_{run_id}"))
            record.parts = list(dict.fromkeys([*record.parts, *self._opened]))

    async def trace(self, store: Store, values: Collection[Scalar]) -> Traces:
        """Returns where each value was seen."""
        pieces = [*reversed(self._own.values())]
        if self._earlier:
            pieces += await store.run(lambda tx: evidence.load(tx, self._earlier))
        if self._instructions:
            pieces.insert(0, self._message(SYSTEM, self._instructions))
        size = sum(piece.size for piece in pieces) + sum(50 + len(str(value)) for value in values)
        return await run_by_size(size, partial(tracing.trace, values, pieces))

    def _messages(self, history: History, quoting: Collection[int]) -> Iterator[tuple[int, Evidence]]:
        for at, item in history.others.items():
            if item.kind == "instruction" and at not in quoting and (text := own_words([item.text])):
                yield at, self._message(SYSTEM, text)
        midway, counted, fresh = dict(runs.user_messages(history)), [], []
        for at, message in history.users.items():
            if at not in quoting and (text := own_words(message.parts or [message.text])):
                digest = key_for(self._principal, f"opening {midway[at]}", text)[:24]
                is_new = self._after is not None and at > self._after
                if is_new and (not midway[at] or at == self._turn_start):
                    fresh.append(digest)
                elif digest not in self._known:
                    continue
                counted.append(digest)
                yield at, self._message(USER, text)
        self._opened += [*counted[:_FIRST_MESSAGES], *fresh] if fresh else []

    def _message(self, source: str, text: str) -> Evidence:
        return tracing.of_message(self._id(source, text), source, text)

    def _key(self, one: Passed) -> Hashable:
        return self._keys, self._principal, one.digest, one.redaction, one.tool, one.can_vouch

    def _result(self, one: Passed) -> Evidence:
        id = self._id(f"result {one.can_vouch}", f"{one.digest} {one.redaction} {one.tool}")
        text = joined(one.redact(one.result) if one.redact else one.result.content, is_text=one.result.is_text)
        return _pieces.put(self._key(one), tracing.of_result(id, one.tool, text, can_vouch=one.can_vouch))

    def _id(self, kind: str, text: str) -> str:
        return "0" + self._keys.digest(key_for(self._principal, kind, text).encode())[-24:]
