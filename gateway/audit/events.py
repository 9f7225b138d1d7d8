"""The audit events. Each is flat, and a field has one type wherever it appears. Null means that it does not apply.

The manual prints each event's docstring, and `fields` says what the fields mean.
"""

from operator import attrgetter

from msgspec import Struct, defstruct

SCHEMA_VERSION = 1
OF_A_SESSION = "session_"
"""How a `run_id` begins that stands for a session of the Agents API, and for none of its turns."""


class Event(Struct, kw_only=True, tag_field="event"):
    """The chain adds `schema_version`, `id`, `time`, `instance`, `sequence`, `key_id`, `previous` and `mac`."""

    principal: str | None = None
    user: str | None = None
    tenant: str | None = None
    conversation_id: str | None = None
    conversation_key: str | None = None
    api: str | None = None
    policy_revision: str = ""
    enforced: bool = True
    request_id: str | None = None
    run_id: str | None = None
    labels_from: tuple[str, ...] | None = None

    def written(self) -> object:
        """What encodes as its JSON object."""
        return self


class ProgramEvent(Event, kw_only=True):
    """An event that may be about a program."""

    program_id: str | None = None
    program_sha256: str | None = None


class PolicyLoaded(Event, kw_only=True, tag="policy.loaded"):
    """The gateway starts, or a reload changes the policy."""

    mode: str
    changes: tuple[str, ...] = ()


class PolicyRejected(Event, kw_only=True, tag="policy.rejected"):
    """An edit cannot be loaded, and the last good policy stays."""

    message: str


class SettingsLoaded(Event, kw_only=True, tag="settings.loaded"):
    """Clients or approvers are reloaded."""

    changes: tuple[str, ...]


class SettingsRejected(Event, kw_only=True, tag="settings.rejected"):
    """A reload of clients or approvers fails."""

    message: str


class AdminRefused(Event, kw_only=True, tag="admin.refused"):
    """The console or admin API refuses a request. Without a login, at most 10 a minute from one address are logged."""

    route: str
    http_status: int
    code: str
    message: str
    approver: str | None
    address: str | None


class BlockEvent(Event, kw_only=True):
    """Its `principal`, `tenant`, `user` and `tool` are what is blocked. `approver` is the operator."""

    block_id: str
    tool: str | None
    approver: str
    reason: str | None
    expires_at: str | None


class BlockAdded(BlockEvent, kw_only=True, tag="block.added"):
    """An operator adds a block on this `principal`, `tenant`, `user` and `tool`."""


class BlockRemoved(BlockEvent, kw_only=True, tag="block.removed"):
    """An operator lifts a block."""


class AuditGap(Event, kw_only=True, tag="audit.gap"):
    """A full spool drops events."""

    first_sequence: int
    last_sequence: int
    dropped: int
    sinks: tuple[str, ...]


class RequestRefused(ProgramEvent, kw_only=True, tag="request.refused"):
    """The gateway will not send a request upstream. A stopped response shows in `call.decided` instead."""

    route: str
    http_status: int
    code: str
    message: str
    places: tuple[str, ...] = ()
    remedies: tuple[str, ...] = ()


class RequestPassed(Event, kw_only=True, tag="request.passed"):
    """`pass_routes` lets a request through unchecked."""

    route: str


class ToolReviewed(Event, kw_only=True, tag="tool.reviewed"):
    """A declared tool is judged, once for each run, definition and policy."""

    tool: str
    verdict: str
    code: str | None
    declared_callers: tuple[str, ...]
    granted_callers: tuple[str, ...]
    definition_sha256: str
    message: str | None = None
    places: tuple[str, ...] = ()
    remedies: tuple[str, ...] = ()
    # The rest is what `policy learn` and `policy replay` need of a declaration, and of the request that made it.
    rules: tuple[str, ...] = ()
    granted_hosts: tuple[str, ...] | None = None
    granted_skills: tuple[str, ...] = ()
    kind: str | None = None
    hosted: bool = False
    fixed_callers: bool = False
    has_output_schema: bool = False
    parameters: tuple[str, ...] | None = None
    skills: tuple[str, ...] = ()
    network_kind: str | None = None
    network_hosts: tuple[str, ...] | None = None
    network_settable: bool | None = None
    container: str | None = None
    server_host: str | None = None
    server_connector: str | None = None
    server_tunnel: str | None = None
    server_tools: tuple[str, ...] | None = None
    server_can_ask: bool | None = None
    request_model: str | None = None
    request_store: bool | None = None
    follows: str | None = None

    def written(self) -> object:
        """Every run has one for each tool, so a function's goes without the fields that no function has."""
        return _Function(*_of_a_function(self)) if self.kind in ("function", "custom", "programs") else self


_OF_OTHER_TOOLS = ("network_", "server_", "granted_hosts", "granted_skills", "skills", "container")
_OF_FUNCTIONS = [name for name in ToolReviewed.__struct_fields__ if not name.startswith(_OF_OTHER_TOOLS)]
_Function = defstruct("Function", _OF_FUNCTIONS, tag_field="event", tag=ToolReviewed.__struct_config__.tag)
_of_a_function = attrgetter(*_OF_FUNCTIONS)


