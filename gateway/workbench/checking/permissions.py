"""The permission review: what the policy leaves of each tool that an application declares."""

import shlex
import time
from collections.abc import Iterator, Mapping

from msgspec import Struct
from msgspec.structs import replace

from gateway.facts import jsontext
from gateway.facts.yamlfile import YamlFile
from gateway.model.items import Request
from gateway.model.names import mcp_name
from gateway.model.tools import Tool
from gateway.model.vendors import vendor_of
from gateway.model.verdicts import Finding, RunFacts, Scene, ToolDecision
from gateway.policy.language.globs import Keys
from gateway.policy.language.matchers import Constraint
from gateway.policy.language.members import listing
from gateway.policy.language.section import Section
from gateway.policy.language.spec import After, Approval, Entry, Spec
from gateway.policy.language.variants import written_key
from gateway.policy.policy import Policy
from gateway.workbench.checking.problems import Problem

_OWN_COLUMNS = {"callers", "effect", "arguments", "approval", "approvers", "sha256"}


class Permission(Struct, frozen=True, kw_only=True):
    tool: str
    declared_callers: tuple[str, ...]
    granted_callers: tuple[str, ...]
    entry: str | None = None
    effect: str | None = None
    constraints: tuple[str, ...] = ()
    approval: str | None = None
    definition_sha256: str | None = None
    """Null for an MCP tool, unless the request holds its server's own list."""
    pinned: bool = False
    notes: tuple[str, ...] = ()


class PermissionReview:
    def __init__(self, file: YamlFile[Spec], policy: Policy, request: Request, principal: str | None) -> None:
        self.rows: list[Permission] = []
        self.refusals: list[Finding] = []
        """Why the gateway would refuse this request whole."""
        self._file = file
        self._policy = policy
        self._request = request
        self._principal = principal

    async def run(self) -> None:
        tools = [*self._request.tools, *self._request.late_tools]
        listed = {one.name for one in tools}
        for tool in tools:
            rows = [row for principal in self._principals(tool.name) for row in await self._rows(tool, principal)]
            self.rows += dict.fromkeys(row for row in rows if row.tool == tool.name or row.tool not in listed)
        if self._request.model:
            self.refusals += (await self._policy.review(self._scene(self._principals("")[0]), [])).findings

    def unused(self) -> Iterator[Problem]:
        used = {written_key(row.entry) for row in self.rows if row.entry}
        for key in dict.fromkeys(written_key(key) for key, entry in self._file.value.tools.items() if entry.callers):
            if key not in used:
                message = f"The application declares no tool that `{key}` covers. Remove it, or check its spelling."
                yield Problem.at(self._file.where("tools", key), "risk.entry_unused", message)

    async def _rows(self, tool: Tool, principal: str) -> list[Permission]:
        [decision] = (await self._policy.review(self._scene(principal), [tool])).tools
        self.refusals += [found for found in decision.findings if found.verdict == "stop" and found.enforced]
        notes = dict.fromkeys(found.message for found in (*decision.findings, *decision.cuts))
        keys = self._policy.of(principal).documents.keys
        row = self._row(keys, tool.name, tool.callers, decision.grant.callers)
        return [replace(row, definition_sha256=tool.sha256, notes=tuple(notes)), *self._members(keys, tool, decision)]

    def _principals(self, name: str) -> list[str]:
        """With no principal given, a tool is shown for a client that may use it, and for each entry of a list."""
        if self._principal:
            return [self._principal]
        keys, entries = self._policy.documents.keys, self._file.value.tools
        own = [key for key in entries if written_key(key) == keys.written(name) or key.startswith(f"{name}.")]
        named = [principal for key in own for principal in entries[key].principals or ()]
        each = [
            next(one for one in entries[key].principals or [""] if keys.of(one).resolve(written) == key)
            for key in own
            if (written := written_key(key)) != key
        ]
        return [*dict.fromkeys(each)] or named[:1] or ["anonymous"]

    def _scene(self, principal: str) -> Scene:
        return Scene(
            principal=principal,
            request=self._request,
            priced=self._policy.price_table.at(vendor_of(self._request.api)).known(self._request.model),
            now=time.time(),
            run=RunFacts(id="run_check"),
        )

    def _members(self, keys: Keys, tool: Tool, decision: ToolDecision) -> Iterator[Permission]:
        if (server := tool.server) is None:
            return
        listed = listing(self._file.value.tools, server.label)
        kept = decision.grant.members
        for member in listed.names if server.members is None else server.members:
            granted = decision.grant.callers if kept is None or member in kept else ()
            yield self._row(keys, mcp_name(member, server.label), tool.callers, granted)
        for glob in listed.globs if server.members is None else ():
            yield self._row(keys, glob, tool.callers, decision.grant.callers)

    def _row(self, keys: Keys, name: str, declared: tuple[str, ...], granted: tuple[str, ...]) -> Permission:
        row = Permission(tool=name, declared_callers=declared, granted_callers=granted)
        is_tool = name != "programmatic_tool_calling" and ("." in name or not name.startswith("mcp:"))
        if not is_tool or (key := keys.resolve(name)) is None:
            return row
        entry = self._file.value.tools[key]
        settings = [f"{setting}: {_shown(value)}" for setting, value in _stated(entry) if setting not in _OWN_COLUMNS]
        return replace(
            row,
            granted_callers=granted if entry.callers else (),
            entry=key,
            effect=entry.effect or "write",
            constraints=(*_constraints(entry.arguments), *settings),
            approval=_approval(entry),
            pinned=bool(entry.sha256),
        )


def _approval(entry: Entry) -> str | None:
    ways = [f"after {label}" for label, verdict in entry.after.items() if verdict == "hold"]
    ways += [
        f"after {label} unless {' and '.join(_constraints(after.unless))}"
        for label, after in entry.after.items()
        if isinstance(after, After) and after.otherwise == "hold"
    ]
    tiers = [_tier(tier) for _, tier in entry.tiers()]
    ways = tiers if tiers == ["required"] else [*tiers, *ways]
    by = f", by {' or '.join(entry.approvers)}" if entry.approvers else ""
    return ", or ".join(ways) + by if ways else None


def _tier(tier: Approval) -> str:
    when = f"unless {' and '.join(_constraints(tier.unless))}" if tier.unless else "required"
    people = f"{tier.count} people" if (tier.count or 1) > 1 else ""
    who = " of ".join(filter(None, [people, " or ".join(tier.approvers or ())]))
    return f"{when} ({who})" if who else when


def _constraints(constraints: Mapping[str, Constraint]) -> list[str]:
    return [f"{name}: {_shown(constraint)}" for name, constraint in constraints.items()]


def _stated(section: Section) -> list[tuple[str, object]]:
    fields = type(section).model_fields
    return [(fields[name].alias or name, value) for name, value in section if name in section.model_fields_set]


def _shown(value: object) -> str:
    """Much as policy.yaml has it."""
    if isinstance(value, Section):
        value = dict(_stated(value))
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_shown(member)}" for key, member in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_shown, value))}]"
    if isinstance(value, tuple):
        return shlex.join(value)
    return value if isinstance(value, str) else jsontext.dumps(value).decode()
