"""The life of a program.

    running ─▶ completed | incomplete     upstream reported its output
            ─▶ stopped                    policy or an operator stopped it; it is never resumed
            ─▶ abandoned                  nobody resumed it for a day

One that the client runs is completed once its result comes back, and stopped if its call is denied.

A retry or a fork can run an ended program again. It keeps its counters, and only a stop changes its status.
"""

from collections.abc import Iterable, Sequence
from hashlib import sha256
from typing import NamedTuple

from msgspec.structs import replace

from gateway.audit import figures
from gateway.audit.events import CallDecided, ProgramEnded, ProgramStarted
from gateway.audit.sanitise import clean, clean_message, sanitise_hints
from gateway.facts import languages
from gateway.facts.offloading import run_by_size
from gateway.facts.secrets import find_credentials, redact
from gateway.facts.secrets.spans import APPROVER
from gateway.guard.audit_context import AuditContext, code_of, verdict_of
from gateway.guard.budgets.ledger import ZERO, spent
from gateway.guard.request_state import RequestState
from gateway.model.items import Program
from gateway.model.verdicts import Finding, ProgramFacts, strictest
from gateway.state import tags
from gateway.state.records import ProgramRecord, ProgramStatus, Source
from gateway.state.transaction import Transaction

_LONGEST_SEQUENCE = 100
_LONGEST_SOURCE = 64 * 1024
_LEAST_SIZE = 100
_PARSE_COST = 4
"""A byte takes this many times longer to parse than to search."""
_TRAITS = ("parsed", "computed_access", "calls_in_loops", "unbounded_loops", "dynamic_code")


class Started(NamedTuple):
    """A new program, with its source as the console and the log may show it."""

    program: ProgramRecord
    kept: Source | None
    logged: str | None


def sight(id: str, program: Program, state: RequestState, now: float) -> ProgramRecord:
    source = program.source.encode()
    return ProgramRecord(
        id=id,
        call_id=program.call_id,
        principal=state.principal,
        asker=state.asker,
        logged_asker=state.audit.logged_asker,
        api=state.audit.api,
        run_id=state.run.id,
        sha256=sha256(source).hexdigest(),
        size=len(source),
        started_at=now,
    )


async def read(state: RequestState, sighted: Sequence[tuple[ProgramRecord, str]]) -> list[Started]:
    """Gives each new program the facts of its source."""
    size = sum(_LEAST_SIZE + len(source) for _, source in sighted) * (_PARSE_COST if state.reads_source else 1)
    return await run_by_size(size, lambda: [_read(state, program, source) for program, source in sighted])


def _read(state: RequestState, program: ProgramRecord, source: str) -> Started:
    program.credentials = find_credentials(source)
    if state.reads_source:
        language = "javascript" if program.by_client else state.audit.vendor.language
        program.outline = languages.outline(source, language, state.toolbox.declared)
    kept = None
    if state.audit.timeline:
        shown = redact(source, APPROVER)
        # A program with a credential in it is denied, so no approver will ever ask for its source as it is.
        unfolded = "" if shown == source or program.credentials else source
        kept = Source(id=Source.id_for(program.id), text=shown, unfolded=unfolded)
    return Started(program, kept, clean(source, _LONGEST_SOURCE) if state.log_source else None)


def attribute(audit: AuditContext, program: ProgramRecord) -> None:
    """Makes events that no request caused say whose program this is, as its others do."""
    audit.principal, audit.run_id, audit.api = program.principal, program.run_id, program.api
    audit.asker, audit.logged_asker = program.asker, program.logged_asker


def note_findings(program: ProgramRecord, findings: Sequence[Finding]) -> None:
    program.objection, program.noted = strictest(findings), strictest(findings, enforced=False)
    program.rules = tuple(dict.fromkeys(finding.rule for finding in findings))


def facts(program: ProgramRecord) -> ProgramFacts:
    return ProgramFacts(
        id=program.call_id,
        sha256=program.sha256,
        size=program.size,
        credentials=program.credentials,
        had_denial=program.had_denial,
        used=dict(program.used),
        outline=program.outline,
    )


