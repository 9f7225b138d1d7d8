"""The Standard Webhooks payload: one message for each event, with the audit event's own fields as its `data`."""

import json
from collections.abc import Iterable
from datetime import datetime

import msgspec

from gateway.notify.receiver import HoldEvents


class Standard:
    def __init__(self, console_url: str) -> None:
        self._console_url = console_url

    def split(self, events: HoldEvents) -> Iterable[HoldEvents]:
        return ([event] for event in events)

    def render(self, events: HoldEvents, time: datetime) -> bytes:
        [event] = events
        data = msgspec.to_builtins(event) | {"url": f"{self._console_url}/holds/{event.hold_id}"}
        timestamp = time.isoformat(timespec="milliseconds").replace("+00:00", "Z")
        return json.dumps({"type": data.pop("event"), "timestamp": timestamp, "data": data}).encode()
