"""Asks the policy, and sets aside each answer that rests on something the log lacks."""

from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from decimal import Decimal
from typing import NamedTuple

from msgspec.structs import replace

from gateway.guard.judging.doubt import judge
from gateway.model.askers import Asker
from gateway.model.items import Json
from gateway.model.tools import McpServer, Tool
from gateway.model.verdicts import (
    CallCase,
    CallDecision,
    Finding,
    ProgramFacts,
    ResultCase,
    Scene,
    ToolDecision,
    Verdict,
)
from gateway.policy.causes.places import AFTER_UNLESS, is_about, is_from
from gateway.policy.language.families import LOCAL_SHELL
from gateway.policy.language.matchers import Constraint
from gateway.policy.language.spec import Entry
from gateway.policy.pack.parts import WORKING_FOLDERS
from gateway.policy.policy import Policy
from gateway.policy.rego.reading import CLOCK, Keys
from gateway.policy.rego.subjects import Subjects
from gateway.workbench.obscured import Arguments
from gateway.workbench.replay import limits
from gateway.workbench.replay.outcome import Doubt, Outcome
from gateway.workbench.replay.reads import Unknown, own_rules

ALWAYS_UNKNOWN: Unknown = {CLOCK: "the clock; `input.now` has the call's time"}
DEFINITION: Unknown = {
    ("tool", "description"): "the tool's description",
    ("tool", "parameters"): "the tool's schema",
    ("tool", "output_schema"): "the tool's schema",
}
COUNTERS: Unknown = dict.fromkeys(
    [("run", "used"), ("run", "tool_calls"), ("run", "totals"), ("program", "used")], "the verdict on an earlier call"
)
LABELS: Keys = ("run", "labels")
HAD_DENIAL: Keys = ("program", "had_denial")
DECLARATION: Keys = ("tool", "sha256")
UNDECLARED: Unknown = {
    ("tool", name): "the tool's declaration"
    for name in ("sha256", "kind", "callers", "hosted", "description", "parameters", "output_schema")
}
"""Where a stand-in takes the declaration's place."""

_CONTENT: Unknown = dict.fromkeys([("result", "text"), ("result", "value")], "the result's content")
_OF_THE_REQUEST: Unknown = {("tools",): "the request's whole list of tools", ("fields",): "the request's fields"}
_READ_BY_SETTING = {"hosts": "urls", "forbid": "parsed", "listed_tools_only": "tools"}
_INFINITY = Decimal("Infinity")


class Question(NamedTuple):
    case: CallCase
    arguments: Arguments
    unknown: Unknown
    labels: frozenset[str] = frozenset()
    """Those that the conversation may have, beside those that it has."""


class Answer(NamedTuple):
    outcome: Outcome
    least: CallDecision
    most: CallDecision
    """What the call counts for at least, and at most."""
    document: Json
    """The `input` of own rules, if there are any or it was asked for."""


