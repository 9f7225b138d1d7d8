"""`policy explain`: one call's verdict, with the rules and lines behind it."""

import asyncio
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from gateway.facts import jsontext
from gateway.facts.arguments import read_arguments
from gateway.guard.conversation.lineage import DOUBT
from gateway.guard.judging.doubt import run_facts
from gateway.model.askers import Asker
from gateway.model.errors import ConfigError, Unavailable
from gateway.model.items import Call, Json, Request
from gateway.model.tools import Caller, Tool
from gateway.model.verdicts import CallCase, Finding, Outline, ProgramFacts, Scene
from gateway.policy.policy import Policy
from gateway.policy.rego.reading import CLOCK
from gateway.state.records import Run
from gateway.workbench import carried
from gateway.workbench.checking.toollist import inner_tools, read_body, request_of
from gateway.workbench.events import EventLog
from gateway.workbench.obscured import Arguments
from gateway.workbench.replay import declared
from gateway.workbench.replay.books import NO_PROGRAM, Books, Memory
from gateway.workbench.replay.judge import UNDECLARED, Judge, Question
from gateway.workbench.replay.loading import loaded
from gateway.workbench.replay.outcome import UNDECIDABLE, Outcome
from gateway.workbench.replay.reads import Unknown
from gateway.workbench.replay.replayed import Replayed
from gateway.workbench.replay.runs import ProgramState
from gateway.workbench.replay.traces import typed_traces
from gateway.workbench.replay.traffic import Traffic


@dataclass
class TypedCall:
    """A field that is None is not known."""

    tool: str
    arguments: str
    programmatic: bool
    labels: Sequence[str]
    principal: str | None
    model: str | None
    metadata: str | None
    user: str | None
    tools: Path | None
    tenant: str | None
    conversation_id: str | None
    unknown_history: bool = False
    prompt: str | None = None
    instructions: str | None = None
    results: Sequence[str] = ()


@dataclass
class Explanation:
    tool: str
    verdict: str
    at_least: str
    """The verdict if no undecidable rule objects."""
    entry: str | None
    where: str | None
    policy_revision: str
    findings: list[dict[str, Json]]
    """The deciding one first."""
    undecidable: list[dict[str, Json]]
    input: Json
    stand_ins: list[str]
    """The parts of `input` that are not the call's own."""
    doubted_labels: list[str]
    """Those that the conversation has only because a part of its history is unknown."""
    notes: list[str]
    logged: dict[str, Json] | None = None


def explain_logged(folder: Path, paths: Sequence[Path], call_id: str, run_id: str | None) -> Explanation:
    """The log is replayed as far as the call, so that budgets and labels stand as they would have."""
    log, found = EventLog(paths), list[Replayed]()

    def watch(one: Replayed) -> None:
        event = one.logged.event
        if one.subject == "call" and getattr(event, "call_id", None) == call_id and run_id in (None, event.run_id):
            found.append(one)
            traffic.done = True

    with loaded(folder) as policy, closing(iter(log)) as events:
        judge = Judge(policy, documents=True)
        traffic = Traffic(judge, watch)
        asyncio.run(traffic.walk(events))
        if not found:
            raise ConfigError(
                f"no call in the log has the id {call_id!a}. Give the `call_id` of a `call.decided` event."
            )
        one = found[0]
        judge = judge.of(one.logged.event.principal)
        explanation = _explanation(judge, one.tool, one.outcome, one.document, one.unknown, log.warnings(), one.doubted)
    event, line = one.logged.event, one.logged.line
    names = "verdict", "code", "rules", "enforced", "policy_revision", "run_id"
    explanation.logged = {name: getattr(event, name, None) for name in names} | {"at": f"{line.path}:{line.number}"}
    if not one.replayed:
        explanation.notes.append(
            "The logged verdict came from an operator or the gateway's state, which is not replayed."
        )
    return explanation


def explain_typed(folder: Path, typed: TypedCall) -> Explanation:
    with loaded(folder) as policy:
        try:
            return asyncio.run(_typed(Judge(policy, documents=True).of(typed.principal), typed))
        except Unavailable as error:
            raise ConfigError(f"{folder}: {error.message} Fix the rule that fails on this call.") from None


