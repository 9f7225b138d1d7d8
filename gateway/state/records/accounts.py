"""These records count what has been used of each budget and limit."""

# ruff: noqa: RUF012 (msgspec copies each default, and ruff cannot see that a Record is a Struct)

from decimal import Decimal
from typing import ClassVar, Literal

from msgspec import Struct

from gateway.model.askers import NOBODY, Asker
from gateway.model.usage import Usage
from gateway.model.verdicts import Scope
from gateway.state.records.base import Record


class Account(Record, kw_only=True):
    """A scope that budgets apply to."""

    used: dict[str, Decimal] = {}


class Reservation(Struct):
    """What one account was charged for a call that has not been released yet."""

    scope: Scope | Literal["limit"]
    account: str
    amounts: dict[str, Decimal]
    at: float = 0
    """For a limit, the date of its use."""


class Window(Account, kw_only=True):
    """What one principal has used in one window of time."""

    table = "windows"


class Period(Record, kw_only=True):
    """Which `Window` a principal is in."""

    table = "windows"

    window: str
    length: float
    ends_at: float


class Use(Struct, array_like=True, frozen=True, order=True, gc=False):
    """What was charged from one moment to another, which is most often the same."""

    first: float
    last: float
    amount: Decimal


class Tally(Account, kw_only=True):
    """What one key has used of one meter. Its id is a keyed digest of the two."""

    table = "tallies"
    sealed = True
    COUNTER: ClassVar[str] = "amount"
    """The one name in `used`, which is the sum of `uses`."""

    meter: str
    window: float = 0
    uses: list[Use] = []
    principal: str | None = None
    asker: Asker = NOBODY
    tool: str | None = None
    tenant_digest: str | None = None

    def columns(self) -> dict[str, str | float | None]:
        last, used = self.uses[-1].last if self.uses else 0.0, float(self.used.get(self.COUNTER, 0))
        times = {"last_at": last, "ends_at": last + self.window}
        return {"meter": self.meter, "amount": used, "tenant": self.tenant_digest, **times}


class Timed(Account, kw_only=True):
    started_at: float
    waited: float = 0
    """Seconds spent waiting for approvers, which are not wall time."""
    uncharged: dict[str, Decimal] = {}
    """What calls used that ran only because the gateway observes. No budget counts it."""


class Booking(Record, kw_only=True):
    """What one response has been charged, kept if a better figure may come. Its id tells it from a `Round`."""

    table = "rounds"

    principal: str
    run_id: str = ""
    programs: list[str] = []
    windows: dict[str, Decimal] = {}
    """What each window paid, oldest first."""
    shares: list[Reservation] = []
    """What each limit paid, likewise."""
    response_id: str
    answered_by: str | None
    model: str | None
    """As it was asked for."""
    service_tier: str | None
    image_model: str | None
    usage: Usage
    cost: Decimal | None
    hosted_cost: Decimal
    """A part of `cost`."""
    finished: bool = False
    """Whether its `response.finished` has been written."""
