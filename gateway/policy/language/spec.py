"""What policy.yaml may say. Dumped without its unset keys, this is Rego's `data.policy`."""

from collections.abc import Iterator
from importlib.metadata import distributions
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    ValidateAs,
    ValidationInfo,
    field_validator,
    model_validator,
)

from gateway.facts.sql.tokens import Dialect, listed_name, lower
from gateway.model.approvers import MOST_APPROVALS, Tier, can_be_met
from gateway.model.meters import OF_REQUESTS
from gateway.policy.language import values, variants
from gateway.policy.language.values import Amount, Count, Duration, FieldPath, Name, Number, Size

Location = tuple[str | int, ...]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _empty_section(cls, value: Any) -> Any:
        return {} if value is None else value

    @field_validator("*", mode="before")
    @classmethod
    def _usable(cls, value: Any, info: ValidationInfo) -> Any:
        if value is not None:
            return value
        # A blank `max:` or `principals:` is an unfinished limit, and must not read as no limit.
        default = cls.model_fields[info.field_name or ""].default
        if isinstance(default, Section) or default in ({}, []):
            return default
        raise ValueError("give this a value, or remove it")


class Sql(Section):
    dialect: Dialect
    statements: Annotated[list[Literal["select", "insert", "update", "delete"]], Field(min_length=1)] = ["select"]
    tables: list[Name] | None = None
    functions: list[Name] = []

    @model_validator(mode="after")
    def _can_be_parsed(self) -> Self:
        if any(distributions(name="sqlglotc")):
            raise ValueError("nothing bounds the work of sqlglot's compiled build; uninstall the package sqlglotc")
        return self

    @field_validator("tables", "functions")
    @classmethod
    def _in_normal_form(cls, names: list[str], info: ValidationInfo) -> list[str]:
        dialect, of_tables = info.data.get("dialect", "postgres"), info.field_name == "tables"
        found = [listed_name(name, dialect) or "" for name in names]
        if not all(name and (of_tables or not name.endswith(".*")) for name in found):
            examples = "orders, sales.orders or sales.*" if of_tables else "net_price or sales.net_price"
            raise ValueError(f"write each name as in SQL, such as {examples}")
        return found if of_tables or dialect != "mysql" else [*map(lower, found)]


class Tests(Section):
    enum: values.Members | None = None
    """One of these strings, numbers or booleans."""
    pattern: values.Pattern | None = None
    """A string that this RE2 pattern matches whole."""
    min: Number | None = None
    """A number no less than this."""
    max: Number | None = None
    """A number no greater than this."""
    hosts: values.Hosts | None = None
    """An http or https URL on one of these hosts, and any port unless one is named. `*.example.com` covers only
    subdomains."""
    under: values.Roots | None = None
    """A POSIX path in one of these folders, once `..` is resolved. A relative folder admits only relative paths."""
    emails: values.Emails | None = None
    """One address, with or without a display name, that matches one of these in any case. `*` is a wildcard."""
    same_as: values.RequestField | None = None
    """The value of this field of the request, such as `metadata.KEY`, `user` or `tenant`. `42` equals `"42"`.
    If the field is absent, nothing passes."""
    commands: values.Commands | None = None
    """A line of bash in which every command starts with one of these."""
    sql: Sql | None = None
    """One SQL statement."""
    given_by: values.Sources | None = Field(None, alias="from")
    """A value that one of these sources gave: `user`, `system` or a kind under `vouches`."""
    links_from: values.Sources | None = None
    """A text in which every link and email address came from these sources."""

    @model_validator(mode="after")
    def _range(self) -> Self:
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("`min` is above `max`; swap them")
        return self


def _not_empty(matchers: Tests) -> Tests:
    if not matchers.model_fields_set:
        raise ValueError("give this at least one matcher, or remove it")
    return matchers


def _excludable(matchers: Tests) -> Tests:
    if matchers.sql:
        raise ValueError("`sql` cannot be under `not`; list the statements and tables that are allowed")
    return _not_empty(matchers)


def _of_a_part(tests: Tests) -> Tests:
    if others := _not_empty(tests).model_fields_set & {"min", "max", "commands", "sql", "given_by", "links_from"}:
        name = min(others).replace("given_by", "from")
        raise ValueError(f"`{name}` cannot test a word or a path; use under, pattern, enum, hosts, emails or same_as")
    return tests


