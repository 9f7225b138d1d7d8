"""The accounts of a program, a run, a principal and each limit: what each call would be charged, and the charging."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from functools import lru_cache
from typing import TypeVar

from msgspec.structs import replace

from gateway.guard import identity
from gateway.guard.budgets import excess, tallies
from gateway.guard.budgets.windows import open_window
from gateway.guard.settle import Ask, Charge, HoldRoom, Outcome, Paced, Settled, settle
from gateway.model.askers import Asker
from gateway.model.meters import OF_REQUESTS, Meter, Share
from gateway.model.verdicts import CallDecision, Counters, Finding, Limits, Scope, Verdict, strictest
from gateway.policy.limits import Lacking, share_of
from gateway.state.records import Account, ProgramRecord, Reservation, Run, Tally, Timed, Window
from gateway.state.transaction import Transaction

ZERO = Decimal(0)
ONE = Decimal(1)

_EXCEEDED = {
    "calls": ("CALL_BUDGET_EXCEEDED", "has used its {} calls"),
    "programs": ("CALL_BUDGET_EXCEEDED", "has used its {} programs"),
    "wall_time": ("TIME_BUDGET_EXCEEDED", "has used its {} seconds"),
    "result_bytes": ("BYTE_BUDGET_EXCEEDED", "may receive only {} bytes of results"),
    "output_bytes": ("BYTE_BUDGET_EXCEEDED", "may output only {} bytes"),
    "cost_usd": ("COST_BUDGET_EXCEEDED", "has used its budget of {} USD"),
}
_ACCOUNTS: dict[Scope, type[Account]] = {"program": ProgramRecord, "run": Run, "principal": Window}
_SUBJECT: dict[Scope, str] = {"program": "This program", "run": "This run", "principal": "In this window, this client"}

A = TypeVar("A", bound=Account)
T = TypeVar("T", bound=Timed)


class Ledger:
    """A ledger lives for one transaction, which is what makes a check and its charge one step."""

    def __init__(self, tx: Transaction, limits: Limits, principal: str, run: Run) -> None:
        self.limits = limits
        self.run = tx.update(run)
        self.run.used["wall_time"] = _elapsed(self.run, tx.now)
        self.window = open_window(tx, principal, limits.window)
        self.reserved: list[Reservation] = []
        self._used: dict[str, dict[str, Decimal]] = {}
        """The counters of each account that a charge has named."""
        self._of_calls: dict[object, list[Charge]] = {}
        """What a call is charged under the budgets, which is the same for most calls of a response."""
        self._refundable: dict[str, dict[str, Decimal]] = {}
        """The amounts of each budget's one reservation."""
        self._tx = tx
        self._principal = principal
        self._tallies = tallies.Tallies(tx)

    def open(self, known: ProgramRecord) -> ProgramRecord:
        """Returns the program as it is stored, with its clock brought up to now."""
        program = self._tx.update(known)
        passed = _elapsed(program, self._tx.now) - program.used.get("wall_time", ZERO)
        if program.status == "running":
            add(self.window, {"wall_time": passed})
        add(program, {"wall_time": passed})
        return program

    def charges(self, program: ProgramRecord | None, amounts: Counters, verdict: Verdict = "deny") -> list[Charge]:
        charges = []
        for scope, account in self._accounts(program):
            for counter, amount in amounts.items():
                limit = self.limits.budgets[scope].get(counter)
                over = None if limit is None else _exceeded(verdict, scope, counter, limit)
                charges.append(Charge(scope, account.id, counter, amount, limit, over))
        return charges

    def call_charges(self, program: ProgramRecord | None, decision: CallDecision) -> list[Charge]:
        key = program and program.id, decision.is_counted, decision.cost_usd
        if (budgets := self._of_calls.get(key)) is None:
            calls = {"calls": ONE} if decision.is_counted else {}
            every = self.charges(program, {"wall_time": ZERO, **calls, "cost_usd": decision.cost_usd})
            budgets = self._of_calls[key] = [charge for charge in every if charge.amount or charge.over]
        own = [Charge("run", self.run.id, q.counter, q.amount, q.limit, q.finding) for q in decision.quotas]
        return [*budgets, *own, *map(self._limit_charge, decision.shares)]

    def denied_round(self, program: ProgramRecord | None, *, is_new: bool = True) -> Charge:
        """A program has its own count of responses with a denial. The run has one for direct calls."""
        scope, account = self._accounts(program)[0]
        limit = self.limits.program_denied_rounds if program else self.limits.direct_denied_rounds
        counts = is_new or not account.used.get("denied_rounds")
        return Charge(scope, account.id, "denied_rounds", ONE if counts else ZERO, Decimal(limit))

    def settle(
        self, asks: Sequence[Ask], stop: Finding | None = None, holds: HoldRoom | None = None, paced: Paced = iter
    ) -> Settled:
        """Charges nothing. The caller applies what was charged."""
        settled = settle(asks, self._used, stop, holds, paced)
        if self.limits.meters and any(outcome.over for outcome in settled.outcomes):
            return settled._replace(outcomes=list(paced(self._with_room(asks, settled.outcomes))))
        return settled

    def apply(self, charges: Iterable[Charge], *, refundable: bool = False, times: int = 1) -> None:
        for scope, account, counter, each, _, _ in charges:
            amount = each * times
            if amount and scope == "limit":
                reservation = self._tallies.add(account, amount)
                self.reserved += [reservation] if refundable else []
            elif amount:
                used = self._used[account]
                used[counter] = used.get(counter, ZERO) + amount
                if refundable:
                    if (amounts := self._refundable.get(account)) is None:
                        self.reserved.append(Reservation(scope, account, amounts := {}))
                        self._refundable[account] = amounts
                    amounts[counter] = amounts.get(counter, ZERO) + amount

    def needed(self, charge: Charge) -> Decimal:
        """Returns the least limit that has room for this charge."""
        return self._used[charge.account].get(charge.counter, ZERO) + charge.amount

    def reserve(self, charges: Sequence[Charge]) -> Finding | None:
        """Charges all of these, or none of them and says why."""
        [outcome] = self.settle([Ask(charges=charges)]).outcomes
        if outcome.charged:
            self.apply(charges, refundable=True)
        return outcome.finding

    def charge(self, program: ProgramRecord | None, amounts: Counters) -> None:
        """Charges for what has been spent already, whatever the limits."""
        for _, account in self._accounts(program):
            add(account, amounts)

    def note_uncharged(self, program: ProgramRecord | None, amounts: Counters) -> None:
        """Notes what a call used that ran against its verdict. The budgets stay as enforcing would have left them."""
        for timed in filter(None, (program, self.run)):
            timed.uncharged = {name: timed.uncharged.get(name, ZERO) + amount for name, amount in amounts.items()}

    def count_call(self, program: ProgramRecord | None, decision: CallDecision) -> Finding | None:
        """Charges for a call that has run. Returns the tool's own limit that it went past, if any."""
        self.apply(self.call_charges(program, decision))
        passed = [q.finding for q in decision.quotas if self.run.used.get(q.counter, ZERO) > q.limit]
        passed += (
            excess.exceeded(one.meter, one.enforced) for one in decision.shares if self._spent(one) > one.meter.most
        )
        return strictest(passed)

    def keep_until(self, moment: float) -> None:
        """What is reserved stays in each limit's window until then, however short that window is."""
        self.reserved = [self._tallies.postpone(one, moment) if one.scope == "limit" else one for one in self.reserved]

    def admit(self, asker: Asker, *, is_new: bool) -> Finding | None:
        """Says which limit keeps upstream from being asked, or else counts a request that `is_new`.

        One that is not has been admitted before, and only its cost can end it.
        """
        counted, full = [], []
        for meter in self.limits.meters:
            if meter.counter in (OF_REQUESTS if is_new else ["cost_usd"]) and meter.covers(self._principal):
                try:
                    share = share_of(meter, self._principal, asker)
                except Lacking as lacking:
                    return identity.lacks(lacking.part, f"The limit `{meter.limit}`", meter.rule)
                tally = self._tallies.open(share)
                counted += [tally.id] if meter.counter == "requests" else []
                if self._spent(share) >= meter.most:
                    full.append((meter, tallies.room_at(tally, self._tx.now, meter.most, ZERO)))
        if full:
            return excess.refusal(*max(full, key=lambda one: (one[0].counter == "cost_usd", one[1])), self._tx.now)
        for id in counted:
            self._tallies.add(id, ONE)
        return None

    def admit_hosted(self, asker: Asker, tool: str, meters: Iterable[Meter]) -> Finding | None:
        """No call of a hosted tool can be denied, so upstream is not offered one that has gone past a limit."""
        for meter in meters:
            if not any(part.startswith("arguments.") for part in meter.per):
                try:
                    tally = self._tallies.open(share_of(meter, self._principal, asker, tool))
                except Lacking as lacking:
                    return identity.lacks(lacking.part, f"The limit `{meter.limit}`", meter.rule)
                if tally.used[Tally.COUNTER] > meter.most:
                    return excess.refusal(meter, tallies.room_at(tally, self._tx.now, meter.most, ZERO), self._tx.now)
        return None

    def book(self, asker: Asker, amounts: Counters, earlier: Sequence[Reservation] = ()) -> list[Reservation]:
        """Charges the limits for what a response has spent, in place of what `earlier` did."""
        shares = []
        for meter in self.limits.meters:
            if amounts.get(meter.counter) and meter.covers(self._principal):
                with suppress(Lacking):  # The limit is newer than the request, or the gateway only observes.
                    shares.append(replace(share_of(meter, self._principal, asker), amount=amounts[meter.counter]))
        return self._tallies.rebook(earlier, shares)

    def refund(self) -> None:
        refund(self._tx, self.reserved)
        self.reserved, self._refundable = [], {}

    def overspent(self, program: ProgramRecord | None, *, hosted: bool) -> Finding | None:
        """Says why upstream must not be asked again. A program that is exactly at its limit may still take its results.

        Not asking is also the only way to keep `hosted` tools from making more calls.
        """
        for scope, account in self._accounts(program):
            limit, used = self.limits.budgets[scope].get("cost_usd"), account.used.get("cost_usd", ZERO)
            if limit is not None and (used > limit if scope == "program" else used >= limit):
                return _exceeded("stop", scope, "cost_usd", limit)
            limit = self.limits.budgets[scope].get("calls")
            if hosted and limit is not None and account.used.get("calls", ZERO) > limit:
                return _exceeded("stop", scope, "calls", limit)
        return replace(self.run.overrun, verdict="stop") if hosted and self.run.overrun else None

    def room(self, counter: str) -> float:
        """Returns the most that a program that has used none of its own could still use."""
        used = {"program": {}, "run": self.run.used, "principal": self.window.used}
        budgets = self.limits.budgets.items()
        left = [budget[counter] - used[scope].get(counter, ZERO) for scope, budget in budgets if counter in budget]
        return float(min(left, default="inf"))

    def _spent(self, share: Share) -> Decimal:
        return self._tallies.open(share).used[Tally.COUNTER]

    def _limit_charge(self, share: Share) -> Charge:
        tally, over = self._tallies.open(share), excess.exceeded(share.meter, share.enforced)
        self._used[tally.id] = tally.used
        return Charge("limit", tally.id, Tally.COUNTER, share.amount, share.meter.most, over)

    def _with_room(self, asks: Sequence[Ask], outcomes: Sequence[Outcome]) -> Iterator[Outcome]:
        """Has each denial by a limit say when all the limits that the call went past will have room for it."""
        pending, now = dict[str, Decimal](), self._tx.now
        for ask, outcome in zip(asks, outcomes, strict=True):
            own, found = [charge for charge in ask.charges if charge.scope == "limit"], outcome.finding
            denials = [over for over in outcome.over if over.verdict == "deny" and over.enforced]
            full = [one for one in own if one.over in denials]
            if found and any(found == one.over for one in full):
                times = (
                    tallies.room_at(self._tallies[one.account], now, one.limit or ZERO, one.amount, pending)
                    for one in full
                )
                outcome = outcome._replace(finding=excess.with_room(found, max(times), now))
            for charge in own if outcome.charged else ():
                pending[charge.account] = pending.get(charge.account, ZERO) + charge.amount
            yield outcome

    def _accounts(self, program: ProgramRecord | None) -> list[tuple[Scope, Account]]:
        accounts: list[tuple[Scope, Account]] = [("program", program)] if program else []
        accounts += [("run", self.run), ("principal", self.window)]
        for _, account in accounts:
            self._used[account.id] = account.used
        return accounts


