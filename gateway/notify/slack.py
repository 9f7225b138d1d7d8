"""Slack's incoming-webhook format: one message for the holds of a batch that opened, or closed, together.

What a model, a client or an approver wrote goes only into `plain_text` objects, in which Slack finds no mention, link
or markup. The headline, which is also the notification's text, is ours alone.
"""

import html
import json
from collections.abc import Iterable
from datetime import datetime
from itertools import groupby

from gateway.audit.events import HoldClosed, HoldOpened
from gateway.facts import jsontext
from gateway.facts.look_alikes import spell_out
from gateway.facts.origins_text import origins_text
from gateway.facts.reading_order import short_first
from gateway.facts.visible import one_line
from gateway.notify.receiver import HoldEvents

_MOST_CALLS = 10
_LONGEST_TEXT = 1000
"""Slack refuses a text of over 3,000 characters, and may count one character as two."""
_CUT = "… (cut: the console has all of it)"


class Slack:
    def __init__(self, console_url: str) -> None:
        self._console_url = console_url

    def split(self, events: HoldEvents) -> Iterable[HoldEvents]:
        return (list(alike) for _, alike in groupby(events, _kind))

    def render(self, events: HoldEvents, time: datetime) -> bytes:
        first, count = events[0], len(events)
        calls = "1 call" if count == 1 else f"{count} calls"
        if isinstance(first, HoldOpened):
            headline, action = f"{calls} waiting for approval", "Review"
            notes = [*dict.fromkeys(event.message for event in events if isinstance(event, HoldOpened))][:3]
            needs = dict.fromkeys(event.needs for event in events if isinstance(event, HoldOpened))
            notes += [f"Needs: {what}" for what in needs if what not in (None, "1 approval")][:1]
            notes.append(f"Expires: {first.expires_at}")
        else:
            headline, action = f"{calls} {first.outcome}", "See the record"
            by = ", ".join(first.approved_by) if first.outcome == "approved" else first.approver
            notes = [
                f"{label}: {said}" for label, said in (("By", by or first.approver), ("Reason", first.reason)) if said
            ]
        lines = [line for event in events[:_MOST_CALLS] for line in _lines(event)]
        if count > _MOST_CALLS:
            lines.append(f"and {count - _MOST_CALLS} more")
        named = {
            "Client": first.principal,
            "Tenant": first.tenant,
            "User": first.user,
            "Conversation": first.conversation_id,
        }
        who = [f"{label}: {name}" for label, name in named.items() if name]
        link = f"<{html.escape(self._console_url, quote=False)}/holds/{first.hold_id}|{action}>"
        blocks = [
            {"type": "section", "text": {"type": "mrkdwn", "text": f"*{headline}* · {link}", "verbatim": True}},
            *({"type": "section", "text": _plain(line)} for line in lines),
            {"type": "context", "elements": [_plain(note) for note in (*who, *notes) if note]},
        ]
        return json.dumps({"text": headline, "blocks": blocks, "unfurl_links": False, "unfurl_media": False}).encode()


def _lines(event: HoldOpened | HoldClosed) -> list[str]:
    origins = origins_text(event.origins) if isinstance(event, HoldOpened) else []
    return [f"{event.tool} {_readable(event.arguments or '')}", *([" ".join(origins)] if origins else [])]


def _readable(arguments: str) -> str:
    """A long text goes last, so that the cut takes no path or recipient with it."""
    try:
        return jsontext.dumps(short_first(jsontext.loads(arguments.encode()))).decode()
    except jsontext.Unreadable:
        return arguments


def _kind(event: HoldOpened | HoldClosed) -> tuple[str | None, ...]:
    closing = (event.outcome, event.approver, event.reason, *event.approved_by) if isinstance(event, HoldClosed) else ()
    return event.batch_id, *closing


def _plain(text: str) -> dict[str, object]:
    escaped = html.escape(one_line(spell_out(text)), quote=False)
    if len(escaped) > _LONGEST_TEXT:
        kept = escaped[:_LONGEST_TEXT]
        before, _, entity = kept.rpartition("&")
        escaped = (before if "&" in kept and ";" not in entity else kept) + _CUT
    return {"type": "plain_text", "text": escaped, "emoji": False}
