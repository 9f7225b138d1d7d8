"""These are the sections of policy.yaml. Dumped without its unset keys, `Spec` is Rego's `data.policy`."""

# ruff: noqa: RUF012 (pydantic copies each default, and ruff cannot see that a Section is a model)

from collections.abc import Iterator
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    ValidateAs,
    model_validator,
)

from gateway.facts.mistakes import Location
from gateway.model.approvers import MOST_APPROVALS, Tier, can_be_met
from gateway.model.meters import OF_REQUESTS
from gateway.policy.language import values, variants
from gateway.policy.language.matchers import Constraint, Exemption, Tests
from gateway.policy.language.section import Section
from gateway.policy.language.values import Amount, Count, Duration, FieldPath, Name, Size


class Approval(Section):
    """This is one tier of approval. With no `unless` it holds every call."""

    unless: Annotated[dict[FieldPath, Exemption], Field(min_length=1)] | None = None
    approvers: Annotated[list[Name], Field(min_length=1)] | None = None
    count: Annotated[Count, Field(ge=1, le=MOST_APPROVALS)] | None = None

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not self.model_fields_set:
            raise ValueError("give this `unless`, `approvers` or `count`, or write `approval: required`")
        return self


class After(Section):
    """This says what a call needs once the conversation has a label."""

    unless: Annotated[dict[FieldPath, Exemption], Field(min_length=1)]
    otherwise: Literal["deny", "hold"] = Field("hold", alias="else")


class Runs(Section):
    """The tool's text is a program that the client runs."""

    language: Literal["javascript"]
    unproved: Literal["deny", "hold"] = "deny"


class Entry(Section):
    mode: Literal["enforce", "observe"] | None = None
    """With `observe`, verdicts on the tool are logged and not enforced."""
    callers: list[Literal["direct", "programmatic"]] = ["direct"]
    """Who may call: `direct`, `programmatic` or both. The request must declare the caller too."""
    effect: Literal["read", "write"] | None = None
    """`read` or `write`. It defaults to `write`, but must be stated where programs may call. A program that has had
    a denial may not write."""
    runs: Literal["javascript", "opaque"] | Runs | None = None
    """`javascript` judges the calls in a program that the client runs, and `opaque` does not."""
    principals: list[Name] | None = None
    """Only these clients may use the tool."""
    arguments: dict[FieldPath, Constraint] = {}
    """The constraints on each argument."""
    max_calls: Count | None = None
    """The most calls in a run, for each tool that the entry covers."""
    cost_usd: Amount | None = None
    """What each call adds to cost budgets."""
    once: bool = False
    """`true` denies an identical call in the same run, ignoring key order, nulls and `1.0` for `1`."""
    labels: list[Name] = []
    """The tool's results mark the conversation with these."""
    vouches: dict[values.Kind, values.ResultFields] = {}
    """For each kind of source, the fields of the JSON result that give it. `.` is the whole result."""
    after: dict[Name, Literal["deny", "hold"] | After] = {}
    """For each label, what a call gets once the conversation has it: `deny`, `hold`, or `{unless: CONSTRAINTS, else:
    deny}`. `else` defaults to `hold`."""
    approval: Literal["required"] | Approval | Annotated[list[Approval], Field(min_length=1)] | None = None
    """`required` holds every call, and `{unless: CONSTRAINTS}` those that fail one. A list gives tiers, with
    `approvers` and `count`."""
    approvers: list[Name] = []
    """Only these names, or `group:NAME`, may decide its holds."""
    mask: list[FieldPath] = []
    """These arguments are logged as a keyed digest."""
    redact: list[FieldPath] = []
    """These fields are removed from its results."""
    redact_credentials: bool | None = None
    """This overrides `results.redact_credentials` for the tool."""
    allow_markers: bool = False
    """`true` lets a write carry a redaction marker. Use it for a tool that only passes text on."""
    sha256: values.Pins | None = None
    """This pins the definition to the `definition_sha256` of its `tool.reviewed` event. During a rollout, list both
    hashes."""
    network: values.Network | None = None
    """The hosts that a hosted tool may reach."""
    containers: list[values.Glob] | None = None
    """Ids or globs of the existing containers that the tool may use."""
    skills: list[values.Glob] | None = None
    """Names or globs of the skills that the tool may load. By default it gets none."""

    @model_validator(mode="after")
    def _effect_stated(self) -> Self:
        if "programmatic" in self.callers and self.effect is None:
            raise ValueError("programs may call this tool, so add `effect: read` or `effect: write`")
        return self

    @model_validator(mode="after")
    def _enough_approvers(self) -> Self:
        for _, tier in self.tiers():
            if not can_be_met(Tier(tuple(tier.approvers or self.approvers), tier.count or 1)):
                raise ValueError(f"`count: {tier.count}` is more people than `approvers` names; add names or a group")
        return self

    def tiers(self) -> Iterator[tuple[Location, Approval]]:
        if isinstance(self.approval, list):
            yield from ((("approval", index), tier) for index, tier in enumerate(self.approval))
        elif self.approval:
            yield ("approval",), Approval(count=1) if self.approval == "required" else self.approval

    def constraints(self) -> Iterator[tuple[Location, Constraint]]:
        """Yields each constraint with its keys below the entry, of which the last is the argument's name."""
        for name, constraint in self.arguments.items():
            yield ("arguments", name), constraint
        for location, tier in self.tiers():
            for name, exemption in (tier.unless or {}).items():
                yield (*location, "unless", name), exemption
        for label, after in self.after.items():
            for name, exemption in after.unless.items() if isinstance(after, After) else ():
                yield ("after", label, "unless", name), exemption

    @property
    def verdicts_after(self) -> dict[str, Literal["deny", "hold"]]:
        """For each label under `after`, the verdict on a call that no `unless` clears."""
        return {label: one.otherwise if isinstance(one, After) else one for label, one in self.after.items()}

    @property
    def can_hold(self) -> bool:
        verdicts = [*self.verdicts_after.values(), isinstance(self.runs, Runs) and self.runs.unproved]
        return self.mode != "observe" and (self.approval is not None or "hold" in verdicts)


