"""What the events of one streamed message add up to."""

from collections import defaultdict

from gateway.facts import jsontext
from gateway.facts.jsontext import Unreadable
from gateway.wire.messages.blocks import type_of
from gateway.wire.reading import Object, check_spelling, objects, optional, required, section, without

_EVENT_KEYS = frozenset({"type", "index", "message", "content_block", "delta", "incomplete", "usage"})
_DELTA_KEYS = frozenset({"type", "partial_json", "text", "content"})
_PIECES = {"text_delta": "text", "thinking_delta": "thinking", "input_json_delta": "partial_json"}


class Block:
    """One content block, as far as it has come."""

    def __init__(self, start: Object, *, is_open: bool = True) -> None:
        type_of(start)
        self.start = start
        self.is_open = is_open
        self.is_withdrawn = False
        self.shown_at: int | None = None
        """Its index in the application's stream."""
        self._fields: Object = {}
        self._pieces: dict[str, list[str]] = defaultdict(list)

    def add(self, delta: Object) -> int:
        """Returns how many characters the model wrote in it."""
        kind = required(delta, "type", str)
        if key := _PIECES.get(kind):
            return self.add_piece(key, required(delta, key, str))
        if kind == "citations_delta":
            self._fields.setdefault("citations", list(objects(self.start, "citations"))).append(delta.get("citation"))
        elif kind in ("signature_delta", "compaction_delta"):
            self._fields |= {key: delta[key] for key in ("signature", "content", "encrypted_content") if key in delta}
        return 0

    def add_piece(self, key: str, piece: str) -> int:
        self._pieces[key].append(piece)
        return len(piece)

    def whole(self) -> tuple[Object, str | None]:
        """Also returns why its input cannot be trusted, if it cannot."""
        texts = {key: "".join(pieces) for key, pieces in self._pieces.items()}
        written = texts.pop("partial_json", "")
        block = self.start | self._fields | {key: (optional(self.start, key, str) or "") + texts[key] for key in texts}
        flaw = "the stream ended before the call did" if self.is_open else None
        if written and "input" in self.start:
            try:
                block["input"] = jsontext.loads(written.encode())
            except Unreadable as error:
                return block, str(error)
            if self.start["input"] not in ({}, None, block["input"]):
                flaw = "the stream's events disagree about them"
        elif written:
            flaw = "the stream's events disagree about them"
        return block, flaw


class Assembly:
    def __init__(self) -> None:
        self.head: Object = {}
        """The message, less its content."""
        self.blocks: list[Block] = []
        self.written = self.calls_begun = 0
        self.has_final_usage = False
        self.ended = False
        self.at: dict[int, Block] = {}
        """By upstream's `index`."""

    def add(self, event: Object) -> Block | None:
        """Returns the block that the event is about."""
        check_spelling(event, _EVENT_KEYS)
        kind = required(event, "type", str)
        if "content_block" in event and kind != "content_block_start":
            raise Unreadable("a block is in another event than `content_block_start`")
        if kind == "message_start":
            self._begin(section(event, "message", frozenset({"content"})))
        elif not kind.startswith(("message_", "content_block_")):
            return self.at.get(event["index"]) if type(event.get("index")) is int else None
        elif not self.head:
            raise Unreadable("its stream does not begin with `message_start`")
        elif kind.startswith("content_block_"):
            return self._add_to_block(kind, event)
        elif kind == "message_delta":
            delta, usage = section(event, "delta", _DELTA_KEYS), optional(event, "usage", dict) or {}
            if "content" in delta:
                raise Unreadable("a `message_delta` holds content")
            self.head |= _stated(without(delta, {"id"}))
            self.head["usage"] = (optional(self.head, "usage", dict) or {}) | _stated(usage)
            self.has_final_usage = True
        self.ended |= kind == "message_stop"
        return None

    def kept(self) -> list[Block]:
        return [block for block in self.blocks if not block.is_withdrawn]

    def _begin(self, message: Object) -> None:
        if self.head:
            raise Unreadable("its stream has two `message_start` events")
        required(message, "id", str)
        self.head = without(message, {"content"})
        self.blocks = [Block(block, is_open=False) for block in objects(message, "content")]
        self.has_final_usage = message.get("stop_reason") is not None

    def _add_to_block(self, kind: str, event: Object) -> Block:
        index = required(event, "index", int)
        block = self.at.get(index)
        if kind == "content_block_start":
            if block and not block.is_withdrawn:
                raise Unreadable("two blocks have one `index`")
            block = self.at[index] = Block(required(event, "content_block", dict))
            self.blocks.append(block)
            self.calls_begun += block.start["type"] == "tool_use"
            if block.start["type"] == "fallback" and (model := section(block.start, "to", frozenset()).get("model")):
                self.head["model"] = model
        elif block is None or not block.is_open:
            raise Unreadable("an event is about no open block")
        elif kind == "content_block_delta":
            self.written += block.add(section(event, "delta", _DELTA_KEYS))
        elif kind == "content_block_stop":
            block.is_open, block.is_withdrawn = False, bool(optional(event, "incomplete", bool))
        return block


def _stated(fields: Object) -> Object:
    return {key: value for key, value in fields.items() if value is not None}
