"""The review of a request's tools."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from gateway.audit.events import ToolReviewed
from gateway.audit.sanitise import clean, clean_message
from gateway.facts.offloading import run_by_size
from gateway.facts.recent import Recent
from gateway.facts.schemas.paths import declared_paths
from gateway.facts.urls import destination
from gateway.guard.audit_context import code_of, verdict_of
from gateway.guard.request_state import RequestState
from gateway.model.items import Call, Observed, Request, UserMessage, is_background
from gateway.model.tools import Caller, Grant, Tool
from gateway.model.verdicts import Finding, Review, ToolDecision, strictest
from gateway.state.transaction import Transaction

_MOST_NAMES = 200
_MANY_TOOLS = 100


class _Summary(NamedTuple):
    """What follows from a review alone."""

    review: Review
    """Kept, so that no other takes its `id`."""
    stop: Finding | None
    grants: dict[tuple[str, tuple[Caller, ...]], Grant]
    events: dict[str, tuple[ToolReviewed, tuple[Finding, ...]]]
    """Each with its findings, by what a run remembers of it."""


_summaries: Recent[_Summary] = Recent(4000, weigh=lambda summary: 10 + len(summary.review.tools))
"""A policy gives the very same `Review` for the same tools, and each new run puts them on the record again."""


class ToolReview:
    def __init__(self, state: RequestState, tools: Sequence[Tool], review: Review) -> None:
        self._state = state
        self._decided = list(zip(tools, review.tools, strict=True))
        self._summary = _summaries.get(id(review)) or _summaries.put(id(review), self._summarise(review))

    @classmethod
    async def of(cls, state: RequestState, tools: Sequence[Tool]) -> "ToolReview":
        review = await state.policy.review(state.scene(), tools)
        review = state.blocks.on_tools(state.audit, tools, review)
        return await run_by_size(
            0 if _summaries.get(id(review)) else len(tools), lambda: cls(state, tools, review), _MANY_TOOLS
        )

    @classmethod
    async def of_request(cls, state: RequestState) -> "ToolReview":
        request, toolbox = state.request, state.toolbox
        inherited = (tool for tool, _ in toolbox.inherited)
        review = await cls.of(state, [*request.tools, *request.late_tools, *toolbox.unresolved(), *inherited])
        for tool, decision in review._decided:
            toolbox.note_grant(tool, decision.grant)
        return review

    def refusal(self) -> Finding | None:
        return self._summary.stop or self._outdated()

    def grants(self) -> dict[tuple[str, tuple[Caller, ...]], Grant]:
        return dict(self._summary.grants)

    def offered(self) -> dict[str, tuple[Caller, ...]]:
        declared = {name: tool.callers for name, tool in self._state.toolbox.declared.items()}
        return declared | {tool.name: decision.grant.callers for tool, decision in self._decided}

    def unrecorded(self) -> list[str]:
        """Returns the keys of the events that the run does not have yet."""
        return [seen for seen in self._summary.events if seen not in self._state.run.reviewed]

    def record(self, tx: Transaction, only: Iterable[str] | None = None) -> None:
        """Logs each tool once for each run, definition and policy."""
        state, request = self._state, self._state.request
        if new := [seen for seen in (self._summary.events if only is None else only) if seen not in state.run.reviewed]:
            state.run.reviewed.update(new)
            model, follows = _name(request.model), _name(_follows(request))
            for event, because in map(self._summary.events.__getitem__, new):
                dated = replace(event, request_model=model, request_store=request.store, follows=follows)
                state.audit.add(tx, dated, because=because)

    def _summarise(self, review: Review) -> _Summary:
        decisive = (strictest(decision.findings) for _, decision in self._decided)
        stops = (finding for finding in decisive if finding and finding.verdict == "stop")
        summary = _Summary(review, strictest(review.findings) or next(stops, None), {}, {})
        for tool, decision in self._decided:
            if decision.findings or tool.hosted or tool.skills or set(decision.grant.callers) != set(tool.callers):
                summary.grants[tool.key] = decision.grant
            seen = tool.sha256[:16] + self._state.policy.revision[:4] + "".join(caller[0] for caller in tool.callers)
            summary.events.setdefault(
                seen,
                (_event(tool, decision, is_observing=not self._state.enforcing), (*decision.findings, *decision.cuts)),
            )
        return summary

    def _outdated(self) -> Finding | None:
        inherited = self._state.toolbox.inherited  # They were reviewed last.
        for (tool, granted), (_, decision) in zip(
            inherited, self._decided[len(self._decided) - len(inherited) :], strict=True
        ):
            if not decision.grant.covers(granted):
                message = (
                    f"The stored history gives `{clean(tool.name)}` more than the policy now allows, "
                    "and the gateway cannot edit it there. Start a new conversation."
                )
                return Finding("stop", "TOOL_NOT_ALLOWED", message, "tools.stored")
        return None


def _event(tool: Tool, decision: ToolDecision, *, is_observing: bool) -> ToolReviewed:
    finding = strictest(decision.findings) or strictest(decision.cuts, enforced=False)
    shown = finding or strictest(decision.cuts)
    network, server = tool.network, tool.server
    paths = declared_paths(tool.parameters or {}) if is_observing else None
    return ToolReviewed(
        enforced=finding is None or finding.enforced,
        tool=clean(tool.name),
        verdict=verdict_of(finding),
        code=code_of(shown),
        message=clean_message(shown.message) if shown else None,
        declared_callers=tool.callers,
        granted_callers=decision.grant.callers,
        definition_sha256=tool.sha256,
        rules=tuple(dict.fromkeys(found.rule for found in (*decision.findings, *decision.cuts))),
        granted_hosts=None if decision.grant.hosts is None else _names(decision.grant.hosts),
        granted_skills=_names(decision.grant.skills),
        kind=tool.kind,
        hosted=tool.hosted,
        fixed_callers=tool.fixed_callers,
        has_output_schema=tool.output_schema is not None,
        parameters=None if paths is None else tuple(map(clean, paths)),
        skills=_names(tool.skills),
        network_kind=network.kind if network else None,
        network_hosts=_names(network.hosts) if network and network.hosts is not None else None,
        network_settable=network.settable if network else None,
        container=_name(network.container) if network else None,
        server_host=_host(server.url) if server and server.url is not None else None,
        server_connector=_name(server.connector) if server else None,
        server_tunnel=_name(server.tunnel) if server else None,
        server_tools=_names(server.members) if server and server.members is not None else None,
        server_can_ask=server.can_ask if server else None,
    )


def _name(name: str | None) -> str | None:
    return name and clean(name)


def _names(names: Sequence[str]) -> tuple[str, ...]:
    note = [f"[cut from {len(names)} members]"] if len(names) > _MOST_NAMES else []
    return (*map(clean, names[:_MOST_NAMES]), *note)


def _host(url: str) -> str:
    place = destination(url)
    return clean(f"{place[0]}:{place[1]}", 300) if place else ""


def _follows(request: Request) -> str | None:
    """Labels pass from run to run along this link, so a replay needs it."""
    if stored := request.previous_id or request.conversation:
        return stored
    found = None
    for item in reversed(request.history):
        if isinstance(item, Call | Observed):
            return (item if isinstance(item, Call) else item.call).call_id
        if not (isinstance(item, UserMessage) or is_background(item)):
            found = ""
    return found
