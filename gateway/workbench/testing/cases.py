"""What a case file may say."""

# ruff: noqa: RUF012 (pydantic copies each default, and ruff cannot see that a Section is a model)

from typing import Annotated, Any, Literal, Self

from pydantic import Field, StrictInt, field_validator, model_validator

from gateway.model.verdicts import Verdict
from gateway.policy.language.section import Section
from gateway.policy.language.values import Name

MAX_CALLS = 10_000
MAX_TIMES = 200

_SET_BY_THE_RUNNER = ("input", "tools", "stream", "background", "previous_response_id", "conversation")

HeaderName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+$")]
HeaderValue = Annotated[str, Field(pattern=r"^[ -~]*$")]


class Decision(Section):
    verdict: Verdict | None = None
    """A call's first verdict, or that on a program's source. It is `stop` if a request was refused."""
    code: Name | None = None
    """The verdict's code."""
    message: Name | None = None
    """Part of the verdict's reason."""

    @model_validator(mode="after")
    def _expects_something(self) -> Self:
        if not self.model_fields_set - {"tool", "times"}:
            raise ValueError("say what is expected, such as `verdict: deny`")
        return self


class ExpectedResult(Decision):
    contains: Name | None = None
    lacks: Name | None = None


class ExpectedCall(Decision):
    rule: Name | None = None
    """One of the audit event's `rules`."""
    then: Verdict | Decision | None = None
    """The verdict after a hold, or `{verdict, code, message}`."""
    would: Verdict | None = None
    """The verdict of a tool or rule that only observes."""
    result: Verdict | ExpectedResult | None = None
    """The verdict on the result, or `{verdict, code, message, contains, lacks}`. The last two test what went
    upstream."""


class ListedCall(ExpectedCall):
    tool: Name | None = None
    times: Annotated[StrictInt, Field(ge=1, le=MAX_CALLS)] = 1


class Expected(ExpectedCall):
    calls: list[Verdict | ListedCall] | None = None
    """All of a program's calls in order, each a verdict, or these keys with `tool` and `times`. By default, all must be
    allowed."""
    output: Name | None = None
    """Part of what the program printed."""
    status: Literal["completed", "incomplete"] | None = None
    """`completed`, the default, or `incomplete` if it threw."""
    labels: list[Name] | None = None
    """The conversation's final labels, but for those from doubt."""


class Canned(Section):
    tool: Name
    when: dict[str, Any] = {}
    result: Any = {}

    @model_validator(mode="after")
    def _can_vary(self) -> Self:
        if self.when and self.tool.startswith("mcp:"):
            raise ValueError("a simulated MCP tool has one result for a whole case; remove `when`")
        return self


class McpTool(Section):
    description: str = ""
    input_schema: dict[str, Any] = {"type": "object"}
    read_only: bool = False


class Person(Section):
    name: Name
    groups: list[Name] = []


class Setting(Section):
    """A file gives these for all its cases, and a case may give its own."""

    tools: Name | list[dict[str, Any]] | None = None
    """What the application declares: a list, or a JSON file relative to this one. Give it to test schemas, pins,
    addresses or computed tool names."""
    mcp_servers: dict[Name, dict[Name, McpTool]] = {}
    """Each server's own list, as `{SERVER: {TOOL: {description, input_schema, read_only}}}`."""
    principal: Name = "test"
    """The client's name."""
    user: HeaderValue | StrictInt | None = None
    """The user who asks."""
    tenant: HeaderValue | StrictInt | None = None
    """The tenant who asks."""
    model: Name | None = None
    """The default is the first plain name in `requests.models`, else `gpt-5.6-sol`."""
    metadata: dict[str, str] = {}
    """The request's metadata."""
    request: dict[str, Any] = {}
    """The request's other fields, such as `instructions`. `store` defaults to false."""
    headers: dict[HeaderName, HeaderValue] = {}
    """The request's headers."""
    labels: list[Name] = []
    """The labels that an earlier turn gave."""
    prompt: Name | None = None
    """What the user wrote."""
    history: Literal["whole", "summarised", "unknown"] = "whole"
    """`summarised` leaves out the turn that gave `labels`. `unknown` starts with an answer that the gateway has
    no record of."""
    results: dict[Name, Any] | list[Canned] = {}
    """What tools answer: `{TOOL: RESULT}`, or a list of `{tool, when, result}`, where the first `when` that equals the
    arguments applies. Text is sent as it stands."""
    holds: Literal["approve", "reject", "expire"] = "approve"
    """What becomes of a hold: `approve`, `reject` or `expire`."""
    approver: Person | Annotated[list[Person], Field(min_length=1)] | None = None
    """Who decides: `{name, groups}`, or a list. The default is whoever the policy needs."""

    @field_validator("request")
    @classmethod
    def _leaves_the_conversation(cls, request: dict[str, Any]) -> dict[str, Any]:
        for name in _SET_BY_THE_RUNNER:
            if name in request:
                raise ValueError(f"a case cannot set `{name}` here; remove it")
        return request

    def canned(self) -> list[Canned]:
        if isinstance(self.results, list):
            return self.results
        return [Canned(tool=tool, result=result) for tool, result in self.results.items()]


