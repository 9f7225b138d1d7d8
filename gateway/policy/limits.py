"""Works out what a call or a request counts for under `limits`, and under which keys. The ledger keeps the counts."""

from collections.abc import Iterator, Mapping
from decimal import Decimal

from msgspec.structs import replace

from gateway.facts.ids import LONGEST, loose_id
from gateway.model.askers import Asker
from gateway.model.items import Json
from gateway.model.meters import OF_REQUESTS, Meter, Share
from gateway.model.verdicts import CallCase, CallDecision, Finding, Scene
from gateway.policy.language.globs import Keys
from gateway.policy.language.spec import Entry, Limit
from gateway.policy.pack.found import reached


class Lacking(Exception):
    """A part of a key has no value."""

    def __init__(self, part: str) -> None:
        self.part = part


class Meters:
    def __init__(self, limits: Mapping[str, Limit]) -> None:
        self.all = tuple(meter for name, limit in limits.items() for meter in _meters(name, limit))
        self._tools = {name: Keys(dict.fromkeys(limit.tools, Entry())) for name, limit in limits.items() if limit.tools}

    def of_tool(self, principal: str, tool: str, *, by_name: bool = False) -> Iterator[Meter]:
        """Yields the meters of calls and sums that count this tool, or only those that have it `by_name` in `tools`."""
        for meter in self.all:
            tools = self._tools.get(meter.limit)
            is_counted = tools.resolve(tool) if tools else not by_name
            if meter.counter not in OF_REQUESTS and meter.covers(principal) and is_counted:
                yield meter

    def add_to(self, decision: CallDecision, scene: Scene, case: CallCase) -> CallDecision:
        """Returns the decision with the call's shares. A call that a limit cannot count is over that limit."""
        shares, findings, arguments = [], [], case.arguments or {}
        costs = (meter for meter in self.all if meter.counter == "cost_usd" and meter.covers(scene.principal))
        own = self.of_tool(scene.principal, case.call.tool, by_name=case.carries_calls)
        for meter in (*own, *(costs if decision.cost_usd else ())):
            try:
                share = share_of(meter, scene.principal, scene.asker, case.call.tool, arguments)
            except Lacking as lacking:
                findings.append(
                    _uncounted(meter, f"one text or number as `{lacking.part}`, of at most {LONGEST} characters")
                )
                continue
            name = meter.counter.removeprefix("sum.")
            amount = {"calls": Decimal(1), "cost_usd": decision.cost_usd}.get(meter.counter)
            if amount is None and (amount := _sum(arguments, name)) is None:
                findings.append(_uncounted(meter, f"a number as `arguments.{name}`"))
            shares.append(replace(share, amount=amount or Decimal(0)))
        return replace(decision, findings=(*decision.findings, *dict.fromkeys(findings)), shares=tuple(shares))


def share_of(meter: Meter, principal: str, asker: Asker, tool: str = "", arguments: Mapping[str, Json] = {}) -> Share:
    """Returns a share of nothing, under the right key. Raises `Lacking` if there is no such key."""
    known = {"principal": principal, "tool": tool, **asker.parts()}
    key = {}
    for part in sorted(meter.per):
        value = known[part] if part in known else _one_id(arguments, part.removeprefix("arguments."))
        if not value:
            raise Lacking(part)
        key[part] = value
    return Share(
        meter=meter,
        key=tuple(key.values()),
        amount=Decimal(0),
        principal=key.get("principal"),
        asker=Asker(user=key.get("user"), tenant=key.get("tenant"), conversation_id=key.get("conversation")),
        tool=key.get("tool"),
    )


def _meters(name: str, limit: Limit) -> Iterator[Meter]:
    amounts = {counter: getattr(limit, counter) for counter in ("calls", *OF_REQUESTS)}
    for counter, most in (amounts | {f"sum.{argument}": most for argument, most in limit.sum.items()}).items():
        if most is not None:
            yield Meter(
                limit=name,
                counter=counter,
                most=Decimal(most),
                window=limit.window,
                per=tuple(dict.fromkeys(limit.per)),
                over="deny" if counter in OF_REQUESTS else limit.over,
                principals=None if limit.principals is None else tuple(limit.principals),
            )


def _one_id(arguments: Mapping[str, Json], name: str) -> str | None:
    """Another spelling of an id must not open a new count."""
    ids = set(map(loose_id, reached(arguments, name) or ()))
    return ids.pop() if len(ids) == 1 else None


def _sum(arguments: Mapping[str, Json], name: str) -> Decimal | None:
    values = reached(arguments, name)
    if values is None or any(type(value) not in (int, Decimal) for value in values):
        return None
    # A negative value must not buy room for later calls.
    return sum((value for value in values if value > 0), Decimal(0))


def _uncounted(meter: Meter, needs: str) -> Finding:
    message = f"The limit `{meter.limit}` needs {needs}. Without that, a call is over the limit."
    return Finding(meter.over, "LIMIT_EXCEEDED", message, meter.rule)
