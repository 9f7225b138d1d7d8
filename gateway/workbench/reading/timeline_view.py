"""One program, run or conversation in words."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime

from gateway.facts.origins_text import origins_text
from gateway.facts.units import counted, number, size
from gateway.model.verdicts import PAST_TENSE
from gateway.workbench.reading.document import Bar, Document, Row, Table, dollars, elapsed, period
from gateway.workbench.reading.report import Json
from gateway.workbench.reading.report_view import cost_of

_TONES = dict.fromkeys(("released", "approved", "completed"), "good")
_TONES |= dict.fromkeys(("held", "expired", "abandoned", "incomplete"), "warn")
_TONES |= dict.fromkeys(("denied", "stopped", "rejected", "refused", "failed", "broken", "aborted"), "bad")
_LONGEST_ARGUMENTS = 300


def timeline_document(found: Json) -> Document:
    totals, is_program = found["totals"], found["kind"] == "program"
    decided = Counter(f"{hold['outcome']} by {hold['approver']}" for hold in found["approvals"] if hold["approver"])
    facts = {
        "Status": (found["status"] or "no end in this log") if is_program else None,
        "Principal": found["principal"],
        "Tenant": found["tenant"],
        "User": found["user"],
        "Conversation": found["conversation_id"] or (found["kind"] != "conversation" and found["conversation_key"]),
        "Run": found["run_id"] if is_program else None,
        "Hash": found["sha256"],
        "Period": period(found["from"], found["to"]),
        "Approvals": ", ".join(f"{count} {what}" for what, count in decided.items()),
    }
    if found["failed"] and not is_program:
        facts["Status"] = "a turn failed" if found["kind"] == "conversation" else "failed"
    figures = {
        "Turns": totals.get("runs") and number(totals["runs"]),
        "Released": number(totals["released"]),
        "Denied": number(totals["denied"]),
        "Would deny": totals["would_deny"] and number(totals["would_deny"]),
        "Hosted": totals["hosted"] and number(totals["hosted"]),
        "Waited": totals["waited_ms"] and elapsed(totals["waited_ms"]),
        "Tokens": number(totals["input_tokens"] + totals["output_tokens"]),
        "Cost": cost_of(totals),
    }
    tables = _turns(found["events"]) if found["kind"] == "conversation" else [_steps(found["events"])]
    for event in found["events"]:
        if event.get("source"):
            lines = [Row([str(place), line]) for place, line in enumerate(event["source"].split("\n"), 1)]
            tables.append(Table(f"Source of {event['program_id']}", "", ["Line", "Text"], lines, "words"))
    if others := [Row([one["kind"], one["id"], one["principal"] or ""]) for one in found["other_matches"]]:
        note = "The latest match is above. Up to ten before it are here."
        tables.append(Table("Other matches", note, ["Kind", "Id", "Principal"], others, "words"))
    return Document(
        f"{found['kind'].capitalize()} {found['id']}", _given(facts), _given(figures), found["warnings"], tables
    )


def _given(values: Json) -> list[tuple[str, str]]:
    return [(name, value) for name, value in values.items() if value]


def _turns(events: list[Json]) -> list[Table]:
    runs: dict[str | None, list[Json]] = {}
    for event in events:
        runs.setdefault(event["run_id"], []).append(event)
    titles = {id: f"Turn {place}, {id}" for place, id in enumerate(filter(None, runs), 1)}
    tables = [_steps(own)._replace(title=titles.get(id or "", "Outside a turn")) for id, own in runs.items()]
    return [*(table._replace(note="") for table in tables[:-1]), *tables[-1:]]


def _steps(events: list[Json]) -> Table:
    told = [(event, (*words, *_causes(event))) for event in events if (words := _words(event))]
    ends = [datetime.fromisoformat(event["time"]).timestamp() * 1000 for event, _ in told]
    starts = [end - (event.get("duration_ms") or 0) for end, (event, _) in zip(ends, told, strict=True)]
    first = min(starts, default=0)
    whole = max(ends, default=0) - first or 1
    rows = []
    for (event, (what, outcome, *details)), start, end in zip(told, starts, ends, strict=True):
        tone = "warn" if outcome.startswith("would") else _TONES.get(outcome, "")
        bar = Bar(tone or "second", (start - first) / whole, (end - start) / whole)
        rows.append(Row([event["time"][11:23], what, outcome, *filter(None, details)], [bar], tone))
    note = "A released call went to the application. Only its result shows that it ran."
    return Table("Timeline", note, ["UTC", "Step", "Outcome", "Detail"], rows, "steps")


def _words(event: Json) -> tuple[str, ...] | None:
    """The step, its outcome, and a line for each detail."""
    why = ": ".join(filter(None, [event.get("code"), event.get("message")]))
    tool, took = event.get("tool"), elapsed(event.get("duration_ms") or 0)
    match event["event"]:
        case "program.started":
            about = _joined(event["program_id"], size(event["source_bytes"]), event["adopted"] and "adopted")
            return "program", _verdict(event, "started"), about, why
        case "program.ended":
            by = event["stopped_by"] and f"by {event['stopped_by']}"
            return "program", event["status"], _joined(by, counted(event["calls"], "call"), took), why
        case "call.decided":
            return f"call {tool}", _verdict(event, "released"), _arguments(event), why, *origins_text(event["origins"])
        case "call.observed":
            return f"hosted {tool}", "observed", _arguments(event), why
        case "result.checked":
            about = _joined(size(event["result_bytes"]), event["redacted"] and "redacted", *event["labels"])
            return f"result {tool}", _verdict(event, "passed"), about, why
        case "hold.unfolded":
            return f"hold {tool}", "unfolded", f"by {event['approver']}"
        case "hold.endorsed":
            return f"hold {tool}", "endorsed", f"by {event['approver']}", event["reason"]
        case "hold.unused":
            return f"hold {tool}", "not released", "its request ended first"
        case "hold.closed":
            by = f"by {event['approver']} " if event["approver"] else ""
            return f"hold {tool}", event["outcome"], f"{by}after {took}", event["reason"]
        case "response.finished" | "response.adjusted":
            tokens = f"{number(abs(event['input_tokens']))} tokens in, {number(abs(event['output_tokens']))} out"
            cost = "price unknown" if event["cost_usd"] is None else dollars(abs(event["cost_usd"]))
            if "reason" in event:
                return "cost", event["reason"], _joined(event["model"], tokens, cost)
            outcome = "answered" if event["status"] == "completed" else event["status"]
            return "model", outcome, _joined(event["model"], tokens, cost, event["estimated"] and "estimated", took)
        case "request.refused":
            return "request", "refused" if event["enforced"] else "would refuse", event["route"], why
        case "request.passed":
            return "request", "unchecked", event["route"]
        case "tool.reviewed" if event["code"]:
            return f"tool {tool}", _verdict(event, "narrowed"), why
    return None


def _causes(event: Json) -> Iterator[str]:
    for place, remedy in zip(event.get("places", ()), event.get("remedies", ()), strict=False):
        yield f"{place}, revision {event['policy_revision']}"
        yield f"  {remedy}"


def _verdict(event: Json, allowed: str) -> str:
    if event["verdict"] == "allow":
        return allowed
    return PAST_TENSE.get(event["verdict"], "unknown") if event["enforced"] else f"would {event['verdict']}"


def _arguments(event: Json) -> str:
    text: str = event["arguments"] or "(arguments not logged)"
    more = len(text) - _LONGEST_ARGUMENTS
    return f"{text[:_LONGEST_ARGUMENTS]} ({more:,} more characters in --format json)" if more > 0 else text


def _joined(*parts: object) -> str:
    return ", ".join(str(part) for part in parts if part)
