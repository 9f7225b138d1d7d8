"""A program's audit events as lines to read. An event that is unknown here is shown with all its fields."""

from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple

from gateway.audit.events import ProgramEvent
from gateway.facts import units
from gateway.model.items import Json
from gateway.model.verdicts import PAST_TENSE

_ON_EVERY_EVENT = {*ProgramEvent.__struct_fields__, "event", "time", "cursor", "program"}


class Entry(NamedTuple):
    event: Json
    label: str
    tone: str = ""
    note: str = ""
    arguments: Json = None


def entries(events: Iterable[Json]) -> list[Entry]:
    return [entry(event) for event in events if not _adds_nothing(event)]


def turns(entries: Iterable[Entry]) -> list[tuple[str | None, list[tuple[str | None, list[Entry]]]]]:
    """Returns the entries in order, grouped by run, and within that by program."""
    return [
        (run_id, [(id, list(own)) for id, own in groupby(of_run, lambda one: one.event.get("program_id"))])
        for run_id, of_run in groupby(entries, lambda one: one.event.get("run_id"))
    ]


def calls_so_far(events: Iterable[Json], held: Iterable[str]) -> list[Entry]:
    """Returns a program's calls, without those that are `held` on the card that shows them."""
    skipped = set(held)
    calls = (event for event in events if event.get("event") in ("call.decided", "call.observed"))
    return entries(event for event in calls if event.get("call_id") not in skipped)


def _adds_nothing(event: Json) -> bool:
    """A hold's own event repeats its verdict, and a response without tokens only resumed the program."""
    match event:
        case {"event": "call.decided", "verdict": "hold", "enforced": True}:
            return True
        case {"event": "response.finished", "input_tokens": 0, "output_tokens": 0}:
            return True
    return False


def entry(event: Json) -> Entry:
    match event:
        case {"event": "program.started", "verdict": "allow", "source_bytes": size}:
            return Entry(event, "started", note=f"{units.size(size)} of source")
        case {"event": "program.started", "verdict": verdict}:
            return Entry(event, _verdict(event), verdict, "The program started, and policy objected to it.")
        case {"event": "program.ended", "status": status}:
            return Entry(event, status, status, _by(event.get("stopped_by"), event.get("message")))
        case {"event": "call.decided", "verdict": verdict}:
            return Entry(event, _verdict(event), verdict, event.get("message") or "", event.get("arguments"))
        case {"event": "call.observed"}:
            return Entry(event, "observed", "observed", "Upstream had already run it.", event.get("arguments"))
        case {"event": "result.checked", "verdict": "allow", "result_bytes": size}:
            took = f" after {units.duration(event['duration_ms'] / 1000)}" if event.get("duration_ms") else ""
            return Entry(event, "result", note=units.size(size) + took)
        case {"event": "result.checked", "verdict": verdict}:
            return Entry(event, _verdict(event), verdict, f"Its result: {event.get('message')}")
        case {"event": "hold.opened"}:
            return Entry(event, "held", "hold", event.get("message") or "", event.get("arguments"))
        case {"event": "hold.unfolded", "approver": approver}:
            return Entry(event, "unfolded", note=_by(approver, None))
        case {"event": "hold.endorsed", "approver": approver}:
            return Entry(event, "endorsed", note=_by(approver, event.get("reason")))
        case {"event": "hold.unused"}:
            return Entry(
                event, "not released", "stop", "It was approved, but its request ended first, so it did not run."
            )
        case {"event": "hold.closed", "outcome": outcome, "duration_ms": waited}:
            said = f"Waited {units.duration(waited / 1000)}. {_by(event.get('approver'), event.get('reason'))}"
            # An approval releases nothing by itself. A later entry says what became of the call.
            return Entry(event, outcome, "" if outcome == "approved" else outcome, said.strip())
        case {"event": "response.finished" | "response.adjusted", "input_tokens": read, "output_tokens": written}:
            cost = units.dollars(abs(event["cost_usd"])) if event.get("cost_usd") else None
            mark = event.get("reason") or (event.get("estimated") and "estimated")
            facts = (event.get("model"), units.counted(abs(read + written), "token"), cost, mark)
            return Entry(event, "response", note=" · ".join(filter(None, facts)))
        case {"event": "tool.reviewed", "verdict": "allow"}:
            return Entry(event, "narrowed", "hold", event.get("message") or "")
        case {"event": "tool.reviewed", "verdict": verdict}:
            label = "removed" if verdict == "deny" and event["enforced"] else _verdict(event)
            return Entry(event, label, verdict, event.get("message") or "")
        case {"event": "request.passed", "route": route}:
            return Entry(event, "unchecked", note=route)
        case {"event": "request.refused", "enforced": False}:
            return Entry(event, "would refuse", "stop", event.get("message") or "")
        case {"event": "request.refused"}:
            return Entry(event, "refused", "stop", event.get("message") or "")
    fields = {name: value for name, value in event.items() if name not in _ON_EVERY_EVENT and value is not None}
    return Entry(event, "event", note=str(event.get("event")), arguments=fields or None)


def _verdict(event: Json) -> str:
    verdict: str = event["verdict"]
    return PAST_TENSE.get(verdict, verdict) if verdict == "allow" or event.get("enforced", True) else f"would {verdict}"


def _by(person: str | None, reason: str | None) -> str:
    if person:
        return f"By {person}: {reason}" if reason else f"By {person}."
    return reason or ""
