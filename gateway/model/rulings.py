"""What the guard tells an exchange to do."""

from collections.abc import Callable, Mapping

from msgspec import Struct

from gateway.model.items import Result
from gateway.model.tools import Caller, Grant
from gateway.model.verdicts import Finding

Answers = Mapping[int, Finding | None]
"""What the gateway says in the application's place, by a call's index in the output: a denial, or with None, its
approval of an MCP call that the application did not ask to hear of."""

Redactor = Callable[[Result], str]
"""A redactor gives the content that a result goes upstream with."""


class Restored(Struct, frozen=True, kw_only=True):
    """A hidden call, or the gateway's answer to it, to be put into a request's history."""

    index: int
    """It goes before the history's item at this index."""
    original: bytes
    is_answer: bool = False
    approves: str | None = None
    """The id of the MCP request that this answer approves."""
    denial: Finding | None = None
    without_id: bool = False
    """The application dropped the reasoning that upstream ties this call's id to."""


class Admission(Struct, frozen=True, kw_only=True):
    """How a request must change before it goes upstream."""

    grants: Mapping[tuple[str, tuple[Caller, ...]], Grant] = {}
    """The grant of each tool that may have to change, by `Tool.key`."""
    offered: Mapping[str, tuple[Caller, ...]] = {}
    """With any grant: the callers left to each tool that is declared, here or in a history that upstream keeps."""
    replaced: Mapping[int, Finding] = {}
    """Results that give way to an error, by their index in the history."""
    redacted: Mapping[int, Redactor] = {}
    """Results that lose a part, by their index in the history."""
    reworded: Mapping[int, str] = {}
    """Messages that quote such results, with the text that they go on with."""
    restored: tuple[Restored, ...] = ()
    previous_id: str | None = None
    """The upstream response that the request's own id stands for, if they differ."""
    needs_usage: bool = False
    """A cost budget applies, so upstream must report tokens even if the application did not ask."""

    @property
    def edits_history(self) -> bool:
        return bool(self.restored or self.replaced or self.redacted or self.reworded)


class Ruling(Struct, frozen=True, kw_only=True):
    """What becomes of one upstream response."""

    hidden: Answers = {}
    go_on: bool = False
    """The application would have nothing to answer, so the gateway answers and asks upstream again."""
