"""An agent's tool list: what it may hold, and what a read of it shows."""

from typing import Any

from gateway.simulator.checks import Closed, check_name, check_variant, each
from gateway.simulator.errors import Rejected
from gateway.simulator.items import Item

_PROGRAMS = "programmatic_tool_calling"
_TOOLS = {
    "function": Closed({"name": str, "description": str, "parameters": dict}, {"defer_loading": bool, "async": bool}),
    "tool_search": Closed(),
    _PROGRAMS: Closed(optional={"enabled": bool}),
    "mcp": Closed(
        {"server_label": str, "transport": dict},
        {
            "allowed_tools": list,
            "connection_origin": str,
            "credential_id": str,
            "request_metadata": dict,
            "required": bool,
        },
    ),
    "web_search": Closed(optional={"allowed_domains": list, "context_size": str, "location": dict, "mode": str}),
    "computer_use": Closed(optional={"include_screenshots": bool}),
    "automations": Closed(),
    "memory": Closed(optional={"instructions": str, "store_id": str}),
    "history": Closed(optional={"store_id": str}),
}
_DEFAULTS: dict[str, Item] = {
    "function": {"defer_loading": False},
    _PROGRAMS: {"enabled": True},
    "mcp": {"allowed_tools": None, "connection_origin": "service", "request_metadata": {}, "required": False},
    "web_search": {"allowed_domains": None, "context_size": "medium", "mode": "live"},
    "computer_use": {"include_screenshots": False},
    "http": {"headers": {}},
    "stdio": {"args": [], "env_vars": []},
}
_TRANSPORTS = {
    "http": Closed({"server_url": str}, {"authorization": str, "headers": dict}),
    "stdio": Closed({"command": str, "cwd": str}, {"args": list, "env": dict, "env_vars": list}),
}
_SECRETS = ("authorization", "env")


def check(tools: list[Any] | None, where: str, saved: bool) -> None:
    seen = set()
    for tool, place in each(tools, where):
        check_variant(tool, place, _TOOLS)
        if tool["type"] == "function":
            check_name(tool["name"], f"{place}.name")
        elif tool["type"] == "mcp":
            _check_transport(tool["transport"], f"{place}.transport", saved)
        identity = (tool["type"], tool.get("name") or tool.get("server_label") or tool.get("store_id"))
        if identity in seen:
            raise Rejected(f"Invalid '{place}': duplicate tool '{identity[1] or identity[0]}'.", place, "invalid_value")
        seen.add(identity)


def run_programs(tools: list[Item]) -> bool:
    return not any(tool["type"] == _PROGRAMS and tool.get("enabled") is False for tool in tools)


def shown(tools: list[Item], saved: bool) -> list[Item]:
    """Only a saved agent's type has a place for `tool_search` or for an MCP server's headers."""
    resolved = [_resolved(tool) for tool in tools if saved or tool["type"] != "tool_search"]
    hidden = _SECRETS if saved else (*_SECRETS, "headers")
    for tool in resolved:
        if tool["type"] == "mcp":
            tool["transport"] = {k: v for k, v in _resolved(tool["transport"]).items() if k not in hidden}
    return resolved


def _resolved(given: Item) -> Item:
    return _DEFAULTS.get(given["type"], {}) | {name: value for name, value in given.items() if value is not None}


def _check_transport(transport: Item, where: str, saved: bool) -> None:
    check_variant(transport, where, _TRANSPORTS)
    for name in _SECRETS:
        if saved and name in transport:
            raise Rejected(f"Unknown parameter: '{where}.{name}'.", f"{where}.{name}", "unknown_parameter")