class ProgramStarted(ProgramEvent, kw_only=True, tag="program.started"):
    """A program is first seen."""

    verdict: str
    code: str | None
    message: str | None
    rules: tuple[str, ...]
    shape_sha256: str | None
    source_tools: tuple[str, ...]
    source_hosts: tuple[str, ...] | None
    source_traits: tuple[str, ...]
    source_bytes: int
    adopted: bool
    source: str | None
    by_client: bool = False
    places: tuple[str, ...] = ()
    remedies: tuple[str, ...] = ()


class ProgramEnded(ProgramEvent, kw_only=True, tag="program.ended"):
    """A program ends."""

    status: str
    code: str | None
    message: str | None
    stopped_by: str | None
    tools: tuple[str, ...]
    calls: int
    denied_calls: int
    result_bytes: int
    output_bytes: int
    input_tokens: int
    output_tokens: int
    cost_usd: float
    duration_ms: int
    places: tuple[str, ...] = ()
    remedies: tuple[str, ...] = ()


class CallDecided(ProgramEvent, kw_only=True, tag="call.decided"):
    """A call gets a verdict. A held call gets a second after its wait, unless that is abandoned."""

    response_id: str
    call_id: str
    tool: str
    caller: str
    verdict: str
    code: str | None
    message: str | None
    rules: tuple[str, ...]
    arguments: str | None
    origins: str | None = None
    sources: str | None = None
    labelled_destination: bool | None = None
    program_calls: int | None
    program_calls_limit: int | None
    run_calls: int
    run_cost_usd: float
    tool_cost_usd: float | None = None
    answerable: bool = True
    places: tuple[str, ...] = ()
    remedies: tuple[str, ...] = ()


class CallObserved(ProgramEvent, kw_only=True, tag="call.observed"):
    """Upstream shows a hosted or MCP call that it has already run."""

    response_id: str
    call_id: str
    tool: str
    caller: str
    code: str | None
    arguments: str | None
    approval_id: str | None
    run_calls: int
    run_cost_usd: float
    tool_cost_usd: float | None = None
    places: tuple[str, ...] = ()
    remedies: tuple[str, ...] = ()


class ResultChecked(ProgramEvent, kw_only=True, tag="result.checked"):
    """A result is first seen on its way upstream."""

    call_id: str
    tool: str
    verdict: str
    code: str | None
    message: str | None
    result_bytes: int
    result_digest: str
    duration_ms: int | None
    labels: tuple[str, ...]
    redacted: bool
    result_form: str | None = None
    places: tuple[str, ...] = ()
    remedies: tuple[str, ...] = ()


class SpendEvent(ProgramEvent, kw_only=True):
    """An entry in the books. These add up to all that responses used and cost."""

    response_id: str
    model: str | None
    service_tier: str | None = None
    input_tokens: int
    cached_tokens: int
    cache_write_tokens: int
    long_cache_write_tokens: int = 0
    audio_input_tokens: int = 0
    output_tokens: int
    audio_output_tokens: int = 0
    web_searches: int = 0
    file_searches: int = 0
    cost_usd: float | None
    hosted_cost_usd: float = 0
    estimated: bool = False
    summed: bool = False


class ResponseFinished(SpendEvent, kw_only=True, tag="response.finished"):
    """An upstream response ends, even one that the gateway asked for itself."""

    status: str
    duration_ms: int


class ResponseAdjusted(SpendEvent, kw_only=True, tag="response.adjusted"):
    """A cost is estimated, corrected or withdrawn."""

    reason: str


class HoldEvent(ProgramEvent, kw_only=True):
    hold_id: str
    batch_id: str
    call_id: str
    tool: str
    arguments: str | None


class HoldOpened(HoldEvent, kw_only=True, tag="hold.opened"):
    """A call starts to wait."""

    origins: str | None = None
    message: str
    expires_at: str
    needs: str | None = None
    places: tuple[str, ...] = ()
    remedies: tuple[str, ...] = ()


class HoldEndorsed(HoldEvent, kw_only=True, tag="hold.endorsed"):
    """A hold gets an approval that is not its last."""

    approver: str
    reason: str | None
    needs: str


class HoldUnfolded(HoldEvent, kw_only=True, tag="hold.unfolded"):
    """An approver unfolds a hold's secrets."""

    approver: str


class HoldUnused(HoldEvent, kw_only=True, tag="hold.unused"):
    """An approved call's request ends before the call is released."""


class HoldClosed(HoldEvent, kw_only=True, tag="hold.closed"):
    """A wait ends."""

    outcome: str
    approver: str | None
    reason: str | None
    duration_ms: int
    approved_by: tuple[str, ...] = ()


Explained = (
    RequestRefused
    | ToolReviewed
    | ProgramStarted
    | ProgramEnded
    | CallDecided
    | CallObserved
    | ResultChecked
    | HoldOpened
)
"""These have `places`, which is where each objection is set, and the `remedies` that would lift each."""
