"""Adds what a user's own rules find to what the standard pack decided. They can only tighten it."""

import re
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal

from msgspec import Raw
from msgspec.structs import astuple, replace

from gateway.facts.outlines import MAX_BYTES
from gateway.model.approvers import MOST_APPROVALS, Tier, can_be_met
from gateway.model.items import Json
from gateway.model.tools import Tool
from gateway.model.verdicts import (
    CallCase,
    Finding,
    Judgement,
    ProgramFacts,
    Quota,
    ResultCase,
    ResultDecision,
    Review,
    Scene,
    ToolDecision,
    Verdict,
    strictest,
)
from gateway.policy.engines.engine import Engine, Undecided, encode, in_parts, one_each
from gateway.policy.language.spec import Spec
from gateway.policy.rego.places import DEFAULT_CODES
from gateway.policy.rego.rules import ENTRYPOINT, HOLD_KEYS, TIER_FORM, VERDICT_KEYS, Rules
from gateway.policy.rego.subjects import Subject, Subjects

MAX_INPUT = 4 * 2**20
"""A subject that is larger than this is denied alone, since it could exhaust the engine for all those beside it."""

MAX_MESSAGE = 1024

_CODE = re.compile(r"[A-Za-z][A-Za-z0-9_.-]{0,63}")
_TOO_LARGE = Finding(
    "deny", "POLICY_ERROR", f"The policy's rules can read at most {MAX_INPUT >> 20} MiB.", "rules.size"
)
_UNREAD = Finding(
    "deny",
    "POLICY_ERROR",
    "The policy changed while this program ran, and now needs facts about its source. Start the program again.",
    "rules.unread",
)
_NO_LIMIT = Decimal("Infinity")

Findings = tuple[Finding, ...]


class OwnRules:
    def __init__(self, rules: Rules, spec: Spec, engine: Engine) -> None:
        self.subjects = Subjects(spec)
        self._phases = rules.sets.keys()
        self._read_outline = rules.read_outline
        self._rejects = spec.tool_list == "reject"
        self._engine = engine

    def asks(self, *phases: str) -> bool:
        return not self._phases.isdisjoint(phases)

    def admit(self, scene: Scene, tools: Sequence[Tool]) -> Findings:
        """A request has no caller to give a denial to, so both verdicts refuse it."""
        [found] = self._findings("request", lambda: [self.subjects.request(scene, tools)], 1)
        return tuple(replace(finding, verdict="stop") for finding in found)

    def review(self, scene: Scene, tools: Sequence[Tool], standard: Review) -> Review:
        found = self._findings("tool", lambda: (self.subjects.tool(scene, tool) for tool in tools), len(tools))
        return replace(standard, tools=tuple(map(self._reviewed, tools, standard.tools, found)))

    def judge(
        self, scene: Scene, programs: Sequence[ProgramFacts], cases: Sequence[CallCase], standard: Judgement
    ) -> Judgement:
        subjects = self.subjects
        counted = [
            replace(call, quotas=_counted(case, call.quotas)) for case, call in zip(cases, standard.calls, strict=True)
        ]
        on_programs = self._findings("program", lambda: (subjects.program(scene, p) for p in programs), len(programs))
        on_calls = self._findings("call", lambda: subjects.calls(scene, cases, counted), len(cases))
        # A model can call a tool that was taken from it, so the rules for tools are asked again.
        declared = {tool.key: tool for case in cases for tool in (case.tool, case.member) if tool}
        on_tools = self._findings("tool", lambda: (subjects.tool(scene, t) for t in declared.values()), len(declared))
        by_key = dict(zip(declared, on_tools, strict=True))
        calls = []
        for case, call, found in zip(cases, counted, on_calls, strict=True):
            refusals = [finding for tool in (case.tool, case.member) if tool for finding in by_key[tool.key]]
            calls.append(replace(call, findings=(*call.findings, *refusals, *found)))
        merged = tuple(first + own for first, own in zip(standard.programs, on_programs, strict=True))
        return Judgement(programs=merged, calls=tuple(calls))

    def check(
        self, scene: Scene, cases: Sequence[ResultCase], standard: Sequence[ResultDecision]
    ) -> tuple[ResultDecision, ...]:
        found = self._findings("result", lambda: (self.subjects.result(scene, case) for case in cases), len(cases))
        return tuple(
            first if case.result.approves else replace(first, findings=first.findings + own)
            for case, first, own in zip(cases, standard, found, strict=True)
        )

    def _reviewed(self, tool: Tool, standard: ToolDecision, found: Findings) -> ToolDecision:
        if strictest(found) is None:
            return replace(standard, cuts=standard.cuts + found)
        if self._rejects and tool.kind != "mcp_tool":
            found = tuple(replace(finding, verdict="stop") for finding in found)
        return ToolDecision(findings=standard.findings + found, cuts=standard.cuts)

    def _findings(self, phase: str, subjects: Callable[[], Iterable[Subject]], count: int) -> list[Findings]:
        found: list[Findings] = [()] * count
        asked: dict[int, bytes] = {}
        for index, subject in enumerate(subjects() if phase in self._phases else ()):
            if len(document := encode(subject._asdict())) > MAX_INPUT:
                found[index] = (_TOO_LARGE,)
            elif phase in self._read_outline and _is_unread(subject.input["program"]):
                found[index] = (_UNREAD,)
            elif phase != "call" or subject.input["call"]["arguments"] is not None:
                asked[index] = document
        answers = [one for part in in_parts(asked.values()) if part for one in self._answers(part)]
        for index, answer in zip(asked, one_each(answers, asked), strict=True):
            # The two engines list a set in different orders.
            findings = (finding_of(phase, verdict, member) for verdict, members in answer.items() for member in members)
            found[index] = tuple(sorted(findings, key=astuple))
        return found

    def _answers(self, part: list[Raw]) -> list[dict[Verdict, list[Json]]]:
        """A subject on which the engine cannot decide is denied alone."""
        try:
            return self._engine.ask(ENTRYPOINT, part, list[dict[Verdict, list[Json]]])
        except Undecided as error:
            if len(part) == 1:
                return [{"deny": [{"code": error.code, "message": error.message}]}]
        return [answer for subject in part for answer in self._answers([subject])]