class McpServer(Section):
    hosts: values.Hosts | None = None
    connectors: list[values.Glob] | None = None
    tunnels: list[values.Glob] | None = None

    @model_validator(mode="after")
    def _placed(self) -> Self:
        if not (self.hosts or self.connectors or self.tunnels):
            raise ValueError("say where this server may be, with `hosts`, `connectors` or `tunnels`")
        return self


class Programs(Section):
    enabled: bool = True
    """`false` removes `programmatic_tool_calling`, which otherwise needs no entry, and every programmatic caller."""
    require_output_schema: bool = False
    """`true` closes functions with no `output_schema` to programs."""
    max_size: Size | None = None
    """A program with a larger source is denied."""
    forbid: list[Literal["computed_access", "calls_in_loops", "unbounded_loops", "dynamic_code"]] = []
    """A program is denied if it has any of these: `dynamic_code`, `computed_access`, `unbounded_loops`,
    `calls_in_loops`."""
    hosts: values.Hosts | None = None
    """A program is denied if it has a URL on another host, or a computed one."""
    listed_tools_only: bool = False
    """`true` denies a program that names a tool which is closed to programs."""


class Results(Section):
    redact_credentials: bool = False
    """`true` redacts credentials in every result."""


class Requests(Section):
    models: list[values.Glob] | None = None
    """Names or globs of the allowed models, also as a router's fallback or a hosted tool's `model`."""
    store: bool = True
    """`false` refuses requests that store."""


class DeniedRounds(Section):
    program: Count | None = None
    direct: Count | None = None


class Budget(Section):
    calls: Count | None = None
    wall_time: Duration | None = None
    result_bytes: Size | None = None
    output_bytes: Size | None = None
    cost_usd: Amount | None = None


class RunBudget(Budget):
    programs: Count | None = None


class PrincipalBudget(RunBudget):
    window: Duration | None = None


class Budgets(Section):
    program: Budget = Budget()
    run: RunBudget = RunBudget()
    principal: PrincipalBudget = PrincipalBudget()


