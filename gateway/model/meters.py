"""The counts that `limits` keeps, over sliding windows."""

from decimal import Decimal
from typing import Literal

from msgspec import Struct

from gateway.model.askers import NOBODY, Asker

OF_REQUESTS = ("requests", "tokens", "cost_usd")
"""The counters that decide whether upstream may be asked."""


class Meter(Struct, frozen=True, kw_only=True):
    """One quantity of one limit. It has a count for each key."""

    limit: str
    counter: str
    """One of `OF_REQUESTS`, `calls`, or `sum.` and an argument's name."""
    most: Decimal
    window: float
    per: tuple[str, ...]
    over: Literal["deny", "hold"] = "deny"
    principals: tuple[str, ...] | None = None

    @property
    def id(self) -> str:
        """The counts are kept under this id, so they outlast any edit of the limit that leaves it the same."""
        return " ".join([self.limit, self.counter, *sorted(self.per)])

    @property
    def rule(self) -> str:
        return f"limits.{self.limit}"

    def covers(self, principal: str) -> bool:
        return self.principals is None or principal in self.principals


class Share(Struct, frozen=True, kw_only=True):
    """What a call or a request counts for, under one key of one meter."""

    meter: Meter
    key: tuple[str, ...]
    amount: Decimal
    enforced: bool = True
    principal: str | None = None
    asker: Asker = NOBODY
    tool: str | None = None
    """An operator is shown `principal`, `asker` and `tool` of the key, and never an argument."""