def _is_unread(program: Json) -> bool:
    """It began under a policy that needed no parse, so its facts are blank, not false."""
    return program is not None and not program["shape_sha256"] and program["size"] <= MAX_BYTES


def _counted(case: CallCase, quotas: tuple[Quota, ...]) -> tuple[Quota, ...]:
    """Adds a count of the call, so that `input.run.tool_calls` has even the tools with no `max_calls`."""
    counter = f"calls:{case.call.tool}"
    if any(quota.counter == counter for quota in quotas):
        return quotas
    return (*quotas, Quota(counter, Decimal(1), _NO_LIMIT, _TOO_LARGE))


def finding_of(phase: str, verdict: Verdict, member: Json) -> Finding:
    """Whatever a rule adds to a set counts, however it is shaped."""
    fields = member if isinstance(member, dict) else {"message": member}
    enforced = fields.get("mode") != "observe"
    known, tier = HOLD_KEYS if verdict == "hold" else VERDICT_KEYS, _tier(fields)
    if fields.keys() - known or tier is None:
        # The key is not quoted, since it may be made from an argument.
        mistake = f"A rule's verdict has an unknown key. The keys are {', '.join(known)}." if tier else TIER_FORM
        refusal: Verdict = "stop" if verdict == "stop" else "deny"
        return Finding(refusal, "POLICY_ERROR", mistake, f"rules.{phase}.POLICY_ERROR", enforced=enforced)
    code, message = fields.get("code"), fields.get("message") or fields.get("msg")
    code = code if isinstance(code, str) and _CODE.fullmatch(code) else DEFAULT_CODES[verdict]
    message = message[:MAX_MESSAGE] if isinstance(message, str) else "A rule of the policy objects."
    return Finding(verdict, code, message, f"rules.{phase}.{code}", enforced, tier.approvers, tier.count)


def _tier(fields: dict[str, Json]) -> Tier | None:
    """Returns None for one that is misshapen. A list that came out empty must not read as any approver."""
    names, count = fields.get("approvers", ()), fields.get("count", 1)
    if names != () and not (isinstance(names, list) and names and all(isinstance(one, str) and one for one in names)):
        return None
    if isinstance(count, bool) or count not in range(1, MOST_APPROVALS + 1):
        return None
    tier = Tier(tuple(sorted(set(names))), int(count))
    return tier if can_be_met(tier) else None
