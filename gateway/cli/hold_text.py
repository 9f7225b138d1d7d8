"""Holds as text for a terminal. Nothing that a model wrote can steer it, hide, or pass for a line of ours."""

import json
import re
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

import msgspec

from gateway.cli.admin_api import Hold
from gateway.facts import jsontext
from gateway.facts.look_alikes import spell_out
from gateway.facts.origins_text import origins_text
from gateway.facts.reading_order import short_first
from gateway.facts.visible import one_line
from gateway.model.items import Json

_LONGEST_IN_A_LIST = 160
_FOLDED = "What looks like a secret. `holds show --unfold` shows it, on the record."


def as_json(value: Json) -> str:
    return re.sub(r"[^ -~]+", lambda match: json.dumps(match[0])[1:-1], jsontext.dumps(value).decode())


def line(text: object) -> str:
    return one_line(spell_out(str(text)))


def listing(holds: Sequence[Hold], status: str) -> str:
    if not holds:
        return "No holds." if status == "all" else f"No {status} holds."
    entries = []
    for hold in holds:
        call = line(f"{hold['tool']} {jsontext.dumps(short_first(hold['arguments'])).decode()}")
        if len(call) > _LONGEST_IN_A_LIST:
            call = f"{call[:_LONGEST_IN_A_LIST]}… (cut: `holds show` has all of it)"
        entries.append(f"{line(hold['id'])}  {_state(hold)}  {line(hold['principal'])}\n  {call}")
    return "\n".join(entries)


def card(hold: Hold) -> str:
    fields = [
        ("Hold", hold["id"]),
        ("Status", _state(hold)),
        ("Approved", _approved_by(hold)),
        ("Needs", hold.get("needs")),
        ("Reason", hold["reason"]),
        ("Tool", hold["tool"]),
        *(("Why", why) for why in hold["why"]),
        *(("Origin", origin) for origin in origins_text(hold.get("origins"))),
        ("Client", hold["principal"]),
        ("Tenant", hold.get("tenant")),
        ("User", hold.get("user")),
        ("Thread", hold.get("conversation_id")),
        ("Call", f"{hold['call_id']} ({hold['caller']})"),
        ("Program", hold["program_id"] and f"{hold['program_id']} (sha256 {hold['program_sha256']})"),
        ("Opened", hold["opened_at"]),
        ("Folded", _FOLDED if hold.get("arguments_folded") or hold.get("source_folded") else None),
        ("Unfolded", hold.get("unfolded_by") and f"by {', '.join(hold['unfolded_by'])}"),
    ]
    lines = [f"{label:<9}{line(value)}" for label, value in fields if value]
    arguments = msgspec.json.format(jsontext.dumps(short_first(hold["arguments"])))
    lines += _quoted("Arguments", arguments.decode().split("\n"))
    if hold["source"]:
        lines += _quoted("Source", hold["source"].rstrip("\n").split("\n"))
    if hold["calls"]:
        lines += _quoted("Calls so far", map(_earlier_call, hold["calls"]))
    return "\n".join(lines) + "\n"


def decided(hold: Hold) -> str:
    rest = f"  still needs {hold['needs']}" if hold.get("needs") else ""
    return line(f"{hold['id']}  {hold['status']}  {hold['tool']}{rest}")


def _approved_by(hold: Hold) -> str | None:
    """Returns who has approved, unless that is only the approver whom the status names."""
    names = [one["approver"] for one in hold.get("approvals", ())]
    return f"by {', '.join(names)}" if names not in ([], [hold["approver"]]) else None


def _earlier_call(event: Json) -> str:
    """Returns an audit event as one line. Its arguments are JSON text already, and a hosted call has no verdict."""
    return f"{event.get('verdict', 'observed'):<5} {event['tool']} {event['arguments'] or '(arguments not logged)'}"


def _state(hold: Hold) -> str:
    if hold["status"] != "pending":
        return line(f"{hold['status']} by {hold['approver']}" if hold["approver"] else hold["status"])
    left = max(0, int((datetime.fromisoformat(hold["expires_at"]) - datetime.now(UTC)).total_seconds()))
    return f"pending, {left // 60}m{left % 60:02}s left{'' if hold['can_decide'] else ', for another approver'}"


def _quoted(title: str, lines: Iterable[str]) -> list[str]:
    return ["", title, *(f"  | {line(text)}" for text in lines)]
