"""One stream for the application, spliced from those of upstream: one id, one role, one end and one count of tokens."""

from collections import defaultdict
from contextlib import suppress

from msgspec.structs import replace

from gateway.facts import jsontext
from gateway.model.items import Response
from gateway.model.rulings import Ruling
from gateway.wire import sse
from gateway.wire.chat.calls import CALL_KEYS
from gateway.wire.chat.chunks import Assembly
from gateway.wire.chat.completion import FROM_THE_FIRST, CompletionMerger, released
from gateway.wire.dialect import ResponseBody, Splice, add_usage
from gateway.wire.reading import Object, read_object, without
from gateway.wire.usage import at_least, text_size

_END = b"[DONE]"


class ChunkSplice(Splice):
    def __init__(self, merger: CompletionMerger, *, hides_usage: bool) -> None:
        self._merger = merger
        self._hides_usage = hides_usage
        self._first: Object | None = None
        """What names the first completion, once upstream has been asked for another."""
        self._begin()

    def _begin(self) -> None:
        self._assembly = Assembly(self._merger.choices)
        self._waiting: list[tuple[bytes, bool]] = []
        """Each chunk that waits, and whether it has usage. Parsed, a long call's would keep the collector busy."""
        self._error: Object | None = None
        self._end = b""

    @property
    def ended(self) -> bool:
        return bool(self._end)

    @property
    def is_waiting(self) -> bool:
        return self._first is not None or self.ended or bool(self._waiting)

    @property
    def calls_begun(self) -> int:
        return sum(len(choice.calls) for choice in self._assembly.choices.values())

    def feed(self, frame: sse.Frame) -> bytes:
        if self.ended or self._error:
            return b""
        if frame.data is None:
            return frame.raw
        if frame.data == _END:
            self._end = frame.raw
            return b""
        body = frame.body or read_object(frame.data)
        if error := body.get("error"):
            self._error = error if isinstance(error, dict) else {"message": str(error), "type": "upstream_error"}
            return b""
        self._assembly.add(body)
        if self._waiting or self._assembly.needs_verdict:
            self._waiting.append((frame.raw, bool(body.get("usage"))))
            return b""
        return self._emit(frame.raw, body, body)

    def response(self) -> ResponseBody:
        response = self._merger.read(self._assembly.whole())
        for original in response.items:
            if "fields" in original:
                original["streamed"] = True  # So the application has these fields too, joined to the next ones.
        return response

    def so_far(self) -> Response | None:
        with suppress(jsontext.Unreadable):
            whole = self._assembly.whole()
            known = self._merger.summary(whole)
            usage = at_least(known.usage, text_size(whole["choices"]), final=self._assembly.finished)
            return replace(known, usage=usage)
        return None

    def release(self, response: ResponseBody, ruling: Ruling) -> bytes:
        is_plain = not ruling.hidden and all(choice.plain for choice in self._assembly.choices.values())
        sent, calls = [], {} if is_plain else self._whole_calls(released(response, ruling))
        for number, (raw, has_usage) in enumerate(self._waiting, self._assembly.count - len(self._waiting) + 1):
            if is_plain and not has_usage and self._first is None:
                sent.append(raw)
                continue
            came = read_object(sse.read(raw).data or b"")
            body = came if is_plain else _rewritten(came, number, calls, ruling)
            sent.append(self._emit(raw, came, body, ruling.go_on and not is_plain))
        self._merger.add(response, ruling)
        if not ruling.go_on:
            return b"".join(sent) + self._end
        self._first = self._first or {key: response.body[key] for key in FROM_THE_FIRST if key in response.body}
        self._begin()
        return b"".join(sent)

    def upstream_error(self) -> Object | None:
        return self._error

    def fail(self, error: Object) -> bytes:
        return sse.frame(None, jsontext.dumps({"error": error}))

    def _whole_calls(self, verdicts: list[bool]) -> dict[tuple[int, int], Object]:
        """The released calls as part of a delta, by the number of the chunk that each began in and by its choice."""
        deltas: dict[tuple[int, int], Object] = defaultdict(dict)
        shown = iter(verdicts)
        for at, choice in self._assembly.choices.items():
            for index, call in enumerate(call for call in choice.calls if next(shown)):
                deltas[call.began, at].setdefault("tool_calls", []).append({"index": index, **call.whole()})
            if choice.legacy and next(shown):
                deltas[choice.legacy.began, at]["function_call"] = choice.legacy.whole()["function"]
        return deltas

    def _emit(self, raw: bytes, came: Object, body: Object, goes_on: bool = False) -> bytes:
        """`body` is to be sent in the place of the chunk that `came`."""
        if body.get("usage") and (self._hides_usage or goes_on):
            body = {**body, "usage": None}
        elif body.get("usage") and self._merger.usage:
            body = {**body, "usage": add_usage(self._merger.usage, body["usage"])}
        if self._first is not None and body.get("id"):
            # A client would join a second role to the first.
            parts = [_with_delta(part, {"role"}, {}) for part in body.get("choices") or ()]
            body = {**body, **self._first, "choices": parts}
        if body == came:
            return raw
        return sse.frame(None, jsontext.dumps(body)) if _says_something(body) else b""


def _rewritten(chunk: Object, number: int, calls: dict[tuple[int, int], Object], ruling: Ruling) -> Object:
    parts = []
    for part in chunk.get("choices") or ():
        part = _with_delta(part, CALL_KEYS, calls.get((number, part["index"]), {}))
        # Some servers list a call's tokens in `logprobs`.
        dropped = ["logprobs"] * bool(ruling.hidden) + ["finish_reason"] * ruling.go_on
        parts.append(part | {key: None for key in dropped if key in part})
    return {**chunk, "choices": parts} if parts else chunk


def _with_delta(part: Object, dropped: frozenset[str] | set[str], added: Object) -> Object:
    return {**part, "delta": without(part["delta"], dropped) | added} if part.get("delta") else part


def _says_something(body: Object) -> bool:
    """An emptied chunk would still show how long a hidden call was."""
    parts = body.get("choices") or ()
    return bool(body.get("usage") or body.get("moderation")) or any(
        part.get("finish_reason") or any((part.get("delta") or {}).values()) for part in parts
    )
