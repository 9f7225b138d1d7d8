"""Warnings about a policy that works, but perhaps not as its author meant. Each is given once, with its line."""

import structlog

from gateway.facts.schemas import may_declare
from gateway.facts.yamlfile import YamlFile
from gateway.model.items import Json
from gateway.model.tools import Tool
from gateway.policy.causes.places import Places
from gateway.policy.language import families
from gateway.policy.language.globs import is_glob
from gateway.policy.language.members import endings
from gateway.policy.language.spec import Spec
from gateway.policy.language.variants import written_key
from gateway.policy.pack import answers
from gateway.policy.pack.declarations import MAX_NAME

MAX_WARNINGS = 1000
"""Clients choose the names of tools, so without a bound they could fill the memory and the log."""

_CUSTOM_PARAMETERS = {"properties": {"input": {"type": "string"}}}


class Advice:
    def __init__(self, file: YamlFile[Spec]) -> None:
        self._file = file
        self._given: set[tuple[str, str]] = set()

    def on_load(self) -> None:
        tools = self._file.value.tools
        given = {label for entry in tools.values() for label in entry.labels}
        for key, entry in tools.items():
            for label in sorted(entry.after.keys() - given):
                message = f"No tool has the label `{label}`, so this never applies. Add it to a tool's `labels`."
                self._warn("policy.label_unused", key, message, "tools", key, "after", label)
            if key.startswith("builtin:") and not is_glob(key) and written_key(key) not in families.ALL:
                message = (
                    "The gateway knows no such tool, so this admits a type that it cannot read. Check its spelling."
                )
                self._warn("policy.builtin_unknown", written_key(key), message, "tools", key)
        for label in self._file.value.mcp_servers:
            if not any(endings(key, label) for key in tools):
                message = "No tool of this server is listed, so it is always removed. Add its tools to `tools`."
                self._warn("policy.server_unused", f"mcp:{label}", message, "mcp_servers", label)

    def on_review(self, tool: Tool, key: str | None, decision: answers.Tool, places: Places) -> None:
        # A changed definition is worth a warning even where its removal is no cut.
        for finding in decision.findings:
            if finding.code == "DEFINITION_CHANGED" and key:
                self._warn("policy.definition_changed", tool.name, finding.message, "tools", key, "sha256")
        for cut in decision.cuts:
            if cut.code != "DEFINITION_CHANGED":
                keys = next((place.keys for place in places.of(cut, tool.name)), ("tools",))
                self._warn("policy.narrowed", tool.name, cut.message, *keys)
        if key is None:
            return
        entry = self._file.value.tools[key]
        named: list[tuple[str, tuple[str | int, ...]]] = [(str(keys[-1]), keys) for keys, _ in entry.constraints()]
        named += [(name, ("mask", index)) for index, name in enumerate(entry.mask)]
        parameters = _parameters(tool)
        for name, location in named:
            if not may_declare(parameters, name.split(".")):
                message = f"`{location[0]}` names `{name}`, which the tool does not declare. Check its spelling."
                self._warn("policy.parameter_undeclared", tool.name, message, "tools", key, *location)

    def _warn(self, event: str, tool: str, message: str, *keys: str | int) -> None:
        tool = tool[:MAX_NAME]
        if (tool, message) in self._given or len(self._given) >= MAX_WARNINGS:
            return
        self._given.add((tool, message))
        structlog.get_logger().warning(event, tool=tool, message=message, change=self._file.where(*keys))


def _parameters(tool: Tool) -> Json:
    if tool.kind == "builtin" and (names := families.ARGUMENTS.get(tool.name)):
        return {"properties": dict.fromkeys(names, True)}
    return _CUSTOM_PARAMETERS if tool.kind == "custom" else tool.parameters