async def _typed(judge: Judge, typed: TypedCall) -> Explanation:
    policy, now = judge.policy, time.time()
    caller: Caller = "programmatic" if typed.programmatic else "direct"
    given = {"metadata": typed.metadata and _object("--metadata", typed.metadata), "user": typed.user}
    fields = {name: value for name, value in given.items() if value is not None}
    unknown = dict(_not_given(typed))
    notes = ["Judged as the first call of its run."]
    if typed.tools:
        tool = _declared(policy, typed.tools, declared.declaration_name(typed.tool))
    else:
        tool = declared.stand_in(typed.tool, (caller,), judge.servers)
        if policy.documents.client_programs.runs(typed.tool):
            tool = replace(tool, kind="custom")
        notes.append("Taken to be declared as the policy expects, with a schema that it fits. --tools checks that.")
    program = None
    if typed.programmatic:
        program = ProgramState.of(ProgramFacts(id="program", sha256="", outline=declared.ASSUMED), "run", now, {})
        notes.append("Its program is taken to be allowed, and to have had no denial.")
    principal = typed.principal or ""
    request = Request(model=typed.model, store=False, fields=fields)
    run = run_facts(policy, "run", {*typed.labels, *[DOUBT] * typed.unknown_history}, {})
    asker = Asker(user=typed.user, tenant=typed.tenant, conversation_id=typed.conversation_id)
    scene = Scene(principal=principal, asker=asker, request=request, priced=True, now=now, run=run)
    is_source = policy.documents.client_programs.runs(typed.tool) and not typed.arguments.lstrip().startswith("{")
    arguments = {"input": typed.arguments} if is_source else _object("ARGUMENTS", typed.arguments)
    call = Call(
        call_id="call",
        tool=typed.tool,
        kind=tool.kind if tool else "function",
        arguments=arguments,
        caller=caller,
    )
    case = CallCase(call=call, arguments=arguments, tool=tool, program=program.facts if program else None)
    if policy.traces_values:
        own = policy.of(principal)
        traces, untraced = typed_traces(own, arguments, typed.prompt, typed.instructions, typed.results)
        case, unknown = replace(case, traces=traces), {**unknown, **untraced}
    key = policy.documents.keys.written(typed.tool)
    if typed.principal is None and key and policy.spec.tools[key].principals is not None:
        raise ConfigError(f"{typed.tool!a} is not the same for every client. Say which is calling, with --principal.")
    questions, _ = carried.from_source(judge, Question(case, Arguments(arguments), unknown))
    answer, *inner = answers = await judge.calls(scene, questions)
    runs = Run(id="run", started_at=now), Run(id="run", started_at=now)
    own_records = ProgramState.of(ProgramFacts(id="carried", sha256=""), "run", now, {}).records
    records = [program.records if program else NO_PROGRAM, *[own_records] * len(inner)]
    claims = carried.claims(questions, answers, [one.outcome for one in answers], records)
    excess, *others = Books((Memory(), Memory()), policy.limits, principal, runs, now).calls(claims)
    outcome = claims[0].outcome.plus(Outcome([excess.sure] if excess.sure else ()))
    for question, claim, other in zip(questions[1:], claims[1:], others, strict=True):
        found = claim.outcome.finding or (other.sure if other.sure != excess.sure else None)
        where = found and judge.where(found, question.case.call.tool)
        notes.append(
            f"{claim.name}, on its own: {found.verdict if found else 'allow'}{f', at {where}' if where else ''}."
        )
    outcome = outcome.plus(await judge.request(scene, unknown))
    return _explanation(judge, typed.tool, outcome, answer.document, unknown, notes, run.doubted)


def _not_given(typed: TypedCall) -> Iterator[tuple[tuple[str, ...], str]]:
    for name in ("metadata", "user", "model"):
        if getattr(typed, name) is None:
            yield ("request", name), f"the request's `{name}`; give --{name}"
    for name in Asker.__struct_fields__:
        if getattr(typed, name) is None:
            yield (name,), f"the request's `{name}`; give --{name.removesuffix('_id')}"
    for name in ("store", "stream"):
        yield ("request", name), f"the request's `{name}`"
    if typed.principal is None:
        yield ("principal",), "the client's name; give --principal"
    if typed.tools is None:
        yield from ((keys, f"{needs}; give --tools") for keys, needs in UNDECLARED.items())
    if typed.programmatic:
        for name in ("sha256", "size", "credentials", *Outline.__struct_fields__):
            yield ("program", name), "the program's source"


def _object(name: str, text: str) -> dict[str, Json]:
    try:
        return dict(read_arguments(text))
    except (jsontext.Unreadable, UnicodeError) as error:
        raise ConfigError(f"""{name} cannot be read ({error}). Give a JSON object, such as '{{"id": 7}}'.""") from None


def _declared(policy: Policy, path: Path, name: str) -> Tool | None:
    request = request_of(read_body(path), str(path))
    tools = [*request.tools, *request.late_tools]
    return {tool.name: tool for tool in (*tools, *inner_tools(policy, tools))}.get(name)


def _explanation(
    judge: Judge,
    tool: str,
    outcome: Outcome,
    document: Json,
    unknown: Unknown,
    notes: list[str],
    doubted: Sequence[str],
) -> Explanation:
    def shown(finding: Finding) -> dict[str, Json]:
        fields = {name: getattr(finding, name) for name in Finding.__struct_fields__}
        return fields | {"where": judge.where(finding, tool, document)}

    key = judge.entry(tool)[0]
    findings = sorted(dict.fromkeys(outcome.findings), key=lambda found: found != outcome.finding)
    doubts = outcome.open if outcome.verdict == UNDECIDABLE else ()
    return Explanation(
        tool=tool,
        verdict=outcome.verdict,
        at_least=outcome.at_least,
        entry=key,
        where=key and judge.file.where("tools", key),
        policy_revision=judge.policy.revision,
        findings=list(map(shown, findings)),
        undecidable=[doubt._asdict() for doubt in dict.fromkeys(doubts)],
        input=document,
        stand_ins=[".".join(keys) for keys in unknown if keys != CLOCK and document.get(keys[0]) is not None],
        doubted_labels=list(doubted),
        notes=notes,
    )
