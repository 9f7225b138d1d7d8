"""The tools that the model has on one request, and who may call each."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from gateway.simulator import kinds, mcp
from gateway.simulator.catalog import Catalog, Entry
from gateway.simulator.checks import check_filled, check_shape
from gateway.simulator.errors import Rejected
from gateway.simulator.items import Call, Item, without_own_namespace
from gateway.simulator.kinds import TOOL_KINDS, kind_named
from gateway.simulator.script import McpTool


@dataclass(frozen=True)
class Reach:
    """The tools that some code can call."""

    kinds: dict[str, str]  # tool name to the name of its kind of call
    parsed: list[str]  # the tools with an output_schema, whose results arrive as objects
    anything: bool  # a name that is not in `kinds` is called all the same
    deferred: list[str] = field(default_factory=list)

    def call(self, name: str, payload: str) -> Call:
        prefix, _, rest = name.partition(":")
        kind = self.kinds.get(name) or {"builtin": rest, "mcp": rest and "mcp"}.get(prefix) or "function"
        return Call(f"{name}.{name}" if name in self.deferred else name, payload, kind_named(kind))

    def refusal(self, names: Iterable[str]) -> str | None:
        """The model says this in place of direct calls, if any of their tools is out of reach."""
        absent = [] if self.anything else sorted(set(names) - self.kinds.keys())
        return f"I cannot call {', '.join(absent)}: not available for direct calls." if absent else None


class Toolbox:
    def __init__(self, body: dict[str, Any], history: list[Item], servers: dict[str, dict[str, McpTool]]) -> None:
        self._servers = servers
        catalog = Catalog(history, self._servers)
        catalog.declare(body.get("tools") or [], "tools")
        for n, item in enumerate(history):
            if item["type"] in ("additional_tools", "tool_search_output"):
                catalog.declare(item["tools"], f"input[{n}].tools", found=item["type"] == "tool_search_output")
            elif item["type"] == "configuration_update" and item.get("tools") is not None:
                catalog.update(item["tools"], f"input[{n}].tools")
        self.declared, self.new_listings, self._entries = catalog.declared, catalog.new_listings, catalog.entries
        if "builtin:tool_search" not in self._entries and not all(entry.loaded for entry in self._entries.values()):
            raise Rejected("Deferred tools require a tool_search tool.", "tools.defer_loading", "invalid_value")
        self._check_choice(body.get("tool_choice") or "auto")
        self._switched_off = body.get("tool_choice") == "none"

    @property
    def offered(self) -> dict[str, Item]:
        return {name: entry.definition for name, entry in self._entries.items() if entry.enabled and entry.loaded}

    @property
    def runs_programs(self) -> bool:
        return not self._switched_off and "builtin:programmatic_tool_calling" in self.offered

    def has_output_schema(self, name: str) -> bool:
        entry = self._entries.get(name) or self._entries.get(without_own_namespace(name))
        return entry is not None and entry.definition.get("output_schema") is not None

    def defers(self, name: str) -> bool:
        """Whether this is a deferred function or custom tool that has no namespace of its own."""
        entry = self._entries.get(name)
        return bool(entry and not entry.parent and not entry.listed and entry.definition.get("defer_loading"))

    def needs_approval(self, name: str) -> bool:
        if (entry := self._entries.get(name)) and entry.listed:
            return mcp.needs_approval(entry.definition, entry.listed)
        label, _, tool = name.removeprefix("mcp:").partition(".")
        server = next((each for each in self.declared if each["type"] == "mcp" and each["server_label"] == label), {})
        return mcp.needs_approval(server, {"name": tool})

    def reach(self, caller: str, unruly: bool) -> Reach:
        if unruly:
            named = {f"builtin:{name}": name for name in ("shell", "apply_patch", "code_interpreter")}
            named |= {f"mcp:{label}.{name}": "mcp" for label, tools in self._servers.items() for name in tools}
            named |= {name: _kind(name, entry.definition) for name, entry in self._entries.items()}
        else:
            offered = {} if self._switched_off else self.offered
            named = {n: _kind(n, t) for n, t in offered.items() if caller in (t.get("allowed_callers") or ["direct"])}
        named = {name: kind for name, kind in named.items() if kind in kinds.KINDS}
        return Reach(named, list(filter(self.has_output_schema, named)), unruly, list(filter(self.defers, named)))

    def search(self, arguments: Item) -> list[Item]:
        """Load the deferred tools that match, and give their declarations."""
        found: dict[int, Item] = {}
        for name, entry in self._entries.items():
            if entry.enabled and entry.definition.get("defer_loading") and _is_sought(name, entry, arguments):
                if entry.parent:
                    found.setdefault(id(entry.parent), {**entry.parent, "tools": []})["tools"].append(entry.definition)
                else:
                    found[id(entry.definition)] = entry.definition
        loaded = [child for tool in found.values() for child in tool.get("tools") or [tool]]
        self._entries |= {n: replace(e, loaded=True) for n, e in self._entries.items() if e.definition in loaded}
        return list(found.values())

    def _check_choice(self, choice: str | Item) -> None:
        if isinstance(choice, str):
            if choice not in ("auto", "none", "required"):
                raise Rejected(f"Invalid value for 'tool_choice': '{choice}'.", "tool_choice", "invalid_value")
            if choice == "required" and not self.declared:
                raise Rejected("Tool choice 'required' must be specified with 'tools' parameter.", "tool_choice")
        elif choice.get("type") == "allowed_tools":
            check_shape(choice, "tool_choice", required={"tools": list})
            check_filled(choice["tools"], "tool_choice.tools")
            for chosen in choice["tools"]:
                self._check_chosen(chosen)
        else:
            self._check_chosen(choice)

    def _check_chosen(self, chosen: Any) -> None:
        check_shape(chosen, "tool_choice", required={"type": str}, optional={"name": str, "namespace": str})
        kind, name, label = chosen["type"], chosen.get("name"), chosen.get("server_label")
        enabled = {key: entry.definition for key, entry in self._entries.items() if entry.enabled}
        if kind in TOOL_KINDS:
            wanted = f"{chosen['namespace']}.{name}" if chosen.get("namespace") else name
            found = any(tool["type"] == kind and wanted in (key, tool["name"]) for key, tool in enabled.items())
        elif kind == "mcp":
            found = (
                f"mcp:{label}.{name}" in enabled if name else any(t.get("server_label") == label for t in self.declared)
            )
        elif kind == "namespace":
            found = any(tool["type"] == kind and tool["name"] == name for tool in self.declared)
        else:
            found = any(tool["type"] == kind for tool in enabled.values())
        if not found:
            raise Rejected(f"Tool choice '{name or kind}' not found in 'tools' parameter.", "tool_choice")


def _kind(name: str, tool: Item) -> str:
    if tool["type"] == "shell" and (tool.get("environment") or {}).get("type", "local") != "local":
        return "hosted_shell"
    if tool["type"] == "tool_search" and tool.get("execution") != "client":
        return "hosted_tool_search"
    return name.removeprefix("builtin:") if name.startswith("builtin:") else str(tool["type"])


def _is_sought(name: str, entry: Entry, arguments: Item) -> bool:
    spelled = name.removeprefix("mcp:")
    if isinstance(paths := arguments.get("paths"), list):
        return spelled in paths or spelled.partition(".")[0] in paths
    words = str(arguments.get("query") or "").lower().split()
    about = f"{spelled} {(entry.listed or entry.definition).get('description') or ''}".lower()
    return not words or any(word in about for word in words)
