"""These records keep the sessions, turns and calls of the Agents API."""

# ruff: noqa: RUF012 (msgspec copies each default, and ruff cannot see that a Record is a Struct)

from msgspec import field

from gateway.model.usage import Usage
from gateway.model.verdicts import Finding
from gateway.state.records.base import Record


class AgentSession(Record, kw_only=True):
    """A session of the Agents API.

    Upstream shows it to every key of its project, so it and its turns and calls are found by its id and not by a
    principal: all readers get one verdict. Nothing of them is told to a client that upstream has not shown it to.
    """

    table = "agent_sessions"
    sealed = True

    principal: str
    """Whoever last gave it work. Its new turns are judged as theirs."""
    earlier: set[str] = set()
    """The others who have, and who may still own turns."""
    model: str | None = None
    service_tier: str | None = None
    fields: bytes = b"{}"
    tools: bytes = b"[]"
    container: str | None = None
    """The environment or template that it was made from, which a read of the session does not tell."""
    programs_linger: bool = False
    """Programs were switched off during a turn, which may still be running them."""
    labels: list[str] = []
    is_unlogged: bool = False
    """No audit event has named it yet."""
    latest: str | None = None
    """The record of the latest root turn to be seen running."""
    held: dict[str, str] = {}
    """From the record of each call that has a wait, to that of its turn."""
    read_to: dict[str, str] = {}
    """For each of upstream's lists, the id up to which it is on the record."""
    tokens: int = 0
    """Its total when those lists were last read."""
    counted: int = 0
    """The tokens that have been booked for it. When they are not its total, all of its turns are read again."""
    rest: Usage = Usage()
    """What its total holds beyond its turns' figures."""
    unreported: set[str] = set()
    """The work that has no figure yet."""
    open_turn: str | None = None
    open_since: int = 0
    """Upstream's id and time for the latest root turn that was seen without a figure."""


class AgentTurn(Record, kw_only=True):
    table = "agent_turns"

    principal: str
    root: str
    """The record of the turn whose run this one is part of: its own, unless it is a subagent's."""
    run_id: str
    ended: bool = False
    booked: bool = False
    usage: Usage | None = None
    own: Usage | None = None
    """A root's without its subagents', and next, theirs by turn. They stand in until it has its `usage`."""
    delegated: dict[str, Usage] = {}
    mcp_approvals: dict[str, str] = field(default={}, name="leave")
    """From each MCP approval request that was allowed to a digest of its call, until that call is seen to have run."""
    unanswered: int = 0
    """This and the rest are kept on a root. Upstream still waits on this many denied calls."""
    withheld: bool = False
    stop: Finding | None = None
    cancelled: bool = False


class AgentCall(Record, kw_only=True):
    """The verdict on one call. For a hosted call, only that it has been counted."""

    table = "agent_calls"
    sealed = True

    turn_id: str = ""
    digest: str = ""
    tool: str = ""
    seen_at: float = 0
    wait: str | None = None
    denial: Finding | None = None
    answered: bool = False
    is_owed: bool = False
    """It counts among its root turn's `unanswered`."""