class _Made(Section):
    arguments: dict[str, Any] | str = {}
    """The call's arguments, or a custom tool's text."""
    caller: Literal["direct", "programmatic"] = "direct"
    """With `programmatic`, a one-line program makes the call."""
    result: Any = {}
    """What the application answers."""


class Call(_Made):
    call: Name


class Earlier(_Made):
    """A turn that has used some of a limit. With no `call` it is one request."""

    call: Name | None = None
    principal: Name | None = None
    user: HeaderValue | StrictInt | None = None
    tenant: HeaderValue | StrictInt | None = None
    metadata: dict[str, str] = {}
    times: Annotated[StrictInt, Field(ge=1, le=MAX_TIMES)] = 1

    @model_validator(mode="after")
    def _has_its_call(self) -> Self:
        if self.call is None and (wrong := self.model_fields_set & set(_Made.model_fields)):
            raise ValueError(f"`{min(wrong)}` goes with `call`; add that")
        return self


class Case(Setting, _Made):
    name: Name
    """A name that is unique in its file."""
    earlier: list[Earlier] = []
    """Turns that use up a limit, each a call or a plain request, with `times`, `principal`, `user`, `tenant` and
    `metadata`."""
    before: list[Call] = []
    """Calls made earlier in the run. Their holds are approved, and a denial fails the case."""
    call: Name | None = None
    """The tool to call, as the policy names it."""
    program: Name | None = None
    """JavaScript to run in place of `call`."""
    python: Name | None = None
    """The source that rules read in place of `program`. It is never run, and moves the case to the Messages API."""
    expect: Verdict | Expected
    """`allow`, `hold`, `deny`, `stop`, or a mapping of expectations."""

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if (self.call is None) == (self.program is None):
            raise ValueError("give a case either `call` or `program`")
        if self.python and not self.program:
            raise ValueError("`python` is only read, never run; add a `program` that makes its calls")
        expected = self.expected.model_fields_set
        of_programs = {"output", "status"} if isinstance(self.arguments, str) else {"calls", "output", "status"}
        if self.call and (wrong := expected & of_programs):
            raise ValueError(f"only a program has `expect.{min(wrong)}`; remove it")
        if self.program and (wrong := self.model_fields_set & set(_Made.model_fields)):
            raise ValueError(f"`{min(wrong)}` goes with `call`; a program makes its own calls, and takes `results`")
        if self.program and (wrong := expected & {"then", "result"}):
            raise ValueError(f"only a call has `{min(wrong)}`; move it to one of `expect.calls`")
        return self

    @property
    def expected(self) -> Expected:
        return Expected(verdict=self.expect) if isinstance(self.expect, str) else self.expect

    def calls(self) -> list[Call]:
        """Those that the case spells out, in order."""
        own = self.model_fields_set & set(Call.model_fields)
        return [*self.before, *([Call(**{name: getattr(self, name) for name in own})] if self.call else [])]

    def played_as(self, turn: Earlier) -> Self:
        """Returns a case of just that turn. Its call is under `before`, so that a hold on it is approved."""
        stated = turn.model_dump(exclude_unset=True)
        made = {name: stated[name] for name in Call.model_fields if name in stated}
        who = {name: stated[name] for name in ("principal", "user", "tenant") if name in stated}
        alone: dict[str, Any] = {"call": None, "program": None, "labels": [], "history": "whole"}
        own = {"before": [Call(**made)] if made else [], "metadata": self.metadata | turn.metadata}
        return self.model_copy(update=alone | own | who)

    def all_headers(self) -> dict[str, str]:
        named = {"x-ptc-user": self.user, "x-ptc-tenant": self.tenant}
        given = {name.lower(): value for name, value in self.headers.items()}
        return given | {name: str(value) for name, value in named.items() if value is not None}

    def under(self, file: Setting) -> Self:
        """With the file's settings. Mappings are merged, and the case's own results are tried first."""
        settled = {name: getattr(file, name) for name in Setting.model_fields if name not in self.model_fields_set}
        mappings = "metadata", "request", "headers", "mcp_servers"
        merged = {name: getattr(file, name) | getattr(self, name) for name in mappings}
        return self.model_copy(update=settled | merged | {"results": [*self.canned(), *file.canned()]})


class Cases(Setting):
    cases: Annotated[list[Case], Field(min_length=1)]
