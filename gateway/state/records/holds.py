"""These records keep what people decide: holds, and operators' blocks."""

# ruff: noqa: RUF012 (msgspec copies each default, and ruff cannot see that a Record is a Struct)

from typing import Literal

from msgspec import Struct, field

from gateway.model.approvers import Tier
from gateway.model.askers import NOBODY, Asker
from gateway.model.tools import Caller
from gateway.model.verdicts import Finding
from gateway.state.records.accounts import Reservation
from gateway.state.records.base import Record

_OWNER_S_GRACE = 60.0


class Vote(Struct, omit_defaults=True):
    """One person's approval, with the groups that they were in."""

    name: str
    groups: tuple[str, ...]
    time: float
    reason: str | None = None


class Wait(Record, kw_only=True):
    """One response that waits on its holds. It exists for as long as it has anything reserved."""

    table = "waits"

    run_id: str
    programs: list[str]
    reserved: list[Reservation]
    opened_at: float
    expires_at: float
    holds: dict[int, str] = {}
    """From a call's index in the output to its hold."""
    denials: dict[int, Finding] = {}
    approved: list[int] = []
    votes: dict[int, list[Vote]] = {}
    """What was settled before this wait, likewise by index."""
    approved_holds: dict[int, list[str]] = {}
    durable: bool = False
    """A background response needs no connection, so its wait outlives the process."""
    principal: str = ""
    party: str = ""
    """A keyed digest of its tenant, or of its user if it has no tenant."""
    owner: str = ""
    """The process that opened it."""
    lapsed: bool = False
    """Its time ran out, and it has given back what it reserved."""

    def columns(self) -> dict[str, str | float | None]:
        """Any replica ends a wait whose owner has gone, or that is past due: its owner may never have learnt of it."""
        due_at = self.expires_at + (0 if self.durable else _OWNER_S_GRACE)
        return {"owner": None if self.durable else self.owner, "due_at": None if self.lapsed else due_at}


HoldStatus = Literal["pending", "approved", "rejected", "expired", "abandoned"]


class Hold(Record, kw_only=True):
    table = "holds"
    sealed = True

    wait: str
    principal: str
    asker: Asker = NOBODY
    logged_asker: Asker = NOBODY
    """As private as the log is."""
    request_id: str | None
    api: str | None = None
    run_id: str
    policy_revision: str
    program: str | None
    """The id of the program's record. `program_id` is the one that upstream gave it."""
    program_id: str | None
    program_sha256: str | None
    call_id: str
    tool: str
    caller: Caller
    digest: str
    arguments: str
    """JSON with its secrets folded, for the approver. Once the hold has closed it is `logged_arguments`."""
    unfolded: str | None = None
    """The arguments as they are, until the hold closes. Empty if nothing is folded, and None if they were not kept."""
    unfolded_by: set[str] = set()
    logged_arguments: str
    origins: str | None = None
    """As `hold.opened` has it."""
    why: list[str]
    places: tuple[str, ...] = ()
    remedies: tuple[str, ...] = ()
    opened_at: float
    expires_at: float = field(default=0, name="open_until")
    older_expires_at: float = field(default=-1, name="expires_at")
    """A gateway that knows no tiers reads this. It is 0 if there are any, so that it takes no decision on the hold."""
    tiers: list[Tier] = []
    """Empty if one approval from the tool's `approvers` is enough."""
    votes: list[Vote] = []
    denial: Finding | None = None
    """What the call gets, if a block closed the hold, or it gave up its place."""
    status: HoldStatus = "pending"
    approver: str | None = None
    reason: str | None = None
    closed_at: float | None = None
    call_status: Literal["waiting", "released", "denied", "stopped", "unreleased"] | None = None
    """What became of the call, if it was approved."""
    call_code: str | None = None

    def __post_init__(self) -> None:
        if self.older_expires_at < 0:
            self.older_expires_at = 0 if self.tiers else self.expires_at
        self.expires_at = self.expires_at or self.older_expires_at or self.closed_at or 0

    def columns(self) -> dict[str, str | float | None]:
        return {"status": self.status, "principal": self.principal, "wait": self.wait}


class Block(Record, kw_only=True):
    """An operator's stop on whatever has all of these names. It never changes, and lasts however old it is."""

    table = "blocks"
    sealed = True

    principal: str | None = None
    tenant: str | None = None
    user: str | None = None
    tool: str | None = None
    reason: str
    added_by: str
    added_at: float
    expires_at: float | None = None

    def is_in_force(self, now: float) -> bool:
        return self.expires_at is None or now < self.expires_at

    def columns(self) -> dict[str, str | float | None]:
        return {"expires_at": self.expires_at}