class Limit(Section):
    tools: Annotated[list[values.ToolKey], Field(min_length=1)] | None = None
    """Names or globs of the tools that `calls` and `sum` count. The default is all."""
    principals: Annotated[list[Name], Field(min_length=1)] | None = None
    """The clients that the limit applies to. The default is all."""
    per: list[values.KeyPart]
    """What has its own count: any of `principal`, `tenant`, `user`, `conversation`, `tool` and `arguments.NAME`, or
    `[]` for one count. Add `tenant` beside ids that tenants may share."""
    window: values.SlidingWindow
    """The sliding window, from `1s` to `366d`."""
    calls: Count | None = None
    """The most released calls."""
    sum: dict[FieldPath, Amount] = {}
    """The largest total of each named argument. Negative values count as 0."""
    requests: Annotated[Count, Field(ge=1)] | None = None
    """The most requests that run a model. Past it, they get 429 with `Retry-After`."""
    tokens: Annotated[Count, Field(ge=1)] | None = None
    """The most input and output tokens. Past it, requests get 429 too."""
    cost_usd: Amount | None = None
    """The most cost of every kind. Past it, requests get 403."""
    over: Literal["deny", "hold"] = "deny"
    """`hold` holds a call past `calls` or `sum`. It keeps its share until it is decided."""

    @model_validator(mode="after")
    def _counts_something(self) -> Self:
        of_calls = self.calls is not None or bool(self.sum)
        of_requests = next((name for name in OF_REQUESTS if getattr(self, name) is not None), None)
        if not (of_calls or of_requests):
            raise ValueError("say what this limits, with `calls`, `sum`, `requests`, `tokens` or `cost_usd`")
        if not of_calls and (self.tools or self.over == "hold"):
            raise ValueError(f"`{'tools' if self.tools else 'over'}` is for `calls` and `sum` alone; remove it")
        if of_requests and any(part == "tool" or part.startswith("arguments.") for part in self.per):
            raise ValueError(f"a request has no tool or arguments to count `{of_requests}` by; give that its own limit")
        return self


class ModelPrice(Section):
    input: Amount
    output: Amount
    cached_input: Amount | None = None
    cache_write: Amount | None = None


class Approvals(Section):
    timeout: Duration = 300.0
    """How long a hold waits, as seconds or a duration such as `5m`."""
    background_timeout: Duration | None = None
    """How long a hold on a background response waits. It defaults to `timeout`."""
    max_open: Annotated[Count, Field(ge=1)] = 100
    """How many holds one client may have open."""


class Identity(Section):
    user: list[values.IdentityField] = ["safety_identifier", "user", "metadata.user_id"]
    """Where a request names its user."""
    tenant: list[values.IdentityField] = []
    """Where a request names its tenant."""
    conversation: list[values.IdentityField] = [
        "conversation",
        "header.session-id",
        "header.session_id",
        "header.thread-id",
        "header.x-claude-code-session-id",
    ]
    """Where a request names its conversation."""
    required: list[Literal["user", "tenant", "conversation"]] = []
    """Which of `user`, `tenant` and `conversation` a request must give."""


class History(Section):
    unknown: Literal["labelled", "trusted"] = "labelled"
    """History that the gateway has no record of gets every label. `trusted` gives it none."""


_Entries = Annotated[list[Entry], Field(min_length=1), AfterValidator(variants.in_order)]
Tools = Annotated[dict[str, Entry], ValidateAs(dict[values.ToolKey, Entry | _Entries], variants.flattened)]


class Spec(Section):
    version: Literal[1]
    """This must be `1`."""
    tool_list: Literal["narrow", "reject"] = "narrow"
    """`narrow` cuts a request's tools, callers, hosts and skills down to the policy. `reject` refuses such a
    request."""
    tools: Tools = {}
    programs: Programs = Programs()
    results: Results = Results()
    requests: Requests = Requests()
    identity: Identity = Identity()
    history: History = History()
    max_denied_rounds: DeniedRounds = DeniedRounds()
    """How many responses may hold a denial before a stop: 25 for a `program`, and 3 `direct` since the last released
    call."""
    budgets: Budgets = Budgets()
    limits: dict[values.LimitName, Limit] = {}
    prices: dict[Name, ModelPrice] = {}
    """By model, USD per million tokens: `input`, `output`, and `cached_input` and `cache_write`, which default to
    `input`."""
    approvals: Approvals = Approvals()
    mcp_servers: dict[values.Label, McpServer] = {}

    def matchers(self) -> Iterator[tuple[Location, Tests]]:
        for key, entry in self.tools.items():
            for location, constraint in entry.constraints():
                for side, matchers in constraint.sides():
                    yield ("tools", key, *location, *side), matchers