def refund(tx: Transaction, reservations: Sequence[Reservation]) -> None:
    for reservation in reservations:
        if reservation.scope == "limit":
            tallies.take_back(tx, reservation)
        elif account := tx.get(_ACCOUNTS[reservation.scope], reservation.account):
            add(tx.add(account), reservation.amounts, -1)


def unreserved(account: A, reservations: Sequence[Reservation]) -> A:
    """Returns a copy of the account as a refund would leave it."""
    copy = replace(account, used=dict(account.used))
    for reservation in reservations:
        if reservation.account == account.id:
            add(copy, reservation.amounts, -1)
    return copy


def spent(timed: T, reservations: Sequence[Reservation] = ()) -> T:
    """Returns a copy that has used what really ran: nothing that is only reserved, and all that went uncharged."""
    copy = unreserved(timed, reservations)
    add(copy, timed.uncharged)
    return copy


def add(account: Account, amounts: Mapping[str, Decimal], sign: int = 1) -> None:
    for counter, amount in amounts.items():
        if amount:
            account.used[counter] = account.used.get(counter, ZERO) + sign * amount


def _elapsed(timed: Timed, now: float) -> Decimal:
    return Decimal(max(0, round((now - timed.started_at - timed.waited) * 1000))) / 1000


@lru_cache(256)
def _exceeded(verdict: Verdict, scope: Scope, counter: str, limit: Decimal) -> Finding:
    code, phrase = _EXCEEDED[counter]
    message = f"{_SUBJECT[scope]} {phrase.format(format(limit.normalize(), 'f'))}."
    return Finding(verdict, code, message, f"budgets.{scope}.{counter}")
