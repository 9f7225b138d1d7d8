"""The `input` that own rules read, in each phase. These names are public, and so are their JSON Schemas."""

from typing import Any, Literal, NotRequired

from pydantic import TypeAdapter
from typing_extensions import TypedDict

from gateway.model.items import Json
from gateway.model.tools import Caller, ToolKind


class Request(TypedDict):
    """`metadata` is empty and `user` is null where the request has none."""

    model: str | None
    store: bool
    stream: bool
    metadata: dict[str, Any]
    user: str | None


class Used(TypedDict):
    """These are what has been spent so far. `wall_time` is in seconds, as of the request's arrival."""

    calls: int
    programs: int
    denied_rounds: int
    result_bytes: int
    output_bytes: int
    wall_time: float
    cost_usd: float


class Run(TypedDict):
    """`tool_calls` counts the user turn's calls by tool. `totals` sums, by tool, arguments with a `max_total`."""

    id: str
    labels: list[str]
    used: Used
    tool_calls: dict[str, int]
    totals: dict[str, dict[str, float]]


class Program(TypedDict):
    """It is null for a request, a tool or a direct call. The fields from `parsed` on are hints from its source."""

    id: str
    sha256: str
    size: int
    credentials: list[str]
    had_denial: bool
    used: Used
    parsed: bool
    shape_sha256: str
    tools: list[str]
    computed_access: bool
    calls_in_loops: bool
    unbounded_loops: bool
    dynamic_code: bool
    urls: list[str]
    hosts: list[str]


class Tool(TypedDict):
    """These are as the application declared them. `entry` is the tool's key in policy.yaml, or null."""

    name: str
    kind: ToolKind
    entry: str | None
    callers: list[Caller]
    hosted: bool
    sha256: str
    description: str | None
    parameters: Any
    output_schema: Any


Source = TypedDict("Source", {"value": Any, "from": list[str], "links_from": NotRequired[list[list[str]]]})
"""One value of an argument, with the sources that `from` would admit it under, and those of each link in it."""


class Call(TypedDict):
    """`caller` may be `unknown`. Rules never see arguments that cannot be read.

    `origins` is as in the audit log. `sources` has a list of `{value, from, links_from}` for each argument's path.
    Naming either turns tracing on.
    """

    id: str
    tool: str
    kind: ToolKind
    entry: str | None
    caller: Caller
    effect: Literal["read", "write"]
    arguments: dict[str, Any]
    origins: NotRequired[dict[str, list[str]]]
    sources: NotRequired[dict[str, list[Source]]]


class Result(TypedDict):
    """`text` is the result before redaction: its text parts joined, or else its parts as JSON.

    `value` is that text read as JSON. It is absent if the text would be refused as arguments, as with a repeated key.
    """

    call_id: str
    tool: str
    entry: str | None
    caller: Caller
    size: int
    text: str
    value: NotRequired[Any]


class Common(TypedDict):
    """`now` is in seconds since 1970. `user`, `tenant` and `conversation_id` are the application's word."""

    principal: str
    user: str | None
    tenant: str | None
    conversation_id: str | None
    request: Request
    now: float
    run: Run


class Declared(TypedDict):
    """These are as the request declares them, before the policy has cut anything."""

    name: str
    kind: ToolKind
    entry: str | None
    callers: list[Caller]
    hosted: bool


class RequestInput(Common):
    """`fields` are the request's own top-level fields as its API spells them, without its history and tools."""

    program: None
    tools: list[Declared]
    fields: dict[str, Any]


class ToolInput(Common):
    program: None
    tool: Tool


class ProgramInput(Common):
    program: Program


class CallInput(Common):
    program: Program | None
    call: Call


class ResultInput(Common):
    program: Program | None
    result: Result


PHASES: dict[str, type] = {
    "request": RequestInput,
    "tool": ToolInput,
    "program": ProgramInput,
    "call": CallInput,
    "result": ResultInput,
}


def schema(phase: str) -> dict[str, Json]:
    return TypeAdapter(PHASES[phase]).json_schema()


def checking_schema(phase: str | None) -> dict[str, Json]:
    """For `opa check`, which finds no misspelt field under `anyOf`. With no phase, it has the fields of them all."""
    properties: dict[str, Json] = {}
    for name in [phase] if phase else PHASES:
        whole = schema(name)
        properties |= _plain(whole, whole["$defs"])["properties"]
    return {"type": "object", "properties": properties}


def _plain(part: Json, definitions: dict[str, Json]) -> Json:
    if "$ref" in part:
        return _plain(definitions[part["$ref"].rpartition("/")[2]], definitions)
    if "anyOf" in part:
        return _plain(part["anyOf"][0], definitions)
    if "properties" in part:
        return {"type": "object", "properties": {k: _plain(v, definitions) for k, v in part["properties"].items()}}
    return {"type": part["type"]} if part.get("type") in ("string", "number", "integer", "boolean") else {}
