"""What policy is asked, and what it answers."""

from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Literal, NamedTuple

from msgspec import Struct

from gateway.model.askers import NOBODY, Asker
from gateway.model.items import Call, Json, Request, Result
from gateway.model.meters import Meter, Share
from gateway.model.sources import Traces
from gateway.model.tools import Caller, Grant, Tool

Verdict = Literal["allow", "hold", "deny", "stop"]

PAST_TENSE = {"allow": "released", "deny": "denied", "hold": "held", "stop": "stopped"}
"""A call is never said to be "executed", as the gateway cannot see what the application did with it."""

_STRICTNESS: dict[Verdict, int] = {"allow": 0, "hold": 1, "deny": 2, "stop": 3}


class Cause(NamedTuple):
    """Where a finding comes from, and the smallest change that would lift it. Only operators are told."""

    place: str
    remedy: str
    revision: str | None = None


class Finding(Struct, frozen=True, omit_defaults=True):
    """One rule's objection. The message goes to the model and the log, so it never quotes a value."""

    verdict: Verdict
    code: str
    message: str
    rule: str
    enforced: bool = True
    """False if its tool or rule only observes. It then goes on the record, and changes nothing."""
    approvers: tuple[str, ...] = ()
    count: int = 1
    """With `approvers`, this is the `Tier` that a hold asks for."""
    cause: Cause | None = None
    """A finding has its cause with it if it may be logged again, under another policy."""


def strictest(findings: Iterable[Finding], *, enforced: bool = True) -> Finding | None:
    """The finding that decides: the first of the strictest. None allows."""
    counted = (finding for finding in findings if finding.enforced == enforced)
    return max(counted, key=lambda finding: _STRICTNESS[finding.verdict], default=None)


Scope = Literal["program", "run", "principal"]

Counters = Mapping[str, Decimal]
"""What a scope has used: `calls`, `programs`, `wall_time` (seconds), `result_bytes`, `output_bytes`, `cost_usd`,
`denied_rounds`, and each `Quota.counter`. A counter that is absent is zero."""


class Limits(Struct, frozen=True, kw_only=True):
    budgets: Mapping[Scope, Counters]
    """Every scope is present. A counter that is absent has no limit."""
    window: float
    """The length of a principal's window, in seconds."""
    program_denied_rounds: int
    direct_denied_rounds: int
    meters: tuple[Meter, ...] = ()
    """The meters of the policy's `limits`."""

    def weighs(self, *counters: str) -> bool:
        """Returns whether any budget or limit has one of these counters."""
        limited = {*(name for budget in self.budgets.values() for name in budget), *(m.counter for m in self.meters)}
        return not limited.isdisjoint(counters)


class Quota(Struct, frozen=True):
    """A tool's own limit over a run. The store adds `amount` to `counter`, or denies with `finding`."""

    counter: str
    amount: Decimal
    limit: Decimal
    finding: Finding


class RunFacts(Struct, frozen=True, kw_only=True):
    id: str
    labels: tuple[str, ...] = ()
    doubted: tuple[str, ...] = ()
    """Those of `labels` that are there only because a part of the history is unknown."""
    used: Counters = {}


class Outline(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What a parse of a program's source shows. These are hints: a program can always hide what it will do."""

    parsed: bool = False
    """False if the source is too large or has a syntax error. The rest then tells only what could be read."""
    shape_sha256: str = ""
    """This hash is the same for sources that differ only in layout and comments."""
    tools: tuple[str, ...] = ()
    computed_access: bool = False
    """It reaches `tools` by a name that is not written out, or hands `tools` itself to other code."""
    calls_in_loops: bool = False
    unbounded_loops: bool = False
    dynamic_code: bool = False
    urls: tuple[str, ...] = ()
    hosts: tuple[str, ...] = ()


class ProgramFacts(Struct, frozen=True, kw_only=True):
    id: str
    sha256: str
    size: int = 0
    credentials: tuple[str, ...] = ()
    """The kinds of credential found in the source."""
    had_denial: bool = False
    """An earlier response denied it a call or a result, or it was adopted, so it may be computing on missing data."""
    used: Counters = {}
    outline: Outline = Outline()


class Scene(Struct, frozen=True, kw_only=True):
    """What every question to policy has in common."""

    principal: str
    asker: Asker = NOBODY
    request: Request
    priced: bool
    """Whether the model's price is known."""
    now: float
    run: RunFacts


class CallCase(Struct, frozen=True, kw_only=True):
    call: Call
    arguments: Mapping[str, Json] | None
    """None where they cannot be read, and then `problem` says why."""
    problem: str | None = None
    tool: Tool | None = None
    """The declaration as the application sent it, before any narrowing. None if there is none.
    For an MCP call it is the server."""
    member: Tool | None = None
    """For an MCP call, its tool in the server's own list, if that list has been seen."""
    program: ProgramFacts | None = None
    has_marker: bool | None = None
    """Whether the model wrote a redaction marker. It is given for logged arguments, as a log has its own markers."""
    traces: Traces | None = None
    """Where its values were seen, if the policy asks."""
    unproved: str | None = None
    """This says why the calls of the program that it carries cannot be read."""
    carries_calls: bool = False
    """It carries a program whose calls are judged beside it, and count in its place."""


class ResultCase(Struct, frozen=True, kw_only=True):
    result: Result
    size: int
    tool_name: str
    """Empty where neither the history nor the store has the call."""
    caller: Caller
    tool: Tool | None = None
    program: ProgramFacts | None = None
    inner: tuple[str, ...] | None = ()
    """These are the tools of the program that its call carried. With None, any such program may have called any."""


class ToolDecision(Struct, frozen=True, kw_only=True):
    """`deny` removes the tool, and `stop` refuses the request. With no finding the tool keeps `grant`."""

    findings: tuple[Finding, ...] = ()
    grant: Grant = Grant()
    cuts: tuple[Finding, ...] = ()
    """What was narrowed away, and why, or what would have been."""


class Review(Struct, frozen=True, kw_only=True):
    findings: tuple[Finding, ...] = ()
    """These findings are about the request itself, and any of them refuses it."""
    tools: tuple[ToolDecision, ...] = ()


class CallDecision(Struct, frozen=True, kw_only=True):
    findings: tuple[Finding, ...] = ()
    quotas: tuple[Quota, ...] = ()
    shares: tuple[Share, ...] = ()
    cost_usd: Decimal = Decimal(0)
    mask: tuple[str, ...] = ()
    is_counted: bool = True
    """It is false for a call that carries others, which count against a budget of calls in its place."""


class Judgement(Struct, frozen=True, kw_only=True):
    programs: tuple[tuple[Finding, ...], ...] = ()
    calls: tuple[CallDecision, ...] = ()


class Redaction(Struct, frozen=True, kw_only=True):
    """What is taken out of a result before it goes upstream."""

    fields: tuple[str, ...] = ()
    credentials: bool = False


class ResultDecision(Struct, frozen=True, kw_only=True):
    findings: tuple[Finding, ...] = ()
    labels: tuple[str, ...] = ()
    redaction: Redaction | None = None


class Price(Struct, frozen=True, kw_only=True):
    """USD for a million tokens."""

    input: Decimal
    cached_input: Decimal
    cache_write: Decimal
    output: Decimal
