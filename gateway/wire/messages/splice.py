"""One stream for the application, spliced from those of upstream: one start, one end, and no gap in `index`."""

import math
import re
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from gateway.facts import jsontext
from gateway.model.items import Response
from gateway.model.rulings import Ruling
from gateway.wire import sse
from gateway.wire.dialect import ResponseBody, Splice
from gateway.wire.messages.blocks import is_call, output_size
from gateway.wire.messages.events import Assembly, Block
from gateway.wire.messages.message import MessageMerger
from gateway.wire.reading import Object, read_object
from gateway.wire.usage import at_least

_ENDING = ("message_delta", "message_stop")
_OUTCOME = ("stop_reason", "stop_sequence", "stop_details", "container")
_TEXT_FRAME = re.compile(
    rb'event: content_block_delta\ndata: \{"type":"content_block_delta","index":(0|[1-9]\d{0,5}),'
    rb'"delta":\{"type":"text_delta","text":("(?:[^"\\\n]++|\\.)*+")\} *\} *\n\n'
)


class Event(NamedTuple):
    raw: bytes
    body: Object
    block: Block | None


class MessageSplice(Splice):
    def __init__(self, merger: MessageMerger, output_room: Callable[[], float], longest_wait: float = math.inf) -> None:
        """The application lives on heartbeats alone for `longest_wait` seconds."""
        self._merger = merger
        self._output_room = output_room
        self._longest_wait = longest_wait
        self._progressed_at = time.time()
        self._has_started = self._has_failed = False
        self._shown = 0
        self._begin()

    def _begin(self) -> None:
        self._assembly = Assembly()
        self._waiting: list[Event] = []

    @property
    def ended(self) -> bool:
        return self._assembly.ended

    @property
    def is_waiting(self) -> bool:
        return self._merger.is_edited or bool(self._waiting)

    @property
    def patient_until(self) -> float:
        return self._progressed_at + self._longest_wait

    @property
    def calls_begun(self) -> int:
        return self._assembly.calls_begun

    def feed(self, frame: sse.Frame) -> bytes:
        if self.ended or self._has_failed:
            return b""
        if frame.data is None:
            return frame.raw
        body = frame.body or read_object(frame.data)
        if body.get("type") == "error":
            self._has_failed = True
            return frame.raw
        event = Event(frame.raw, body, self._assembly.add(body))
        if self._waiting or self._needs_verdict(body):
            self._waiting.append(event)
            return b""
        return self._emit(event)

    def is_plain_text(self, chunk: bytes) -> bool:
        """Nearly every event is one, so it is worth knowing without building a dictionary."""
        if self._waiting or self._has_failed or not (match := _TEXT_FRAME.fullmatch(chunk)):
            return False
        block = self._assembly.at.get(index := int(match[1]))
        if block is None or not block.is_open or block.shown_at != index or self.ended:
            return False
        self._assembly.written += block.add_piece("text", jsontext.loads(match[2]))
        return True

    def response(self) -> ResponseBody:
        wholes = [block.whole() for block in self._assembly.kept()]
        flaws = {index: flaw for index, (_, flaw) in enumerate(wholes) if flaw}
        return self._merger.read({**self._assembly.head, "content": [block for block, _ in wholes]}, flaws)

    def so_far(self) -> Response | None:
        assembly = self._assembly
        with suppress(jsontext.Unreadable):
            known = self._merger.summary(assembly.head)
            with suppress(jsontext.Unreadable):
                known = self.response().response  # The hosted calls that have run are among these.
            return replace(known, usage=at_least(known.usage, assembly.written, final=assembly.has_final_usage))
        return None

    def release(self, response: ResponseBody, ruling: Ruling) -> bytes:
        self._merger.add(response, ruling)
        kept = self._assembly.kept()
        hidden = {kept[index] for index in ruling.hidden}
        sent = b"".join(map(self._emit, self._released(hidden, ruling.go_on)))
        if ruling.go_on:
            self._begin()
        return sent

    def upstream_error(self) -> Object | None:
        """Such an event has gone to the application already."""
        return None

    def fail(self, error: Object) -> bytes:
        return b"" if self._has_failed else _made({"type": "error", "error": error}).raw

    def _needs_verdict(self, body: Object) -> bool:
        """From the first sign of a call, and at the end, which the record must be ahead of."""
        if body["type"] == "content_block_start":
            block = body["content_block"]
            return is_call(block, self._merger.declared) or output_size(block) > self._output_room()
        if body["type"] == "message_start":
            return any(body["message"].get(key) for key in ("content", "incomplete_content", "stop_reason"))
        return body["type"] in _ENDING

    def _released(self, hidden: set[Block], goes_on: bool) -> Iterator[Event]:
        is_edited, last_delta = self._merger.is_edited, {"type": "message_delta", "delta": {}}
        for event in self._waiting:
            kind, block = event.body["type"], event.block
            if block:
                # A block that was withdrawn has had no verdict, so only one that is showing is taken back.
                if block not in hidden and not (block.is_withdrawn and block.shown_at is None):
                    yield event
            elif not is_edited or kind not in ("message_start", *_ENDING):
                yield event
            elif kind == "message_start":
                yield from self._unpacked(event.body, hidden)
            elif kind == "message_delta":
                last_delta = event.body
            elif not goes_on:
                merged = self._merger.merged()
                outcome = {"stop_sequence": None} | {key: merged[key] for key in _OUTCOME if key in merged}
                yield _made({**last_delta, "delta": outcome, "usage": {"output_tokens": 0} | merged["usage"]})
                yield event

    def _unpacked(self, start: Object, hidden: set[Block]) -> Iterator[Event]:
        """A program that only pauses again has its whole message in `message_start`."""
        message = start["message"]
        emptied: Object = {key: [] for key in ("content", "incomplete_content") if key in message}
        yield _made({**start, "message": {**message, **emptied, "stop_reason": None}})
        for block in self._assembly.blocks[: len(message.get("content") or ())]:
            if block not in hidden:
                yield _made({"type": "content_block_start", "index": None, "content_block": block.start}, block)
                yield _made({"type": "content_block_stop", "index": None}, block)

    def _emit(self, event: Event) -> bytes:
        raw, body, block = event
        kind = body["type"]
        if kind == "message_start":
            if self._has_started:
                return b""
            self._has_started, self._shown = True, len(body["message"].get("content") or ())
        if block is None:
            return raw
        self._progressed_at = time.time()
        if kind == "content_block_start":
            block.shown_at, self._shown = self._shown, self._shown + 1
        elif kind == "content_block_stop" and block.is_withdrawn:
            self._shown -= 1
        return raw if body["index"] == block.shown_at else _made({**body, "index": block.shown_at}).raw


def _made(body: Object, block: Block | None = None) -> Event:
    return Event(sse.frame(body["type"], jsontext.dumps(body)), body, block)