class Judge:
    def __init__(self, policy: Policy, *, documents: bool = False) -> None:
        assert policy.source is not None
        self.policy = policy
        self.file = policy.source.file
        self.servers = {
            label: _somewhere(label, server.model_dump()) for label, server in policy.spec.mcp_servers.items()
        }
        """Each at an address that the policy admits."""
        self._own = own_rules(policy.source.rules, self.file.path.parent) if policy.source.rules else []
        self._subjects = Subjects(policy.spec)
        self._documents = documents or bool(self._own)

    def of(self, principal: str | None) -> "Judge":
        """Returns this judge, with that principal's entries."""
        judge = copy(self)
        judge.policy = self.policy.of(principal or "")
        return judge

    def entry(self, tool: str) -> tuple[str | None, Entry | None]:
        key = self.policy.documents.keys.resolve(tool)
        return key, None if key is None else self.policy.spec.tools[key]

    def observes(self, tool: str) -> bool:
        entry = self.entry(tool)[1]
        return entry is not None and entry.mode == "observe"

    def where(self, finding: Finding, tool: str, document: Json = None) -> str | None:
        return self.policy.places.where(finding, tool, document)

    async def request(self, scene: Scene, unknown: Unknown) -> Outcome:
        """Returns what own rules make of a request, of which the log has neither the fields nor all the tools."""
        if not any(rule.phase == "request" for rule in self._own):
            return Outcome()
        scene = replace(scene, request=replace(scene.request, generates=True))
        document, unknown = self._subjects.request(scene, []).input, {**unknown, **_OF_THE_REQUEST}
        outcome = self._own_rules(Outcome(await self.policy.admit(scene, [])), "request", document, unknown)
        return Outcome(outcome.findings, [doubt._replace(verdict="stop") for doubt in outcome.doubts])

    async def tool(self, scene: Scene, tool: Tool, unknown: Unknown) -> tuple[Outcome, ToolDecision, Outcome]:
        """The tool's outcome and decision, and the outcome for the request that declares it."""
        review = await self.policy.review(scene, [tool])
        [decision] = review.tools
        outcome = self._tool_rules(Outcome(decision.findings), scene, tool, unknown)
        if self.policy.spec.tool_list == "reject" and tool.kind != "mcp_tool":
            outcome = Outcome(outcome.findings, [doubt._replace(verdict="stop") for doubt in outcome.doubts])
        if outcome.doubts and self.observes(tool.name):
            outcome = Outcome(outcome.findings)
        return outcome, decision, Outcome(review.findings)

    async def program(self, scene: Scene, program: ProgramFacts, unknown: Unknown) -> Outcome:
        [findings] = (await judge(self.policy, scene, [program], [])).programs
        doubts = [
            Doubt("deny", f"programs.{setting}", unknown["program", fact], self.file.where("programs", setting))
            for setting, fact in _READ_BY_SETTING.items()
            if ("program", fact) in unknown and getattr(self.policy.spec.programs, setting)
        ]
        outcome = Outcome(findings, doubts)
        if self._own:
            outcome = self._own_rules(outcome, "program", self._subjects.program(scene, program).input, unknown)
        return outcome

    async def calls(self, scene: Scene, questions: Sequence[Question]) -> list[Answer]:
        """Of one response, in order."""
        cases = [question.case for question in questions]
        decisions = (await judge(self.policy, scene, [], cases)).calls
        documents: list[Json] = [None] * len(cases)
        if self._documents:
            # Own rules are shown the earlier calls that the standard rules let through.
            standard = [replace(one, findings=tuple(_standard(one.findings))) for one in decisions]
            documents = [subject.input for subject in self._subjects.calls(scene, cases, standard)]
        answers, earlier = [], dict[Keys, str]()
        for question, decision, document in zip(questions, decisions, documents, strict=True):
            case, arguments = question.case, question.arguments
            outcome = self._standard_rules(question, decision, scene.run.labels)
            meters = self.policy.meters.of_tool(scene.principal, case.call.tool, by_name=case.carries_calls)
            lacking = {one: needs for one in meters if (needs := limits.needs(one, scene, arguments, question.unknown))}
            for meter, needs in lacking.items():
                doubt = Doubt(meter.over, meter.rule, needs, self.file.where("limits", meter.limit))
                outcome = Outcome([one for one in outcome.findings if one.rule != meter.rule], [*outcome.doubts, doubt])
            least, most = limits.bounds(*_bounds(decision, arguments, case.call.tool), set(lacking))
            unsure = bool(outcome.doubts) or least is not most
            if self._own:
                hidden = {("call", "arguments", *keys): _argument(".".join(keys)) for keys in arguments.hidden}
                outcome = self._own_rules(outcome, "call", document, {**hidden, **question.unknown, **earlier})
                for tool in filter(None, (case.tool, case.member)):
                    outcome = self._tool_rules(outcome, scene, tool, question.unknown)
            if unsure:
                earlier |= COUNTERS
            if outcome.doubts and self.observes(case.call.tool):
                outcome = Outcome(outcome.findings)
            answers.append(Answer(outcome, least, most, document))
        return answers

    async def result(self, scene: Scene, case: ResultCase, unknown: Unknown) -> tuple[Outcome, tuple[str, ...]]:
        """With the labels that it gives if it passes."""
        [decision] = await self.policy.check(scene, [case])
        outcome = Outcome([found for found in decision.findings if found.rule != "results.redact"])
        if len(outcome.findings) < len(decision.findings):
            where = self.file.where("tools", self.entry(case.tool_name)[0] or "", "redact")
            outcome = outcome.plus(Outcome((), [Doubt("deny", "results.redact", "the result's content", where)]))
        if self._own and not case.result.approves:
            document = self._subjects.result(scene, case).input
            outcome = self._own_rules(outcome, "result", document, {**_CONTENT, **unknown})
        if outcome.doubts and self.observes(case.tool_name):
            outcome = Outcome(outcome.findings)
        return outcome, decision.labels

    def _standard_rules(self, question: Question, decision: CallDecision, labels: Sequence[str]) -> Outcome:
        case, unknown, findings = question.case, question.unknown, list(decision.findings)
        key, entry = self.entry(case.call.tool)
        if key is None or entry is None:
            return Outcome(findings)
        doubts = []

        def doubt(verdict: Verdict, rule: str, needs: str, *keys: str | int) -> None:
            doubts.append(Doubt(verdict, rule, needs, self.file.where("tools", key, *keys)))

        for location, constraint in entry.constraints():
            section, name = str(location[0]), str(location[-1])
            verdict: Verdict = "deny" if section == "arguments" else "hold"
            rule = "approval.unless"
            if section == "after":
                if location[1] not in labels:
                    continue
                rule = AFTER_UNLESS[verdict := entry.verdicts_after[str(location[1])]]
            elif section == "arguments":
                checks = (Constraint.model_fields[one].alias or one for one in constraint.model_fields_set)
                rule = f"arguments.{min(set(checks) - {'optional'}, default='absent')}"
            own = [found for found in findings if is_from(found, location)]
            has_parts = any(at[-1:] in [("operands",), ("patch",)] for at, _ in constraint.sides())
            if any(map(question.arguments.hides, (*_tested(case.call.tool, name), *WORKING_FOLDERS * has_parts))):
                own += [found for found in findings if name == "path" and is_about(found, "move_to")]
                doubt(verdict, rule, _argument(name), *location)
            elif own and (needs := _sources(unknown, name, constraint)):
                doubt(verdict, own[0].rule, needs, *location)
            elif own and (needs := _request_field(unknown, [side.same_as for _, side in constraint.sides()])):
                # With no such field `same_as` fails, so a call that it does not object to has no value to compare.
                if own := [found for found in own if section != "arguments" or found.rule.endswith(("same_as", "any"))]:
                    doubt(verdict, own[0].rule, needs, *location, "same_as")
            else:
                continue
            findings = [found for found in findings if found not in own]
        for label in sorted(question.labels & entry.after.keys()):
            rule = "labels.after" if (verdict := entry.verdicts_after[label]) == "deny" else "approval.after"
            doubt(verdict, rule, f"whether the conversation has the label `{label}`", "after", label)
        if HAD_DENIAL in unknown and entry.effect != "read":
            doubt("deny", "denials.write", unknown[HAD_DENIAL], "effect")
        if DECLARATION in unknown and entry.sha256:
            findings = [found for found in findings if found.rule != "tools.sha256"]
            doubt("deny", "tools.sha256", unknown[DECLARATION], "sha256")
        return Outcome(findings, doubts)

    def _tool_rules(self, outcome: Outcome, scene: Scene, tool: Tool, unknown: Unknown) -> Outcome:
        if not self._own:
            return outcome
        return self._own_rules(outcome, "tool", self._subjects.tool(scene, tool).input, unknown)

    def _own_rules(self, outcome: Outcome, phase: str, document: Json, unknown: Unknown) -> Outcome:
        findings, doubts = list(outcome.findings), list(outcome.doubts)
        for rule in self._own:
            if rule.phase == phase and rule.applies(document, unknown) and (needs := rule.needs(unknown)):
                findings = [found for found in findings if not rule.may_give(found)]
                if rule.enforced:
                    doubts.append(Doubt(rule.verdict, rule.name or f"rules.{phase}", needs, rule.where))
        return Outcome(findings, doubts)


