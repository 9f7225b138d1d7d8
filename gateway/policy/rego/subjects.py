"""Builds the documents that `inputs` describes."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import NamedTuple

from msgspec.structs import asdict

from gateway.facts import jsontext
from gateway.facts.arguments import check_value
from gateway.facts.fields import joined
from gateway.model.items import Json
from gateway.model.tools import Tool
from gateway.model.verdicts import CallCase, CallDecision, Counters, ProgramFacts, ResultCase, Scene, strictest
from gateway.policy import inputs
from gateway.policy.language.globs import Keys
from gateway.policy.language.spec import Spec
from gateway.policy.origins import Vouching


class Subject(NamedTuple):
    phase: str
    input: dict[str, Json]


class Subjects:
    def __init__(self, spec: Spec) -> None:
        self._entries = spec.tools
        self._keys = Keys(spec.tools)

    def request(self, scene: Scene, tools: Sequence[Tool]) -> Subject:
        names = [name for name in inputs.Declared.__annotations__ if name != "entry"]
        declared = [
            {name: getattr(one, name) for name in names} | {"entry": self._keys.written(one.name)} for one in tools
        ]
        return _subject("request", scene, scene.run.used, None, tools=declared, fields=scene.request.fields)

    def tool(self, scene: Scene, tool: Tool) -> Subject:
        fields = {name: getattr(tool, name) for name in inputs.Tool.__annotations__ if name != "entry"}
        return _subject("tool", scene, scene.run.used, None, tool=fields | {"entry": self._keys.written(tool.name)})

    def program(self, scene: Scene, program: ProgramFacts) -> Subject:
        return _subject("program", scene, scene.run.used, _program(program, program.used))

    def calls(self, scene: Scene, cases: Sequence[CallCase], standard: Sequence[CallDecision]) -> Iterator[Subject]:
        """Each sees the earlier ones that the standard rules let through, or `Promise.all` would beat any sum."""
        # There is a `once` counter for each call made, and no rule is shown them.
        run: Json = Counter({name: used for name, used in scene.run.used.items() if not name.startswith("once:")})
        programs: dict[str, Json] = {}
        keys = self._keys.of(scene.principal)
        vouching = Vouching(self._entries, keys) if any(case.traces is not None for case in cases) else None
        for case, decision in zip(cases, standard, strict=True):
            call, program, key = case.call, case.program, keys.written(case.call.tool)
            own = programs.setdefault(program.id, Counter(program.used)) if program else Counter()
            fields = {"id": call.call_id, "tool": call.tool, "kind": call.kind, "entry": key, "caller": call.caller}
            effect = self._entries[chosen].effect if (chosen := keys.resolve(call.tool)) else None
            facts = fields | {"effect": effect or "write", "arguments": case.arguments}
            if vouching and case.traces is not None:
                facts |= vouching.shown(case.arguments, case.traces)
            yield _subject("call", scene, run, _program(program, own) if program else None, call=facts)
            finding = strictest(decision.findings)
            if finding is None or finding.verdict == "hold":
                spent: Json = {"calls": 1, "cost_usd": decision.cost_usd}
                own.update(spent)
                quotas = (quota for quota in decision.quotas if not quota.counter.startswith("once:"))
                run.update(spent | {quota.counter: quota.amount for quota in quotas})

    def result(self, scene: Scene, case: ResultCase) -> Subject:
        result, program = case.result, case.program
        facts: dict[str, Json] = {
            "call_id": result.call_id,
            "tool": case.tool_name,
            "entry": self._keys.written(case.tool_name) if case.tool_name else None,
            "caller": case.caller,
            "size": case.size,
            "text": joined(result.content, is_text=result.is_text),
        }
        with suppress(jsontext.Unreadable):
            facts["value"] = check_value(jsontext.loads(facts["text"].encode()))
        return _subject("result", scene, scene.run.used, program and _program(program, program.used), result=facts)


def _subject(phase: str, scene: Scene, used: Json, program: Json, **subject: Json) -> Subject:
    request, fields = scene.request, scene.request.fields
    tool_calls, totals = {}, dict[str, dict[str, Decimal]]()
    for counter, amount in used.items():
        kind, _, rest = counter.partition(":")
        if kind == "calls" and rest:
            tool_calls[rest] = amount
        elif kind == "total":
            tool, _, argument = rest.rpartition(":")
            totals.setdefault(tool, {})[argument] = amount
    run = {"id": scene.run.id, "labels": scene.run.labels, "used": _used(used)}
    common = {
        "principal": scene.principal,
        **asdict(scene.asker),
        "request": {
            "model": request.model,
            "store": request.store,
            "stream": request.stream,
            "metadata": fields.get("metadata") or {},
            "user": fields.get("user"),
        },
        "now": scene.now,
        "run": run | {"tool_calls": tool_calls, "totals": totals},
        "program": program,
    }
    return Subject(phase, common | subject)


def _program(program: ProgramFacts, used: Json) -> dict[str, Json]:
    fields = asdict(program)
    return asdict(fields.pop("outline")) | fields | {"used": _used(used)}


def _used(used: Counters) -> dict[str, Json]:
    return {name: used.get(name, 0) for name in inputs.Used.__annotations__}
