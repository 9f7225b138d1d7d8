"""Budgets under doubt. The guard's ledger is kept twice: for what was surely spent, and for what may have been.

A limit that the first reaches is reached. One that the second does not reach is not. Between them it is undecidable.
"""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar, cast

from gateway.facts.recent import Recent
from gateway.guard.budgets.ledger import Ledger
from gateway.guard.settle import Ask, Charge, groups
from gateway.model.askers import Asker
from gateway.model.verdicts import CallDecision, Counters, Finding, Limits, Verdict, strictest
from gateway.state.records import ProgramRecord, Record, Reservation, Run, Tally
from gateway.state.transaction import Transaction
from gateway.workbench.replay.outcome import UNDECIDABLE, Outcome

R = TypeVar("R", bound=Record)

_MOST_RECORDS = 20_000

Programs = tuple[ProgramRecord, ProgramRecord] | tuple[None, None]
NO_PROGRAM: Programs = (None, None)
Booked = tuple[Sequence[Reservation], Sequence[Reservation]]


class Memory(Transaction):
    """All that a ledger needs of the store."""

    def __init__(self) -> None:
        self.now = 0.0
        self._records: Recent[Record] = Recent(_MOST_RECORDS)
        self._tallies: dict[str, Record] = {}
        """None is forgotten, or a limit would seem to have room."""

    def get(self, kind: type[R], id: str) -> R | None:
        return cast(R | None, self._tallies.get(id) if kind is Tally else self._records.get((kind, id)))

    def add(self, record: R) -> R:
        if isinstance(record, Tally):
            self._tallies[record.id] = record
        else:
            self._records.put((type(record), record.id), record)
        return record

    def digests(self, text: str) -> list[str]:
        return [text]

    def lock_limits(self) -> None:
        """A replay is the only user of its store."""


class Excess(NamedTuple):
    sure: Finding | None = None
    possible: Finding | None = None


class Claim(NamedTuple):
    """A call, with what policy said of it and what it counts for at least and at most."""

    programs: Programs
    outcome: Outcome
    least: CallDecision
    most: CallDecision
    answerable: bool = True
    approved: bool | None = None
    """What its approver said, or None if nobody was asked."""
    carries: int = 0
    name: str = ""
    """These two are as in an `Ask`."""


class Books:
    """For one run at one moment. Each pair is the least and then the most."""

    def __init__(
        self, stores: tuple[Memory, Memory], limits: Limits, principal: str, runs: tuple[Run, Run], now: float
    ) -> None:
        self.now = now
        for store, run in zip(stores, runs, strict=True):
            store.now = now
            store.add(run)
        self._least, self._most = (
            Ledger(store, limits, principal, run) for store, run in zip(stores, runs, strict=True)
        )
        self._stores = stores
        self._counts = {runs[0].id: (runs[0].used, runs[1].used)}

    def close(self) -> None:
        """The least and the most are nearly always equal, and then one number in memory can stand for both."""
        for least, most in self._counts.values():
            most.update({name: used for name, used in least.items() if most.get(name) == used})

    def open(self, programs: Programs) -> None:
        if programs[0] and programs[1]:
            self._counts[programs[0].id] = programs[0].used, programs[1].used
        for store, ledger, program in zip(self._stores, (self._least, self._most), programs, strict=True):
            if program:
                ledger.open(store.add(program))

    def calls(self, claims: Sequence[Claim]) -> list[Excess]:
        """Settles one response's calls. Each gets the finding that surely decides it, and one that may."""
        asks = [
            Ask(
                claim.outcome.findings,
                self._least.call_charges(claim.programs[0], claim.least),
                False,
                claim.answerable,
                carries=claim.carries,
                name=claim.name,
            )
            for claim in claims
        ]
        certain = [
            ask._replace(charges=()) if one.outcome.doubts else ask for ask, one in zip(asks, claims, strict=True)
        ]
        stop = self._least.settle(certain).stop
        spans = (slice(group.start, group.stop) for group in groups(asks))
        settled = [excess for span in spans for excess in self._as_one(asks[span], claims[span], stop)]
        self._least.refund()
        self._most.refund()
        return settled

    def spend(self, programs: Programs, amounts: Counters, verdict: Verdict, *, sure: bool) -> Excess:
        ask = Ask(charges=self._least.charges(programs[0], amounts, verdict))
        return self._settle(ask, self._most.charges(programs[1], amounts, verdict), sure=sure)

    def hosted_call(self, programs: Programs, decision: CallDecision, *, sure: bool) -> None:
        for ledger, program in [(self._most, programs[1]), *([(self._least, programs[0])] if sure else [])]:
            ledger.run.overrun = ledger.count_call(program, decision) or ledger.run.overrun

    def charge(self, programs: Programs, amounts: Counters, *, sure: bool) -> None:
        self._most.charge(programs[1], amounts)
        if sure:
            self._least.charge(programs[0], amounts)

    def admit(self, asker: Asker, *, is_new: bool) -> Excess:
        sure = self._least.admit(asker, is_new=is_new)
        return Excess(sure, None if sure else self._most.admit(asker, is_new=is_new))

    def book(self, asker: Asker, amounts: Counters, earlier: Booked, *, sure: bool) -> Booked:
        return self._least.book(asker, amounts if sure else {}, earlier[0]), self._most.book(asker, amounts, earlier[1])

    def overspent(self, programs: Programs, *, hosted: bool) -> Excess:
        sure = self._least.overspent(programs[0], hosted=hosted)
        return Excess(sure, None if sure else self._most.overspent(programs[1], hosted=hosted))

    def _as_one(self, asks: Sequence[Ask], claims: Sequence[Claim], stop: Finding | None) -> list[Excess]:
        """Settles one call with those that it carries, which are charged only if it is released."""
        sure, approved = all(claim.outcome.verdict != UNDECIDABLE for claim in claims), claims[0].approved
        most = [self._most.call_charges(claim.programs[1], claim.most) for claim in claims]
        if len(asks) == 1:
            return [self._settle(asks[0], most[0], stop, sure=sure, approved=approved)]
        outcomes = self._least.settle(asks, stop).outcomes
        if not outcomes[0].charged:
            return [Excess(one.finding) for one in outcomes]
        holds = [*filter(None, [outcomes[0].finding])]
        others = [
            self._settle(Ask(holds, ask.charges), charges, sure=sure, approved=approved).possible
            for ask, charges in zip(asks, most, strict=True)
        ]
        return [Excess(one.finding, strictest(filter(None, others))) for one in outcomes]

    def _settle(
        self, ask: Ask, most: list[Charge], stop: Finding | None = None, *, sure: bool, approved: bool | None = None
    ) -> Excess:
        """A held call keeps its share until its batch ends, and after that as its approver said."""
        [least] = self._least.settle([ask], stop).outcomes
        if not least.charged:
            return Excess(least.finding)
        [other] = self._most.settle([Ask(charges=most)]).outcomes
        if sure and other.charged:
            self._least.apply(ask.charges, refundable=bool(least.finding) and not approved)
        is_rejected = bool(least.finding) and approved is False
        self._most.apply(most, refundable=is_rejected and all(charge.amount.is_finite() for charge in most))
        return Excess(least.finding, other.finding)
