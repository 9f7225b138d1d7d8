"""What the declaration of an MCP server means: which of its tools are listed, and which need an approval."""

import json

from gateway.simulator.checks import Shape, check_one_of, check_shape
from gateway.simulator.errors import Rejected
from gateway.simulator.items import Item, new_id
from gateway.simulator.script import McpTool

_FILTER: Shape = {"read_only": bool, "tool_names": list}
_ADDRESSES = ("server_url", "connector_id", "tunnel_id")


def check(server: Item, where: str) -> None:
    check_shape(server, where, {"server_label": str}, {"allowed_tools": (list, dict), "require_approval": (str, dict)})
    if not any(server.get(name) for name in _ADDRESSES):
        raise Rejected(f"'{where}' needs one of {', '.join(_ADDRESSES)}.", where, "missing_required_parameter")
    if isinstance(server.get("allowed_tools"), dict):
        check_shape(server["allowed_tools"], f"{where}.allowed_tools", optional=_FILTER)
    approval = server.get("require_approval")
    if isinstance(approval, str):
        check_one_of(approval, f"{where}.require_approval", "always", "never")
    elif approval:
        for name, chosen in approval.items():
            check_one_of(name, f"{where}.require_approval", "always", "never")
            check_shape({} if chosen is None else chosen, f"{where}.require_approval.{name}", optional=_FILTER)


def listing(server: Item, tools: dict[str, McpTool]) -> Item:
    listed = [
        {
            "annotations": {"read_only": tool.read_only},
            "description": tool.description,
            # A script from a YAML file has its fractions as Decimal.
            "input_schema": json.loads(json.dumps(tool.input_schema, default=float)),
            "name": name,
        }
        for name, tool in tools.items()
    ]
    item = {"id": new_id("mcpl"), "type": "mcp_list_tools", "server_label": server["server_label"]}
    return {**item, "tools": allowed(server, listed)}


def allowed(server: Item, listed: list[Item]) -> list[Item]:
    chosen = server.get("allowed_tools")
    chosen = {"tool_names": chosen} if isinstance(chosen, list) else chosen or {}
    # An empty list might mean no tools or no filter. A proxy is only safe if it expects the second.
    chosen = {**chosen, "tool_names": chosen.get("tool_names") or None}
    return [tool for tool in listed if _matches(chosen, tool)]


def needs_approval(server: Item, tool: Item) -> bool:
    approval = server.get("require_approval")
    if not isinstance(approval, dict):
        return approval != "never"
    always, never = (bool(approval.get(name)) and _matches(approval[name], tool) for name in ("always", "never"))
    return always or not never


def _matches(chosen: Item, tool: Item) -> bool:
    names, read_only = chosen.get("tool_names"), chosen.get("read_only")
    is_read_only = bool((tool.get("annotations") or {}).get("read_only"))
    return (names is None or tool["name"] in names) and read_only in (None, is_read_only)
