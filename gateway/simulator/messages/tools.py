"""The tools that a request gives the model, and the rules on declaring them."""

from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from typing import Any

from gateway.simulator.checks import Shape, check_filled, check_one_of, check_shape
from gateway.simulator.errors import Rejected
from gateway.simulator.items import Item
from gateway.simulator.script import Script
from gateway.simulator.tools import Reach

_CALLERS = ("direct", "code_execution_20250825", "code_execution_20260120", "code_execution_20260521")
# Each hosted type, less its date, with the names that a script's `calls` may give after "builtin:".
_HOSTED = {
    "code_execution": ("code_execution", "bash_code_execution", "text_editor_code_execution"),
    "web_search": ("web_search",),
    "web_fetch": ("web_fetch",),
    "tool_search_tool": ("tool_search",),
    "advisor": ("advisor",),
}
_TOOL: Shape = {"type": str, "name": str, "allowed_callers": list, "cache_control": dict, "input_schema": dict}
_TOOLSET: Shape = {"configs": dict, "default_config": dict}


class Tools:
    """`declared` holds each declaration under its name in a script's `calls`."""

    def __init__(self, body: Item, blocks: list[Item], script: Script) -> None:
        self._script = script
        self._choice = body.get("tool_choice") or {}
        self.declared: dict[str, Item] = {}
        self._loaded: set[str] = set()
        self._removed: set[str] = set()
        for n, server in enumerate(body.get("mcp_servers") or []):
            check_shape(server, f"mcp_servers.{n}", {"name": str, "url": str})
            self._connect({"type": "mcp_toolset", "mcp_server_name": server["name"]})
        self._servers = {server["name"] for server in body.get("mcp_servers") or []}
        listed = body.get("tools") or []
        for n, tool in enumerate(listed):
            self._declare(tool, f"tools.{n}")
        names = [tool["name"] for tool in listed if tool.get("name")]
        if len(set(names)) < len(names):
            raise Rejected("tools: Tool names must be unique.")
        if listed and all(tool.get("defer_loading") for tool in listed):
            raise Rejected("tools: At least one tool must have defer_loading=false. All tools cannot be deferred.")
        for block in blocks:
            self.read(block)
        self._check_choice()

    @property
    def offered(self) -> dict[str, Item]:
        return {
            name: tool
            for name, tool in self.declared.items()
            if tool.get("name") not in self._removed and (not tool.get("defer_loading") or tool["name"] in self._loaded)
        }

    @property
    def parallel(self) -> bool:
        return not self._choice.get("disable_parallel_tool_use")

    @property
    def runs_programs(self) -> bool:
        return self._script.unruly or "builtin:code_execution" in self.reach(from_program=False).kinds

    @property
    def caller_type(self) -> str:
        oldest = self.declared.get("builtin:code_execution", {}).get("type") == _CALLERS[1]
        return _CALLERS[1] if oldest else _CALLERS[2]

    def reach(self, from_program: bool) -> Reach:
        offered = {} if self._choice.get("type") == "none" else self.offered
        names = [name for name, tool in offered.items() if _is_open(tool, from_program) or self._script.unruly]
        # The sandbox tells kinds apart only to count the hosted calls.
        return Reach({name: "mcp" if ":" in name else "function" for name in names}, [], self._script.unruly)

    def read(self, block: Item) -> None:
        """Apply a block that loads, adds or removes tools."""
        for change in [block, *(block.get("tool_changes") or [])]:
            match change:
                case {"type": "tool_addition", "tool": {"definition": definition}}:
                    self._declare(definition, "tool_addition.tool.definition")
                    self._removed.discard(definition.get("name"))
                case {"type": "tool_removal", "tool": {"type": "tool_reference", "name": str(name)}}:
                    self._removed.add(self._known(name))
        for name in references(block):
            self._loaded.add(self._known(name))
            self._removed.discard(name)

    def _known(self, name: str) -> str:
        if name not in self.declared and all(tool.get("name") != name for tool in self.declared.values()):
            raise Rejected(f"Tool reference '{name}' not found in available tools")
        return name

    def _declare(self, tool: Any, where: str) -> None:
        check_shape(tool, where, optional=_TOOL)
        kind = tool.get("type") or "custom"
        if tool.get("allowed_callers") is not None:
            check_filled(tool["allowed_callers"], f"{where}.allowed_callers")
            for caller in tool["allowed_callers"]:
                check_one_of(caller, f"{where}.allowed_callers", *_CALLERS)
        if kind == "mcp_toolset":
            check_shape(tool, where, {"mcp_server_name": str}, _TOOLSET)
            if tool["mcp_server_name"] not in self._servers:
                raise Rejected(f"{where}: MCP server '{tool['mcp_server_name']}' is not in `mcp_servers`")
            self._connect(tool)
            return
        if kind == "custom":
            check_shape(tool, where, {"name": str, "input_schema": dict})
        if _is_open(tool, True) and (tool.get("strict") or _is_recursive(tool.get("input_schema") or {})):
            raise Rejected(f"{where}: a tool that programs may call cannot be `strict`, or have a recursive schema")
        hosted = [f"builtin:{name}" for start, names in _HOSTED.items() if kind.startswith(start) for name in names]
        for name in hosted or [tool.get("name") or kind]:
            self.declared[name] = {"name": name, **tool} if tool.get("defer_loading") else tool

    def _connect(self, toolset: Item) -> None:
        server = toolset["mcp_server_name"]
        for name in self._script.mcp_servers.get(server, {}):
            own = (toolset.get("configs") or {}).get(name) or {}
            check_shape(own, f"mcp_toolset.configs.{name}")
            self.declared[f"mcp:{server}.{name}"] = toolset
            if {**(toolset.get("default_config") or {}), **own}.get("enabled") is False:
                del self.declared[f"mcp:{server}.{name}"]

    def _check_choice(self) -> None:
        if not self._choice:
            return
        check_one_of(self._choice.get("type"), "tool_choice.type", "auto", "any", "tool", "none")
        tools = list(self.declared.values())
        if self._choice["type"] == "any" and not tools:
            raise Rejected("tool_choice.any may only be specified while providing tools")
        if self._choice["type"] == "tool":
            name = self._choice.get("name")
            if not any(tool.get("name") == name and _is_open(tool, False) for tool in tools):
                raise Rejected(f"tool_choice: Tool '{name}' not found in the tools that allow direct calls")
        if not self.parallel and any(_is_open(tool, True) for tool in tools):
            raise Rejected("tool_choice: `disable_parallel_tool_use` is not supported with programmatic tool calling")


def references(block: Item) -> Iterator[str]:
    """The names of the tools that a block loads."""
    match block:
        case {"type": "tool_reference", "tool_name": str(name)}:
            yield name
        case {"type": "tool_addition", "tool": {"type": "tool_reference", "name": str(name)}}:
            yield name
        case {"content": list(parts)} | {"content": {"tool_references": list(parts)}} | {"tool_changes": list(parts)}:
            for part in parts:
                yield from references(part)


def _is_open(tool: Item, to_program: bool) -> bool:
    return any((caller != "direct") == to_program for caller in tool.get("allowed_callers") or ["direct"])


def _is_recursive(schema: Item) -> bool:
    parts = {"#": {key: value for key, value in schema.items() if key not in ("$defs", "definitions")}}
    for key in ("$defs", "definitions"):
        if isinstance(schema.get(key), dict):
            parts |= {f"#/{key}/{name}": part for name, part in schema[key].items()}
    try:
        TopologicalSorter({name: set(_refs(part)) for name, part in parts.items()}).prepare()
    except CycleError:
        return True
    return False


def _refs(value: Any) -> Iterator[str]:
    if isinstance(value, dict) and isinstance(value.get("$ref"), str):
        yield value["$ref"]
    for member in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _refs(member)