_PartTests = Annotated[Tests, AfterValidator(_of_a_part)]


class Each(Tests):
    """These are the matchers for each operand of a line, or each path of a patch."""

    any: Annotated[list[_PartTests], Field(min_length=1)] | None = None
    excluded: _PartTests | None = Field(None, alias="not")


class WholeTests(Tests):
    """These are the matchers for an argument's whole value."""

    operands: Annotated[Each, AfterValidator(_of_a_part)] | None = None
    """A line of bash whose operands each pass these matchers."""
    patch: Annotated[Each, AfterValidator(_of_a_part)] | None = None
    """A `*** Begin Patch` text whose paths each pass these matchers."""

    def with_parts(self, *location: str | int) -> Iterator[tuple[Location, Tests]]:
        yield location, self
        for name, each in (("operands", self.operands), ("patch", self.patch)):
            if each:
                yield (*location, name), each
                yield from (((*location, name, "any", index), one) for index, one in enumerate(each.any or ()))
                if each.excluded:
                    yield (*location, name, "not"), each.excluded


_NOT_IN_NOT = "this has a `not` inside a `not`; say what is allowed instead"


def _excludes(tests: WholeTests) -> Tests:
    if any(each and each.excluded for each in (tests.operands, tests.patch)):
        raise ValueError(_NOT_IN_NOT)
    return _excludable(tests)


class Alternative(WholeTests):
    excluded: Annotated[WholeTests, AfterValidator(_excludes)] | None = Field(None, alias="not")


class Matchers(WholeTests):
    any: Annotated[list[Annotated[Alternative, AfterValidator(_not_empty)]], Field(min_length=1)] | None = None
    """A value that passes one of these sets of matchers."""

    def sets(self) -> Iterator[tuple[Location, Tests]]:
        """Yields itself, and each set of matchers inside it."""
        yield from self.with_parts()
        for index, alternative in enumerate(self.any or ()):
            yield from alternative.with_parts("any", index)
            if alternative.excluded is not None:
                yield from alternative.excluded.with_parts("any", index, "not")


class Constraint(Matchers):
    optional: bool = False
    """An absent argument too. Null and an empty array are absent."""
    max_total: Amount | None = None
    """A number, while the run's sum stays within this. Negative values count as 0. It cannot be under `unless`."""
    excluded: Matchers | None = Field(None, alias="not")
    """A value that matches none of these matchers. Here `min` with `max` is one range, and a pattern's `.`
    matches line breaks."""

    @field_validator("excluded")
    @classmethod
    def _excludes_something(cls, excluded: Matchers) -> Matchers:
        for tests in (excluded, *(excluded.any or ())):
            _excludes(tests)
        if any(alternative.excluded for alternative in excluded.any or ()):
            raise ValueError(_NOT_IN_NOT)
        return excluded

    def sides(self) -> Iterator[tuple[Location, Tests]]:
        yield from self.sets()
        if self.excluded is not None:
            yield from ((("not", *location), tests) for location, tests in self.excluded.sets())


class Exemption(Constraint):
    @field_validator("max_total")
    @classmethod
    def _no_total(cls, _: object) -> None:
        raise ValueError("a total over the run can deny, but cannot hold; move it to `arguments`")


class Approval(Section):
    """One tier. With no `unless` it holds every call."""

    unless: Annotated[dict[FieldPath, Exemption], Field(min_length=1)] | None = None
    approvers: Annotated[list[Name], Field(min_length=1)] | None = None
    count: Annotated[Count, Field(ge=1, le=MOST_APPROVALS)] | None = None

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not self.model_fields_set:
            raise ValueError("give this `unless`, `approvers` or `count`, or write `approval: required`")
        return self


class After(Section):
    """What a call needs once the conversation has a label."""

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
        """Each with its keys below the entry, of which the last is the argument's name."""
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
    user: list[values.Place] = ["safety_identifier", "user", "metadata.user_id"]
    """Where a request names its user."""
    tenant: list[values.Place] = []
    """Where a request names its tenant."""
    conversation: list[values.Place] = [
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
