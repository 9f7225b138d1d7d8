"""An application's tools, from a JSON file that holds their list or a whole request."""

import re
from collections.abc import Sequence
from pathlib import Path

from gateway.facts import jsontext
from gateway.facts.yamlfile import read_text
from gateway.model.errors import ConfigError, GatewayError
from gateway.model.items import Call, Json, Request
from gateway.model.tools import Tool
from gateway.policy.client_programs import declaration
from gateway.policy.policy import Policy
from gateway.wire.messages.request import MessagesRequest
from gateway.wire.responses.request import ResponsesRequest

_WANTED = "Give a JSON list of tools, or a Responses or Messages request that has `tools`."
_DECLARED = re.compile(r"declare const tools: \{ ([\w$]+)\((\w+: string\))?")


def read_body(path: Path) -> dict[str, Json]:
    """A bare list becomes a request that has nothing else."""
    try:
        found = jsontext.loads(read_text(path).encode())
    except jsontext.Unreadable as error:
        raise ConfigError(f"{path}: this is not JSON ({error}). {_WANTED}") from None
    body = {"tools": found} if isinstance(found, list) else found
    if not isinstance(body, dict) or (tools := _tools_in(body)) is None:
        raise ConfigError(f"{path}: holds no tools. {_WANTED}")
    rest = {"input": [item for item in body["input"] if not _adds_tools(item)]} if tools != body.get("tools") else {}
    return body | rest | {"tools": tools}


def _tools_in(body: dict[str, Json]) -> list[Json] | None:
    """Codex declares its tools in an item of the input."""
    history = body["input"] if isinstance(body.get("input"), list) else []
    lists = [one["tools"] for one in (body, *filter(_adds_tools, history)) if isinstance(one.get("tools"), list)]
    return [tool for tools in lists for tool in tools] if lists else None


def inner_tools(policy: Policy, tools: Sequence[Tool]) -> list[Tool]:
    """Returns the tools that a program which the client runs may call, as far as Codex's description declares them."""
    own, found = {tool.name for tool in tools}, {}
    for tool in tools:
        if policy.documents.client_programs.runs(tool.name, tool.kind):
            for name, takes_text in _DECLARED.findall(tool.description or ""):
                call = Call(call_id="", tool=name, kind="custom" if takes_text else "function", arguments={})
                found[name] = declaration(call, tool)
    return [tool for name, tool in found.items() if name not in own]


def _adds_tools(item: Json) -> bool:
    return isinstance(item, dict) and item.get("type") == "additional_tools"


def is_anthropic_s(tools: list[Json]) -> bool:
    """Its own tools have an `input_schema`, and its types end in a date."""
    return any(
        isinstance(tool, dict)
        and ("input_schema" in tool or re.search(r"_\d{8}$|^mcp_toolset$", str(tool.get("type"))))
        for tool in tools
    )


def request_of(body: dict[str, Json], where: str) -> Request:
    """As the gateway itself reads it, so the hashes are those that it will compare."""
    if any(isinstance(tool, dict) and "function" in tool for tool in body["tools"]):
        raise ConfigError(f"{where}: these tools are in the form of Chat Completions. {_WANTED}")
    try:
        return (MessagesRequest if is_anthropic_s(body["tools"]) else ResponsesRequest)(jsontext.dumps(body)).request
    except (jsontext.Unreadable, GatewayError) as error:
        raise ConfigError(f"{where}: the gateway would refuse this ({error}). {_WANTED}") from None
