"""Turns findings into verdicts. It reads nothing and changes nothing, so serving and the workbench decide alike."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any, Literal, NamedTuple

from msgspec.structs import replace

from gateway.model.verdicts import Counters, Finding, Scope, strictest

Paced = Callable[[Iterable[Any]], Iterator[Any]]
"""Yields what it is given, and may let other requests go on in between."""


class Charge(NamedTuple):
    """An amount to add to one counter of one account, and what it means to go past that counter's limit."""

    scope: Scope | Literal["limit"]
    account: str
    counter: str
    amount: Decimal
    limit: Decimal | None = None
    over: Finding | None = None


class Ask(NamedTuple):
    """One call, or anything else that must fit its budgets."""

    findings: Sequence[Finding] = ()
    charges: Sequence[Charge] = ()
    """All are made, or none. A held call is charged too, so that nobody takes its share while it waits."""
    approved: bool = False
    """A person has answered its holds."""
    answerable: bool = True
    """False if there is no way to tell upstream of a denial, which makes one a stop."""
    denied_round: Charge | None = None
    """What a denial counts against, once for the whole batch."""
    carries: int = 0
    """This many of the asks after it are the calls of a program that it carries. All are released, or none."""
    name: str = ""
    """The others of its program are told its finding under this name."""


class Outcome(NamedTuple):
    finding: Finding | None
    """None allows."""
    charged: bool = False
    noted: Finding | None = None
    """What would have decided, had its tool or rule not only been observing."""
    over: Sequence[Finding] = ()
    """The limits that it went past."""
    is_shared: bool = False
    """The finding is that of another call of its program. Such a hold is not one more to open."""


class HoldRoom(NamedTuple):
    places: int
    when_full: Finding


class Settled(NamedTuple):
    outcomes: list[Outcome]
    stop: Finding | None
    """With a stop, every call is stopped and none is charged."""
    denied_rounds: list[Charge]


def settle(
    asks: Sequence[Ask],
    used: Mapping[str, Counters],
    stop: Finding | None = None,
    holds: HoldRoom | None = None,
    paced: Paced = iter,
) -> Settled:
    """Decides a batch in order: of 100 calls under a limit of 50, the first 50 pass. `used` goes by account."""
    totals = _Totals(used)
    outcomes = [Outcome(_decisive(ask, ask.findings)) for ask in asks]
    stop = stop or _first_stop(outcomes)
    held = 0
    for group in paced(groups(asks)):
        if stop:
            break
        for index in () if any(_refuses(outcomes[index].finding) for index in group) else group:
            ask = asks[index]
            over = totals.exceeded(ask.charges)
            if holds and held >= holds.places and _is(outcomes[index].finding or _decisive(ask, over), "hold"):
                over.insert(0, holds.when_full)
            found = [*ask.findings, *over]
            finding, noted = _decisive(ask, found), strictest(found, enforced=False) if found else None
            outcomes[index] = Outcome(finding, not _refuses(finding), noted, over)
            if _refuses(finding):
                for earlier in range(group.start, index):
                    totals.add(asks[earlier].charges, -1)
                    held -= outcomes[earlier].finding is not None
                break
            totals.add(ask.charges)
            held += finding is not None
        own = slice(group.start, group.stop)
        if len(group) > 1:
            outcomes[own] = _as_one(asks[own], outcomes[own])
        stop = _first_stop(outcomes[own])

    rounds = {
        ask.denied_round.account: (ask.denied_round, outcome.finding)
        for ask, outcome in zip(asks, outcomes, strict=True)
        if ask.denied_round and outcome.finding and _is(outcome.finding, "deny")
    }
    for charge, last in rounds.values():
        if stop is None and totals.would_pass(charge):
            message = f"Stopped after {charge.limit} responses with a denied call. The last denial: {last.message}"
            stop = Finding("stop", last.code, message, "max_denied_rounds")
    if stop:
        outcomes = [Outcome(one.finding if _is(one.finding, "stop") else stop) for one in outcomes]
    return Settled(outcomes, stop, [charge for charge, _ in rounds.values()])


def groups(asks: Sequence[Ask]) -> Iterator[range]:
    """Yields each ask's index, with those of the calls that it carries."""
    start = 0
    while start < len(asks):
        yield (group := range(start, start + 1 + asks[start].carries))
        start = group.stop


def _as_one(asks: Sequence[Ask], outcomes: list[Outcome]) -> list[Outcome]:
    """The first ask carries the others, and takes the strictest finding. One denial denies them all."""
    findings = [one.finding for one in outcomes]
    if (worst := strictest(filter(None, findings))) is None:
        return outcomes
    if (at := findings.index(worst)) > 0:
        stop = "" if worst.message.endswith((".", "!", "?")) else "."  # An approver's reason may have none.
        ending = f"{stop} None of the program's calls ran." if _refuses(worst) else ""
        worst = replace(worst, message=f"{asks[at].name}: {worst.message}{ending}")
    if not _refuses(worst):
        return outcomes if findings[0] else [outcomes[0]._replace(finding=worst, is_shared=True), *outcomes[1:]]
    return [
        one if _refuses(one.finding) else Outcome(_decisive(ask, [worst]), is_shared=True)
        for ask, one in zip(asks, outcomes, strict=True)
    ]


class _Totals(dict[tuple[str, str], Decimal]):
    """What each account has used of each counter, with the charges of the batch so far."""

    def __init__(self, used: Mapping[str, Counters]) -> None:
        self._used = used

    def __missing__(self, key: tuple[str, str]) -> Decimal:
        return self._used[key[0]].get(key[1], Decimal(0))

    def would_pass(self, charge: Charge) -> bool:
        return charge.limit is not None and self[charge.account, charge.counter] + charge.amount > charge.limit

    def exceeded(self, charges: Iterable[Charge]) -> list[Finding]:
        return [charge.over for charge in charges if charge.over and self.would_pass(charge)]

    def add(self, charges: Iterable[Charge], sign: int = 1) -> None:
        for _, account, counter, amount, _, _ in charges:
            self[account, counter] += amount if sign > 0 else -amount


def _decisive(ask: Ask, findings: Sequence[Finding]) -> Finding | None:
    if not findings:
        return None
    finding = strictest(found for found in findings if not (ask.approved and found.verdict == "hold"))
    return replace(finding, verdict="stop") if finding and finding.verdict == "deny" and not ask.answerable else finding


def _first_stop(outcomes: Iterable[Outcome]) -> Finding | None:
    return next((one.finding for one in outcomes if one.finding and one.finding.verdict == "stop"), None)


def _refuses(finding: Finding | None) -> bool:
    return finding is not None and finding.verdict != "hold"


def _is(finding: Finding | None, verdict: str) -> bool:
    return finding is not None and finding.verdict == verdict
