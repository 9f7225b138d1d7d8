"""These records keep what an application was given, and what was hidden from it."""

# ruff: noqa: RUF012 (msgspec copies each default, and ruff cannot see that a Record is a Struct)

from msgspec import Struct

from gateway.facts import jsontext
from gateway.model.tools import Caller
from gateway.model.verdicts import Finding, Redaction
from gateway.state.records.base import Record


class Checked(Struct):
    """The verdict on one result."""

    denial: Finding | None = None
    enforced: bool = True
    redaction: Redaction | None = None
    """Kept, so that a change of policy does not change what upstream is sent."""
    labels: tuple[str, ...] = ()


class SeenItem(Record, kw_only=True):
    """One item that an application was given, so that it is known when it comes back."""

    table = "marks"

    key: str | None
    item_key: str | None
    place: str
    """A digest of the conversation before it. It tells apart the calls of a server that repeats call ids."""
    run_id: str
    seen_at: float | None
    """None for an item that was adopted from a history."""
    reply: str | None = None
    position: int = 0
    hides: bool = False
    """Whether its reply has hidden calls."""
    program: str | None = None
    ends: bool = False
    """Whether it is that program's output."""
    tool: str = ""
    caller: Caller = "direct"
    digest: str = ""
    """Of a call's tool and arguments."""
    carries: str | None = None
    """This is the record of the program that the call carries, for the client to run."""
    inner: tuple[str, ...] | None = None
    """These are the tools that such a program calls. None means that they are not known."""
    denial: Finding | None = None
    """Why the application may not approve this MCP call, which it brought and the gateway never released."""
    results: dict[str, Checked] = {}
    labels: list[str] | None = None
    """For a message, those of all that the model had read when it wrote it."""
    tenant: str = ""
    """A digest of the tenant that it was given to. No other tenant's history is matched with it."""

    def columns(self) -> dict[str, str | float | None]:
        return {"key": self.key, "item_key": self.item_key}


class HiddenCall(Struct):
    position: int
    """How many of the reply's visible items came before it."""
    call_id: str
    original: bytes
    denial: Finding | None
    """None for an MCP call that the gateway approved."""
    program_id: str | None = None
    api: str = ""

    def __post_init__(self) -> None:
        """A call that was stored without its API is of one of two, and only that of Responses has a `type`."""
        self.api = self.api or ("responses" if "type" in jsontext.loads(self.original) else "chat")


class HiddenBatch(Struct, kw_only=True):
    """The calls hidden from one upstream response. Positions count the reply's visible items."""

    calls: list[HiddenCall]
    end: int
    siblings: list[int]
    reasoning: list[int]
    answered: bool = False
    """Whether upstream's stored history already has their answers."""


class Reply(Record, kw_only=True):
    """One response as the application saw it. It may stand for several of upstream's.

    A conversation has one too, which is overwritten: it says where the conversation stands, and what it is owed.
    """

    table = "replies"
    sealed = True

    key: str
    run_id: str
    previous_id: str | None = None
    parts: list[str] = []
    """The ids of upstream's responses. While there is a `Job`, the last has no ruling that the application may see."""
    length: int = 0
    hidden: list[HiddenBatch] = []
    earlier: list[str] = []
    """These records hold the batches before `hidden`, if there were many, so that each round writes only its own."""
    programs: dict[str, str] = {}
    """The programs that are paused at its end, from call id to record id."""
    late_tools: bytes = b"[]"
    stop: Finding | None = None
    cancelled: bool = False
    tokens: int = 0
    """Of the history up to its end, which a request that follows on from it pays for again."""
    calls: list[str] = []
    """The records of the calls that it released, if a request can follow on from it and bring their results alone."""

    def columns(self) -> dict[str, str | float | None]:
        return {"key": self.key}


class Job(Record, kw_only=True):
    """A background reply that is not finished: all that another request, or process, needs to take it further."""

    table = "jobs"
    sealed = True

    reply: str
    request: bytes
    sent: bytes
    """The latest body that went upstream. Empty if that was `request`."""
    asked_at: float
    spoken: int
    said: str = ""
    """As `Run.stopped_on`, should it be stopped."""
    output_room: float | None = None
    """The most bytes that a program could output when upstream was asked."""
    wait: str | None = None
    answers: dict[int, Finding | None] | None = None
    """The latest response has been judged, and upstream has yet to be sent these."""

    @staticmethod
    def id_for(reply: str) -> str:
        return f"job_{reply}"


class Round(Record, kw_only=True):
    """The verdicts on one upstream response, so that it counts once if it is served again."""

    table = "rounds"

    run_id: str
    programs: list[str]
    findings: list[Finding | None]


Used = tuple[int | None, int, float]
"""The calls of a call's program, and the calls and cost of its run, once that call was settled."""


class Unfinished(Round, kw_only=True):
    """A large response that has been settled and charged. It becomes a `Round` once all of it is on the record."""

    details: list[tuple[Finding | None, tuple[Finding, ...], Used, bool]]
    """What else the log will say of each call: its `noted`, `over`, `used` and `is_shared`."""
    progress: str


class Progress(Record, kw_only=True):
    """How many calls of an `Unfinished` are in the log. It is a record apart, because it changes often."""

    table = "rounds"

    logged: int = 0
