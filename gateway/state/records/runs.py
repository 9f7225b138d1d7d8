"""These records say what a run or a conversation has read, and who asked for it."""

# ruff: noqa: RUF012 (msgspec copies each default, and ruff cannot see that a Record is a Struct)

from gateway.model.askers import Asker
from gateway.model.verdicts import Finding
from gateway.state.records.accounts import Timed
from gateway.state.records.base import Record


class Run(Timed, kw_only=True):
    table = "runs"

    labels: list[str] = []
    """Of all that the model had read by the end of this run."""
    names: set[str] = set()
    """The records of the conversation ids that it went by."""
    phrases: set[str] = set()
    """A digest of each stock phrase that it said, and of the last few that it read."""
    first_run: str = ""
    """The one that began its conversation, if that is another."""
    midway: bool = False
    """The model has yet to give its final answer."""
    stopped_on: str | None = None
    """Set if its last request was refused or stopped: a digest of the user's words in that request."""
    stop: Finding | None = None
    reviewed: set[str] = set()
    """The tool definitions that are on the record for this run."""
    logged: set[str] = set()
    """A digest of each `labels_from` that is on the record for this run."""
    overrun: Finding | None = None
    """A hosted tool has gone past its own limit."""


class NamedConversation(Record, kw_only=True):
    """What an application's id for a conversation keeps, whatever becomes of its history."""

    table = "conversations"

    labels: list[str] = []
    run_id: str = ""
    """Its latest."""
    is_unlogged: bool = False
    """No audit event has named it yet."""


class Attribution(Record, kw_only=True):
    """Who asked for one run, or last used one id."""

    table = "askers"
    sealed = True

    principal: str
    asker: Asker
    is_shared: bool = False
    """Several tenants have a conversation under this id."""


class Tag(Record, kw_only=True):
    """One entry of the index of holds and programs by who asked. Its id is all that it holds."""

    table = "tags"
