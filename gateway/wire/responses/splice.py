"""One stream for the application, spliced from those of upstream: one id, and no gap in its numbers."""

import re
from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import partial
from typing import Literal

import msgspec
from msgspec.structs import replace

from gateway.facts import jsontext
from gateway.model.items import Response
from gateway.model.rulings import Ruling
from gateway.model.usage import Usage
from gateway.wire import sse
from gateway.wire.dialect import ResponseBody, Splice
from gateway.wire.reading import Object, optional, read_object
from gateway.wire.responses.calls import Declared
from gateway.wire.responses.events import OPENING, Event, Gate
from gateway.wire.responses.fidelity import DONE
from gateway.wire.responses.items import read_items
from gateway.wire.responses.response import ResponseMerger, is_refusal, summary
from gateway.wire.usage import at_least, text_size

_END = b"[DONE]"


class _TextDelta(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    """It has no room for a call."""

    type: Literal["response.output_text.delta"]
    output_index: int
    sequence_number: int
    content_index: int = 0
    item_id: str = ""
    delta: str = ""
    obfuscation: str = ""
    logprobs: tuple[()] = ()


_TEXT_FRAME = re.compile(rb"event: response\.output_text\.delta\ndata: ([^\r\n]*)\n\n")
_read_delta = msgspec.json.Decoder(_TextDelta).decode


class ResponseSplice(Splice):
    def __init__(
        self, declared: Declared, previous_id: str | None, output_room: Callable[[], float], starting_after: int = -1
    ) -> None:
        """The same responses and rulings always give the same numbers, so a stream resumes by `starting_after`."""
        self._declared = declared
        self._starting_after = starting_after
        self._new_gate = partial(Gate, declared, output_room)
        self._gate = self._new_gate()
        self._merger = ResponseMerger(declared, previous_id)
        self._opening = b"{}"
        """The response as the application first saw it. Parsed, its tools would weigh on every hold."""
        self._current: Object | None = None
        self._shown: list[Object] = []
        self._continuing = False
        self._renumbering = False
        self._sequence = -1
        self._offset = 0
        self._written = 0
        """Bytes of the current response's deltas."""
        self._trailer = b""
        self._unfollowed: list[Event] = []
        """The events from the end of a reasoning item, until the item after it may be shown. An application that kept
        the one without the other, as after a stop, would have every later request refused by upstream."""

    @property
    def ended(self) -> bool:
        return self._gate.final is not None

    @property
    def is_waiting(self) -> bool:
        return self._continuing or self.ended or bool(self._gate.waiting or self._unfollowed[1:])

    @property
    def calls_begun(self) -> int:
        return self._gate.calls_begun

    def feed(self, frame: sse.Frame) -> bytes:
        if frame.data is None or frame.data == _END:
            if self.ended:
                self._trailer += frame.raw
            return frame.raw if frame.data is None and not self.ended else b""
        if self.ended:
            return b""
        body = frame.body or read_object(frame.data)
        event = Event(frame.raw, body, optional(body, "type", str) or "", optional(body, "output_index", int))
        self._written += text_size(body.get("delta"), "delta")
        if event.kind in OPENING:
            response = optional(body, "response", dict)
            self._current = response and {key: value for key, value in response.items() if key != "tools"}
        if not self._gate.passes(event):
            return b""
        if (self._unfollowed or event.kind == DONE) and self._gate.shows_only_reasoning(event):
            self._unfollowed.append(event)
            return b""
        return self._followed() + self._emit(event)

    def is_plain_text(self, chunk: bytes) -> bool:
        """Nearly every event is one, so it is worth knowing without building a dictionary."""
        if self._renumbering or self._unfollowed or not (match := _TEXT_FRAME.fullmatch(chunk)):
            return False
        try:
            delta = _read_delta(match[1])
        except (msgspec.MsgspecError, UnicodeError):
            return False
        if delta.sequence_number <= self._starting_after or not self._gate.is_open_for(delta.output_index):
            return False
        self._sequence = delta.sequence_number
        self._written += len(delta.delta.encode())
        return True

    def response(self) -> ResponseBody:
        return self._gate.response()

    def so_far(self) -> Response | None:
        body = self._gate.final.body.get("response") if self._gate.final else self._current
        if not isinstance(body, dict):
            return None
        finished, final = self._gate.finished(), self.ended
        try:
            known = summary(body, read_items(finished, self._declared), items=None if final else finished)
        except jsontext.Unreadable:
            return None
        if not (final or finished or self._written) and is_refusal(self.upstream_error()):
            return replace(known, usage=Usage())
        return replace(known, usage=at_least(known.usage, self._written, final=final))

    def release(self, response: ResponseBody, ruling: Ruling) -> bytes:
        final = self._gate.final
        assert final
        events, left_out, streamed = self._gate.release(response, ruling)
        self._renumbering |= len(events) != len(self._gate.waiting) or any(event.raw is None for event in events)
        self._merger.add(response, ruling)
        sent = self._followed() + b"".join(self._emit(event, left_out) for event in events)
        if ruling.go_on:
            self._gate, self._current, self._trailer = self._new_gate(), None, b""
            self._continuing = self._renumbering = True
            self._offset += streamed
            self._written = 0
            return sent
        if (merged := self._merger.merged()) is not final.body["response"]:
            kind = "response.cancelled" if merged.get("status") == "cancelled" else final.kind
            final = Event(None, {**final.body, "type": kind, "response": merged}, kind, None)
        return sent + self._emit(final) + self._trailer

    def upstream_error(self) -> Object | None:
        for event in self._gate.waiting:
            if event.kind == "error":
                nested = event.body.get("error")
                return nested if isinstance(nested, dict) else {**event.body, "type": "upstream_error"}
        return None

    def fail(self, error: Object) -> bytes:
        """Some clients read an error's fields flat and some nested, and some notice only `response.failed`."""
        self._renumbering, self._starting_after = True, -1
        flat = {key: error.get(key) for key in ("code", "message", "param")}
        failed = {
            **read_object(self._opening),
            "status": "failed",
            "output": self._shown,
            "error": {"code": flat["code"], "message": flat["message"]},
        }
        bodies: list[Object] = [
            {"type": "error", **flat, "error": error},
            {"type": "response.failed", "response": failed},
        ]
        return b"".join(self._emit(Event(None, {**body, "sequence_number": 0}, body["type"], None)) for body in bodies)

    def _followed(self) -> bytes:
        events, self._unfollowed = self._unfollowed, []
        return b"".join(map(self._emit, events))

    def _emit(self, event: Event, left_out: Sequence[int] = ()) -> bytes:
        body = event.body
        edits: Object = {}
        if event.kind in OPENING:
            if self._continuing:
                return b""
            response = optional(body, "response", dict) or {}
            if (own := self._merger.own_previous(response)) is not response:
                edits["response"] = own
            if self._opening == b"{}":
                self._opening = jsontext.dumps(own)
        elif event.kind == DONE:
            self._shown.append(body["item"])
        if (index := event.output_index) is not None and (self._offset or left_out):
            shift = self._offset - bisect_left(left_out, index)
            if shift:
                edits["output_index"] = index + shift
        if type(sequence := body.get("sequence_number")) is int:
            self._sequence = self._sequence + 1 if self._renumbering else sequence
            if self._sequence != sequence:
                edits["sequence_number"] = self._sequence
        if self._starting_after >= max(self._sequence, 0):
            return b""
        if event.raw is not None and not edits:
            return event.raw
        return sse.frame(event.kind or None, jsontext.dumps(body | edits))
