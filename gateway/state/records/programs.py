"""These records keep a program, its source and its timeline."""

# ruff: noqa: RUF012 (msgspec copies each default, and ruff cannot see that a Record is a Struct)

from decimal import Decimal
from typing import Literal

from gateway.model.askers import NOBODY, Asker
from gateway.model.items import Json
from gateway.model.verdicts import Finding, Outline
from gateway.state.records.accounts import Timed
from gateway.state.records.base import Record

ProgramStatus = Literal["running", "completed", "incomplete", "stopped", "abandoned"]


class ProgramRecord(Timed, kw_only=True):
    table = "programs"
    sealed = True

    call_id: str
    principal: str
    run_id: str
    sha256: str
    size: int
    asker: Asker = NOBODY
    logged_asker: Asker = NOBODY
    """As private as the log is."""
    api: str | None = None
    credentials: tuple[str, ...] = ()
    status: ProgramStatus = "running"
    objection: Finding | None = None
    """A denial or a stop that applies to every call that the program makes."""
    noted: Finding | None = None
    """One that a rule which only observes would have made."""
    rules: tuple[str, ...] = ()
    """All that its source broke."""
    outline: Outline = Outline()
    stopped_by: str | None = None
    by_client: bool = False
    """The client runs it, and its calls were read from its source."""
    keeps_source: bool = False
    had_denial: bool = False
    tools: list[str] = []
    held_tools: set[str] = set()
    verdicts: set[str] = set()
    denied_calls: int = 0
    outcomes: dict[str, int] = {}
    """How many of its calls had each of `figures.outcomes`."""
    duration: Decimal | None = None
    """Its wall time when it ended. A retry moves the clock of its budget, and not this."""
    input_tokens: int = 0
    output_tokens: int = 0

    def columns(self) -> dict[str, str | float | None]:
        words = [
            f"principal={self.principal}",
            f"hash={self.sha256}",
            *(f"tool={tool}" for tool in sorted(self.held_tools.union(self.tools))),
            *(f"verdict={verdict}" for verdict in sorted(self.verdicts)),
        ]
        search = "\n".join(["", *words, ""]).replace("\0", "")
        return {"status": self.status, "started_at": self.started_at, "search": search}


class Source(Record, kw_only=True):
    """A program's source, for approvers to read. `text` has its secrets folded."""

    table = "sources"
    sealed = True

    text: str
    unfolded: str | None = None
    """The source as it is, while the program runs. Empty and None mean what they do in a `Hold`."""

    @staticmethod
    def id_for(program: str) -> str:
        return f"source_{program}"


class Step(Record, kw_only=True):
    """A piece of a program's timeline: its audit events from one transaction."""

    table = "steps"
    sealed = True

    program: str
    time: float
    events: list[Json] = []
    """Read back as dictionaries, with the fields that the audit log has."""

    def columns(self) -> dict[str, str | float | None]:
        return {"program": self.program}
