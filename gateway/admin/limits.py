"""What is used of each limit, for `/api/limits`, the console and the metrics."""

from collections.abc import Collection, Mapping, Sequence
from decimal import Decimal
from typing import NamedTuple

from msgspec.structs import asdict
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from gateway.admin.access.gate import Gate
from gateway.admin.bodies import json_response, limit_of
from gateway.facts.times import timestamp
from gateway.guard.budgets import tallies
from gateway.guard.guard import Guard
from gateway.model.approvers import Approver
from gateway.model.items import Json
from gateway.model.meters import Meter
from gateway.state.records import Tally
from gateway.state.store import Store
from gateway.state.transaction import Transaction

_KEYS = 20
_PAGE = 100
_MOST_PASSED_OVER = 1000


class LimitsApi:
    def __init__(self, gate: Gate, store: Store, guard: Guard) -> None:
        self._gate = gate
        self._store = store
        self._guard = guard
        self.routes = [Route("/api/limits", self._list)]

    async def _list(self, request: Request) -> Response:
        """Lists the fullest keys of each limit, 20 by default."""
        approver, count = await self._gate.identify_caller(request), limit_of(request, _KEYS)
        found = await self._store.read(lambda tx: listed(tx, self._guard, approver, request.query_params, count))
        return json_response({"data": found})


class Level(NamedTuple):
    """How full one key of one meter is."""

    meter: Meter
    tally: Tally
    used: Decimal

    @property
    def ratio(self) -> float:
        return float(self.used / self.meter.most) if self.meter.most else 1.0


def fullest(tx: Transaction, meter: Meter, count: int, tenants: Collection[str] | None = None) -> list[Level]:
    """A row's `amount` is as of its last charge, and can only have fallen since. So the search can stop early."""
    where, bounds = "meter = ? AND last_at > ?", [meter.id, tx.now - meter.window]
    if tenants is not None:
        digests = [digest for tenant in tenants for digest in tx.digests(tenant)] or [""]
        where, bounds = f"{where} AND tenant IN ({','.join('?' * len(digests))})", [*bounds, *digests]
    levels: list[Level] = []
    size = max(count, _PAGE)
    for start in range(0, count + _MOST_PASSED_OVER, size):
        page = tx.select(Tally, f"{where} ORDER BY amount DESC LIMIT ? OFFSET ?", [*bounds, size, start], touch=False)
        levels += (Level(meter, one, tallies.total(tallies.current(one, meter.window, tx.now))) for one in page)
        levels = sorted(levels, key=lambda level: level.used, reverse=True)[:count]
        if len(page) < size or levels[-1].used >= page[-1].used[Tally.COUNTER]:
            break
    return levels


def listed(tx: Transaction, guard: Guard, approver: Approver, query: Mapping[str, str], count: int) -> list[Json]:
    """Returns the `count` fullest keys of each meter, the fullest first. `query` may have a `name` and a `tenant`."""
    tenants = approver.tenants
    if tenant := query.get("tenant"):
        tenants = frozenset([tenant] if approver.sees(tenant) else [])
    meters = (meter for meter in guard.approvals.policy.limits.meters if query.get("name") in (None, "", meter.limit))
    levels = [level for meter in meters for level in fullest(tx, meter, count, tenants)]
    return [_shown(level, guard) for level in sorted(levels, key=lambda level: level.ratio, reverse=True)]


def ratios(tx: Transaction, meters: Sequence[Meter]) -> dict[tuple[str, str], float]:
    """Returns the fullest key's ratio by limit and counter. A limit of one call is always full, and is left out."""
    telling = (meter for meter in meters if not (meter.counter == "calls" and meter.most <= 1))
    return {
        (meter.limit, meter.counter): max((level.ratio for level in fullest(tx, meter, 1)), default=0)
        for meter in telling
    }


def _shown(level: Level, guard: Guard) -> dict[str, Json]:
    meter, tally = level.meter, level.tally
    return {
        "name": meter.limit,
        "counter": meter.counter,
        "used": level.used,
        "limit": meter.most,
        "ratio": level.ratio,
        "window": meter.window,
        "empty_at": timestamp(tally.uses[-1].last + meter.window),
        "per": meter.per,
        "key": tally.id.removeprefix("tally_"),
        "principal": tally.principal,
        **asdict(guard.sanitise(tally.asker)),
        "tool": tally.tool,
    }
