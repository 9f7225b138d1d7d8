"""What the guard is told of a session of the Agents API."""

from typing import NamedTuple

from gateway.model.items import Call, Result
from gateway.model.usage import Usage


class Sighting(NamedTuple):
    """A call that was seen in a session's events or items."""

    call: Call
    turn_id: str
    live: bool
    """False for one that is read as history. Nobody waits on it, so it is neither held nor answered."""
    usage: Usage = Usage()
    """What a hosted call used, which its turn's usage leaves out."""


class Reported(NamedTuple):
    """The application's result or decision for a call."""

    result: Result
    turn_id: str | None
    """A decision names no turn."""


class TurnReport(NamedTuple):
    id: str
    status: str
    is_root: bool
    ended: bool
    usage: Usage | None
    """A root turn's usage includes that of its subagents."""
    own: Usage | None
    """The turn's own usage, without any subagent's."""
    created_at: int
    duration: float