def start(tx: Transaction, state: RequestState, started: Started) -> None:
    audit, program = state.audit, started.program
    program.verdicts.add(verdict_of(program.objection))
    program.keeps_source = state.log_source
    tags.add(tx, program, program.asker)
    if started.kept:
        tx.add(started.kept)
    program.objection = program.objection and audit.explained(program.objection)
    shown, hints = program.objection or program.noted, program.outline
    event = ProgramStarted(
        enforced=shown is None or shown.enforced,
        verdict=verdict_of(shown),
        code=code_of(shown),
        message=clean_message(shown.message) if shown else None,
        rules=tuple(dict.fromkeys([*([shown.rule] if shown else []), *program.rules])),
        shape_sha256=hints.shape_sha256 or None,
        source_tools=tuple(map(clean, hints.tools)),
        source_hosts=sanitise_hints(hints.hosts, state.keys, state.log_arguments),
        source_traits=tuple(trait for trait in _TRAITS if getattr(hints, trait)),
        source_bytes=program.size,
        adopted=program.had_denial,
        by_client=program.by_client,
        source=started.logged,
    )
    others = [replace(shown, rule=rule, message="", cause=None) for rule in event.rules[1:]] if shown else []
    audit.add(tx, event, program, [shown, *others] if shown else ())


def note_call(program: ProgramRecord, tool: str, finding: Finding | None) -> None:
    program.verdicts.add(verdict_of(finding))
    if len(program.tools) < _LONGEST_SEQUENCE or (tool not in program.tools and len(program.tools) < 1000):
        program.tools.append(tool)


def count(program: ProgramRecord, event: CallDecided) -> None:
    for outcome in figures.outcomes(event):
        program.outcomes[outcome] = program.outcomes.get(outcome, 0) + 1
        program.denied_calls += outcome == "denied"


def bar(audit: AuditContext, programs: Iterable[ProgramRecord], finding: Finding) -> list[ProgramRecord]:
    """Has their later calls and requests refused, and returns those that it barred. Observe mode bars none."""
    barred = [program for program in programs if audit.enforced and program.status != "stopped"]
    for program in barred:
        program.objection = audit.explained(finding)
        program.verdicts.add("stop")
    return barred


def stop(tx: Transaction, audit: AuditContext, programs: Iterable[ProgramRecord], finding: Finding) -> None:
    for program in bar(audit, programs, finding):
        end(tx, audit, program, "stopped")


def hand_over(tx: Transaction, state: RequestState, call_id: str, finding: Finding | None) -> None:
    """The call that carries this program has its verdict. Upstream has no part in the program, and never resumes it."""
    if program := state.programs.pop(call_id, None):
        program.verdicts.add(verdict_of(finding))
        if finding and state.enforcing:
            program.objection = finding
            end(tx, state.audit, program, "stopped")


def end(tx: Transaction, audit: AuditContext, program: ProgramRecord, status: ProgramStatus) -> None:
    if program.status == "stopped" or (program.status in ("completed", "incomplete") and status != "stopped"):
        return
    program.status = status
    if not program.keeps_source:
        tx.delete(Source, Source.id_for(program.id))
    elif source := tx.get(Source, Source.id_for(program.id)):
        tx.add(source).unfolded = ""
    used = spent(program).used
    program.duration = used.get("wall_time", ZERO)
    event = ProgramEnded(
        status=status,
        code=code_of(program.objection),
        message=clean_message(program.objection.message) if program.objection else None,
        stopped_by=program.stopped_by and clean(program.stopped_by),
        tools=tuple(program.tools),
        calls=int(used.get("calls", ZERO)),
        denied_calls=program.denied_calls,
        result_bytes=int(used.get("result_bytes", ZERO)),
        output_bytes=int(used.get("output_bytes", ZERO)),
        input_tokens=program.input_tokens,
        output_tokens=program.output_tokens,
        cost_usd=float(used.get("cost_usd", ZERO)),
        duration_ms=int(used.get("wall_time", ZERO) * 1000),
    )
    audit.add(tx, event, program, [program.objection] if program.objection else ())
