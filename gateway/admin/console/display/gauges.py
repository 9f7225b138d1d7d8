"""How much of each budget is used."""

from decimal import Decimal
from typing import NamedTuple

from gateway.facts import units
from gateway.model.verdicts import Counters

_COUNTERS = {
    "calls": ("Calls", units.number),
    "programs": ("Programs", units.number),
    "wall_time": ("Wall time", units.duration),
    "result_bytes": ("Results", units.size),
    "output_bytes": ("Output", units.size),
    "cost_usd": ("Cost", units.dollars),
}


class Gauge(NamedTuple):
    label: str
    used: str
    limit: str
    share: float


def gauges(used: Counters, limits: Counters) -> list[Gauge]:
    found = []
    for counter, (label, say) in _COUNTERS.items():
        if (limit := limits.get(counter)) is not None:
            amount = used.get(counter, Decimal(0))
            found.append(Gauge(label, say(amount), say(limit), min(1.0, float(amount / limit)) if limit else 1.0))
    return found
