"""Every tool that a history has declared, under the name that a script gives it, and which of them are in force."""

from dataclasses import dataclass, replace
from typing import Any

from gateway.simulator import mcp
from gateway.simulator.checks import check_filled, check_one_of, check_shape, refuse_field
from gateway.simulator.errors import Rejected
from gateway.simulator.items import Item
from gateway.simulator.kinds import TOOL_KINDS
from gateway.simulator.script import McpTool

_WITH_CALLERS = ("function", "custom", "mcp", "shell", "apply_patch", "code_interpreter")


@dataclass(frozen=True)
class Entry:
    definition: Item
    parent: Item | None = None  # its namespace
    listed: Item | None = None  # for a tool of an MCP server, its entry in the server's list
    loaded: bool = True
    enabled: bool = True


class Catalog:
    def __init__(self, history: list[Item], servers: dict[str, dict[str, McpTool]]) -> None:
        self.entries: dict[str, Entry] = {}
        self.declared: list[Item] = []
        self.new_listings: list[Item] = []
        self._servers = servers
        self._listings = {item["server_label"]: item for item in history if item["type"] == "mcp_list_tools"}

    def declare(self, tools: list[Any], where: str, found: bool = False) -> None:
        """`found` is for the result of a search, which loads tools that were deferred."""
        for n, tool in enumerate(tools):
            self._declare(tool, f"{where}[{n}]", found)

    def update(self, change: Item, where: str) -> None:
        check_shape(change, where, optional={"replace": list, "add": list, "remove": list})
        replacing = change.get("replace") is not None
        if replacing == any(change.get(name) is not None for name in ("add", "remove")):
            raise Rejected(f"Give '{where}' either 'replace' alone, or 'add' and 'remove'.", where, "invalid_value")
        if replacing:
            self._switch(list(self.entries), enabled=False)
        for n, reference in enumerate(change.get("remove") or []):
            self._switch(self._referred(reference, f"{where}.remove[{n}]"), enabled=False)
        field = "replace" if replacing else "add"
        for n, entry in enumerate(change.get(field) or []):
            param = f"{where}.{field}[{n}]"
            check_shape(entry, param)
            if entry.get("reference") is None:
                self._declare(entry.get("definition"), f"{param}.definition", found=False)
            else:
                self._switch(self._referred(entry["reference"], f"{param}.reference"), enabled=True)

    def _declare(self, tool: Any, where: str, found: bool) -> None:
        entries = self._entries(tool, where, found)
        if not (found and entries.keys() <= self.entries.keys()):
            self.declared.append(tool)
        self.entries |= entries

    def _entries(self, tool: Any, where: str, found: bool, parent: Item | None = None) -> dict[str, Entry]:
        check_shape(tool, where, required={"type": str}, optional={"allowed_callers": list, "defer_loading": bool})
        _check_callers(tool, where)
        entry = Entry(tool, parent, loaded=found or not tool.get("defer_loading"))
        if parent:
            check_one_of(tool["type"], f"{where}.type", *TOOL_KINDS)
        if tool["type"] in TOOL_KINDS:
            check_shape(tool, where, required={"name": str})
            return {f"{parent['name']}.{tool['name']}" if parent else tool["name"]: entry}
        if tool["type"] == "namespace":
            check_shape(tool, where, required={"name": str, "tools": list})
            check_filled(tool["tools"], f"{where}.tools")
            children = (self._entries(each, f"{where}.tools[{n}]", found, tool) for n, each in enumerate(tool["tools"]))
            return {name: child for each in children for name, child in each.items()}
        if tool["type"] == "mcp":
            mcp.check(tool, where)
            return {f"mcp:{tool['server_label']}.{t['name']}": replace(entry, listed=t) for t in self._listed(tool)}
        if tool["type"] == "code_interpreter":
            check_shape(tool, where, required={"container": (str, dict)})
        check_shape(tool, where, optional={"environment": dict} if tool["type"] == "shell" else None)
        return {_builtin(tool["type"]): entry}

    def _listed(self, server: Item) -> list[Item]:
        label = server["server_label"]
        if label not in self._listings:
            self._listings[label] = mcp.listing(server, self._servers.get(label, {}))
            self.new_listings.append(self._listings[label])
        return mcp.allowed(server, self._listings[label]["tools"])

    def _referred(self, reference: Any, where: str) -> list[str]:
        check_shape(reference, where, {"type": str}, {"name": str, "namespace": str, "server_label": str})
        kind, name = reference["type"], reference.get("name")
        if kind == "mcp" and any(
            tool.get("server_label", "") == reference.get("server_label") for tool in self.declared
        ):
            prefix = f"mcp:{reference['server_label']}."
            return [key for key in self.entries if key.startswith(prefix) and name in (None, key.removeprefix(prefix))]
        if kind == "namespace":
            names = [key for key, entry in self.entries.items() if entry.parent and entry.parent["name"] == name]
        elif kind in TOOL_KINDS:
            wanted = f"{reference['namespace']}.{name}" if reference.get("namespace") else name
            names = [key for key, entry in self.entries.items() if (key, entry.definition["type"]) == (wanted, kind)]
        else:
            names = [key for key in self.entries if key == _builtin(kind)]
        if not names:
            raise Rejected(f"'{where}' refers to a tool that has not been declared.", where, "invalid_value")
        return names

    def _switch(self, names: list[str], enabled: bool) -> None:
        self.entries |= {name: replace(self.entries[name], enabled=enabled) for name in names}


def _builtin(tool_type: str) -> str:
    """Previews and dated versions make the same calls as the plain type."""
    return "builtin:" + next((name for name in ("web_search", "computer") if tool_type.startswith(name)), tool_type)


def _check_callers(tool: Item, where: str) -> None:
    if tool["type"] not in _WITH_CALLERS:
        refuse_field(tool, where, "allowed_callers")
    if tool.get("allowed_callers") is not None:
        check_filled(tool["allowed_callers"], f"{where}.allowed_callers")
        for caller in tool["allowed_callers"]:
            check_one_of(caller, f"{where}.allowed_callers", "direct", "programmatic")