def _standard(findings: Sequence[Finding]) -> Iterator[Finding]:
    return (found for found in findings if not found.rule.startswith("rules."))


def _argument(name: str) -> str:
    return f"the argument `{name}`, which is masked, redacted or cut" if name else "the call's arguments"


def _tested(tool: str, name: str) -> tuple[str, ...]:
    """The arguments that a constraint on this name depends on."""
    if (tool, name) == ("builtin:apply_patch", "path"):
        return name, "move_to"
    return (name, "env", "user") if (tool, name) == (LOCAL_SHELL, "commands") else (name,)


def _sources(unknown: Unknown, name: str, constraint: Constraint) -> str | None:
    """Returns what is lacking, if the constraint tests where this argument came from."""
    if any(side.given_by or side.links_from for _, side in constraint.sides()):
        return unknown.get(("call", "sources")) or unknown.get(("call", "sources", name))
    return None


def _request_field(unknown: Unknown, fields: Sequence[str | None]) -> str | None:
    for field in filter(None, fields):
        first = field.partition(".")[0]
        if field in Asker.__struct_fields__:
            if needs := unknown.get((field,)):
                return needs
        elif ("request", first) in unknown or first not in ("metadata", "model", "store", "stream"):
            return f"the request's `{field}`"
    return None


def _bounds(decision: CallDecision, arguments: Arguments, tool: str) -> tuple[CallDecision, CallDecision]:
    if not arguments.hidden:
        return decision, decision
    least, most = [], []
    for quota in decision.quotas:
        if quota.counter.startswith("total:") and arguments.hides(quota.counter.removeprefix(f"total:{tool}:")):
            most.append(replace(quota, amount=_INFINITY))
        else:
            most.append(quota)
            if arguments.comparable or not quota.counter.startswith("once:"):
                least.append(quota)
    if least == most:
        return decision, decision
    return replace(decision, quotas=tuple(least)), replace(decision, quotas=tuple(most))


def _somewhere(label: str, places: Mapping[str, Json]) -> McpServer:
    if places["hosts"]:
        return McpServer(label=label, url="https://" + places["hosts"]["listed"][0].replace("*", "x"))
    if places["connectors"]:
        return McpServer(label=label, connector=places["connectors"][0])
    return McpServer(label=label, tunnel=places["tunnels"][0])
