"""What the chunks of one streamed completion add up to.

Clients put a call's fragments together in different ways: by index or by id, joining a repeated name or replacing it.
They all agree on a `plain` stream, which is what OpenAI sends. The calls of any other are sent on whole.
"""

from dataclasses import dataclass, field

from gateway.facts.jsontext import Unreadable
from gateway.model.items import Json
from gateway.wire.chat.calls import ENTRY_KEYS, PAYLOADS, WRITTEN_KEYS, has_calls
from gateway.wire.chat.completion import choices_of
from gateway.wire.chat.vendor import Pieces, vendor_fields
from gateway.wire.reading import Object, check_spelling, objects, optional, required, section, text_of, without

_HEAD = ("id", "created", "model", "service_tier")
_LONGEST_JOINED = 1024


class Written:
    """A call's name and payload."""

    def __init__(self, payload: str) -> None:
        self._payload = payload
        self._fields: Object = {}
        self._pieces: list[str] = []

    def add(self, fragment: Object) -> None:
        known, name = self._fields.get("name", ""), optional(fragment, "name", str) or ""
        if known and name not in ("", known) and len(known) + len(name) > _LONGEST_JOINED:
            raise Unreadable(f"a call's name comes in pieces, and is over {_LONGEST_JOINED} characters")
        self._fields |= _stated(fragment) | {"name": known if name == known else known + name}
        self._pieces.append(optional(fragment, self._payload, str) or "")

    def whole(self) -> Object:
        return self._fields | {self._payload: "".join(self._pieces)}


@dataclass
class Growing:
    """One call. `began` is the number of the chunk with its first fragment."""

    began: int
    fields: Object = field(default_factory=dict)
    written: dict[str, Written] = field(default_factory=dict)

    def add(self, fragment: Object) -> None:
        self.fields |= _stated(without(fragment, {"index"}))
        for kind, payload in PAYLOADS.items():
            if fragment.get(kind) is not None:
                self.written.setdefault(kind, Written(payload)).add(section(fragment, kind, WRITTEN_KEYS))

    def whole(self) -> Object:
        kind = self.fields.get("type") or next(iter(self.written), "function")
        return self.fields | {"type": kind} | {kind: written.whole() for kind, written in self.written.items()}


class Choice:
    def __init__(self) -> None:
        self.plain = True
        self.finish_reason: str | None = None
        self.calls: list[Growing] = []
        self.legacy: Growing | None = None
        self._at: dict[int | None, Growing] = {}
        self._text: list[str] = []
        self._in_parts = False
        self._rest = Pieces()

    def add(self, part: Object, number: int) -> None:
        delta = optional(part, "delta", dict) or {}
        self._add_content(delta.get("content"))
        self._rest.add(vendor_fields(delta))
        if has_calls(delta):
            fragments = objects(delta, "tool_calls")
            indexes = {optional(fragment, "index", int) for fragment in fragments}
            self.plain &= self.finish_reason is None and len(indexes) == len(fragments)
            for fragment in fragments:
                self._add_fragment(fragment, number)
            if (written := optional(delta, "function_call", dict)) is not None:
                self.plain &= _continues(written, "arguments") if self.legacy else bool(written.get("name"))
                self.legacy = self.legacy or Growing(number)
                self.legacy.add({"function": written})
        self.finish_reason = optional(part, "finish_reason", str) or self.finish_reason

    def _add_content(self, content: Json) -> None:
        """Some providers stream their reasoning as parts of the content, and then the answer as text."""
        if content and isinstance(content, list):
            if not self._in_parts and (said := "".join(self._text)):
                self._rest.add({"content": [{"type": "text", "text": said}]})
            self._in_parts = True
            self._rest.add({"content": content})
        elif not self._in_parts:
            self._text.append(text_of(content))
        elif text := text_of(content):
            self._rest.add({"content": [{"type": "text", "text": text}]})

    def _add_fragment(self, fragment: Object, number: int) -> None:
        check_spelling(fragment, ENTRY_KEYS)
        index, call_id = optional(fragment, "index", int), optional(fragment, "id", str)
        kind, call = optional(fragment, "type", str), self._at.get(index)
        # Some servers give every call the same index, or none.
        if call is None or (call_id and call_id != call.fields.get("id", call_id)):
            call = self._at[index] = Growing(number)
            self.calls.append(call)
            self.plain &= bool(
                call_id and kind in PAYLOADS and (optional(fragment, kind or "", dict) or {}).get("name")
            )
        elif self.plain:
            own = call.fields["type"]
            self.plain = kind in (None, own) and _continues(without(fragment, {"index", "type"}), own)
            self.plain &= _continues(optional(fragment, own, dict) or {}, PAYLOADS[own])
        self.plain &= index == len(self.calls) - 1 and call is self.calls[-1]
        call.add(fragment)

    def whole(self) -> Object:
        message: Object = {"content": "".join(self._text), "tool_calls": [call.whole() for call in self.calls]}
        message |= self._rest.whole()
        if self.legacy:
            message["function_call"] = self.legacy.whole()["function"]
        return {"message": message, "finish_reason": self.finish_reason}


class Assembly:
    def __init__(self, choices: int) -> None:
        self.head: Object = {}
        self.choices: dict[int, Choice] = {}
        self.count = 0
        """Of the chunks so far, which is the number of the latest."""
        self._asked = choices

    def add(self, chunk: Object) -> None:
        self.count += 1
        # Azure's chunks about its content filters have an empty id and model.
        found = {key: chunk[key] for key in _HEAD if chunk.get(key)}
        self.head = found | self.head
        parts = choices_of(chunk, "delta")
        # Groq puts usage in a field of its own and Moonshot in a choice, and some routers give each count apart.
        for holder in (*parts, chunk.get("x_groq"), chunk):
            if isinstance(holder, dict) and holder.get("usage") and (usage := optional(holder, "usage", dict)):
                earlier = self.head.get("usage", {})
                self.head["usage"] = usage | {key: count for key, count in earlier.items() if not usage.get(key)}
        indexes = [required(part, "index", int) for part in parts]
        if len(set(indexes)) < len(indexes) or not all(0 <= index < self._asked for index in indexes):
            raise Unreadable("a choice's `index` is repeated or out of range")
        for index, part in zip(indexes, parts, strict=True):
            if index not in self.choices:
                self.choices[index] = Choice()
            self.choices[index].add(part, self.count)

    @property
    def needs_verdict(self) -> bool:
        """From the first sign of a call, and at the end, which the record must be ahead of."""
        return self.finished or any(choice.calls or choice.legacy for choice in self.choices.values())

    @property
    def finished(self) -> bool:
        return sum(choice.finish_reason is not None for choice in self.choices.values()) == self._asked

    def whole(self) -> Object:
        return {**self.head, "choices": [choice.whole() for choice in self.choices.values()]}


def _stated(fragment: Object) -> Object:
    return {key: value for key, value in fragment.items() if value not in (None, "")}


def _continues(fragment: Object, key: str) -> bool:
    return all(value is None for name, value in fragment.items() if name != key)
