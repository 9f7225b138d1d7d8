"""The overview: what is waiting, what was denied, what it cost, and whether all is healthy.

An approver with `tenants` is given only those tenants' figures. Health is this replica's, and names no tenant.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import partial

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from gateway.admin import queries
from gateway.admin.access.gate import Gate
from gateway.admin.bodies import json_response
from gateway.admin.health import Readiness
from gateway.facts.times import timestamp
from gateway.model.approvers import Approver
from gateway.model.errors import BadRequest
from gateway.model.items import Json
from gateway.state import totals
from gateway.state.store import Store
from gateway.state.transaction import Transaction

PERIODS = {"24h": (24, 1), "7d": (7, 24), "30d": (30, 24)}
"""Each has so many steps of so many hours. The last step is the one under way."""

_COUNTS = ("programs", "released", "denied", "held", "would_deny", "would_hold", "hosted", "refused")
_COUNTS_OF_SPENDING = ("input_tokens", "output_tokens", "unpriced")
_MOST_ROWS = 10


class Overview:
    def __init__(self, gate: Gate, store: Store, readiness: Readiness) -> None:
        self._gate = gate
        self._store = store
        self._readiness = readiness
        self.routes = [Route("/api/overview", self._answer)]

    async def read(self, approver: Approver, period: str) -> dict[str, Json]:
        if period not in PERIODS:
            raise BadRequest("QUERY_INVALID", f"period must be one of {', '.join(PERIODS)}.")
        found = await self._store.read(partial(_figures, approver=approver, period=period))
        return found | {"health": [check._asdict() for check in await self._readiness.checks()]}

    async def _answer(self, request: Request) -> Response:
        """Returns `waiting`, `totals`, `activity`, `denials`, the ten costliest `principals` and `health`.

        The `period` is `24h` (the default), `7d` or `30d`. Days are UTC, and include today.
        """
        approver = await self._gate.identify_caller(request)
        return json_response(await self.read(approver, request.query_params.get("period", "24h")))


def _figures(tx: Transaction, approver: Approver, period: str) -> dict[str, Json]:
    count, hours = PERIODS[period]
    step = hours * totals.HOUR
    since = (int(tx.now // step) - count + 1) * step
    summed = partial(totals.summed, tx, since=since, tenants=approver.tenants)
    rows = summed("hour, figure")
    steps = _grouped((hour // hours * step, figure, amount) for hour, figure, amount in rows)
    principals = sorted(_grouped(summed("principal, figure")).items(), key=lambda one: (-one[1]["cost_usd"], one[0]))
    oldest = queries.holds(tx, approver, "pending", 1).records
    return {
        "period": period,
        "since": timestamp(since),
        "waiting": {
            "calls": queries.count_pending(tx, approver),
            "longest_seconds": round(tx.now - oldest[0].opened_at) if oldest else None,
        },
        "totals": _shown(_grouped((0, figure, amount) for _, figure, amount in rows)[0]),
        "activity": [{"time": timestamp(at), **_shown(steps[at])} for at in range(since, since + count * step, step)],
        "denials": _denials(summed("figure, code, subject, enforced")),
        "principals": [{"principal": name, **_shown(own)} for name, own in principals[:_MOST_ROWS]],
        "more_principals": max(0, len(principals) - _MOST_ROWS),
    }


def _denials(rows: Iterable[tuple[str, str, str, int, float]]) -> list[dict[str, Json]]:
    """A declaration is cut again in every run, so those come last however many they are."""
    found = [
        (subject == "tools", -round(amount), code, subject, bool(enforced))
        for figure, code, subject, enforced, amount in rows
        if figure == totals.DENIALS
    ]
    return [
        {"code": code, "subject": subject, "enforced": enforced, "count": -count}
        for _, count, code, subject, enforced in sorted(found)
    ]


def _grouped(rows: Iterable[tuple[Json, str, float]]) -> defaultdict[Json, Counter[str]]:
    groups: defaultdict[Json, Counter[str]] = defaultdict(Counter)
    for key, figure, amount in rows:
        groups[key].update({figure: amount})
    return groups


def _shown(figures: Counter[str]) -> dict[str, Json]:
    counts = {name: round(figures[name]) for name in (*_COUNTS, *_COUNTS_OF_SPENDING)}
    return counts | {"cost_usd": round(figures["cost_usd"], 8)}
