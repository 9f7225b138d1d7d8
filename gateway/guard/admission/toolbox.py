"""The tools that the model has in one request, by whichever route they came."""

from bisect import bisect_left
from collections.abc import Iterable

import msgspec

from gateway.audit.sanitise import clean
from gateway.facts import jsontext
from gateway.model.items import Call, Request
from gateway.model.tools import Caller, Grant, Tool
from gateway.state.records import Reply

_NOTHING = b"[]"


class Toolbox:
    def __init__(self, request: Request) -> None:
        self.declared = {tool.name: tool for tool in request.tools}
        self.inherited: list[tuple[Tool, Grant]] = []
        """Hosted tools in a history that upstream keeps, with what they were granted. They cannot be narrowed again."""
        self.offered: dict[str, set[Caller]] = {}
        """The callers that each hosted tool was left with."""
        self._request = request
        self._own_names = set(self.declared)
        self._hosted_names = {tool.name for tool in request.tools if tool.hosted}
        self._brought = {id(tool) for tool in request.late_tools}
        self._late: dict[str, Tool] = {}
        self._grants: dict[object, tuple[Tool, Grant]] = {}
        """Declaring a name again need not take its earlier definition out of upstream's history, so each is kept."""
        self._declare(request.late_tools)

    def inherit(self, replies: Iterable[Reply]) -> None:
        for reply in replies:
            if reply.late_tools != _NOTHING:
                for tool, grant in msgspec.convert(jsontext.loads(reply.late_tools), list[tuple[Tool, Grant | None]]):
                    if grant:
                        self._grants[tool.key, grant] = tool, grant
                        self.inherited.append((tool, grant))
                        self._hosted_names.update([tool.name] if tool.hosted else [])
                    elif tool.name not in self._late:
                        self._declare([tool])

    def learn(self, tools: Iterable[Tool]) -> None:
        """From upstream, which repeats the request's own tools as they were after narrowing."""
        self._declare([tool for tool in tools if tool.kind == "mcp_tool" or tool.name not in self.declared])

    def unresolved(self) -> list[Tool]:
        """The references to tools that have no definition in sight."""
        references = [reference for reference in self._request.references if reference.name not in self.declared]
        names = sorted(self.declared) if references else []

        def has_members(name: str) -> bool:
            at = bisect_left(names, name)
            return name.endswith(".") and at < len(names) and names[at].startswith(name)

        return [reference for reference in references if not has_members(reference.name)]

    def note_grant(self, tool: Tool, grant: Grant) -> None:
        if tool.hosted and grant.callers:
            self.offered.setdefault(tool.name, set()).update(grant.callers)
            if id(tool) in self._brought:
                self._grants[tool.key, grant] = tool, grant

    def has_hosted(self) -> bool:
        return any(tool.hosted for tool in self.declared.values())

    def name_to_keep(self, tool: str) -> str:
        """A declared name is the application's, and policy's key. Any other is the model's text."""
        return tool if tool in self.declared else clean(tool)

    def declaration(self, call: Call) -> Tool | None:
        tool = self.declared.get(call.server or call.tool)
        return tool if tool and tool.kind == call.kind else None

    def is_local(self, call: Call) -> bool:
        """Whether only the application runs its tool. The declaration may be in a history that `wire` cannot see."""
        tool = self.declaration(call)
        return bool(tool and not tool.hosted and tool.name not in self._hosted_names)

    def member(self, call: Call) -> Tool | None:
        return self.declared.get(call.tool) if call.server else None

    def kept(self) -> bytes:
        """For `inherit`, in a later request."""
        return jsontext.dumps([*((tool, None) for tool in self._late.values()), *self._grants.values()])

    def _declare(self, tools: Iterable[Tool]) -> None:
        for tool in tools:
            # A search that loads a deferred server repeats it with the gateway's `require_approval`, not the request's.
            if not (tool.kind == "mcp" and tool.name in self._own_names):
                self.declared[tool.name] = self._late[tool.name] = tool
