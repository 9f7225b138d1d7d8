"""Whether a call's events tell a client exactly the call that was judged, and events that do."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from gateway.model.items import Json
from gateway.wire.reading import Object, optional
from gateway.wire.responses.calls import TYPES, payload_of

ADDED, DONE = "response.output_item.added", "response.output_item.done"
CALL_EVENTS = tuple(f"response.{known.events}." for known in TYPES.values() if known.events)

_IDENTITY = ("type", "name", "namespace", "server_label", "caller", "environment", "execution")


def agree(one: Object, other: Object) -> bool:
    return one == other or (
        _same_tool(one, other) and one.get("call_id") == other.get("call_id") and payload_of(one) == payload_of(other)
    )


def is_faithful(events: Sequence[Object], call: Object) -> bool:
    known = TYPES.get(call["type"])
    prefix = f"response.{known.events}." if known and known.events else None
    texts = _streamed_texts(call)
    deltas: dict[int, list[str]] = defaultdict(list)
    for event in events:
        kind, at = event.get("type") or "", optional(event, "command_index", int) or 0
        if (item := optional(event, "item", dict)) is not None:
            if not (agree(item, call) if kind == DONE else _begins(item, call)):
                return False
        elif known and prefix and kind.startswith(prefix):
            if not kind.endswith(".done"):
                deltas[at].append(optional(event, "delta", str) or optional(event, known.done_key, str) or "")
            elif event.get(known.done_key) != texts.get(at) or event.get("name") not in (None, call.get("name")):
                return False
        elif kind.startswith(CALL_EVENTS) or "response" in event:
            return False
    is_whole = all("".join(pieces) in ("", texts.get(at)) for at, pieces in deltas.items())
    return is_whole and any(event.get("type") == DONE for event in events)


def events_for(call: Object) -> Iterator[Object]:
    known = TYPES.get(call["type"])
    if known and known.payload == known.done_key:
        text, about = call[known.done_key], {"item_id": call.get("id")}
        yield {"type": ADDED, "item": {**call, known.done_key: ""}}
        yield {"type": f"response.{known.events}.delta", **about, "delta": text}
        yield {"type": f"response.{known.events}.done", **about, known.done_key: text}
    else:
        yield {"type": ADDED, "item": call}
    yield {"type": DONE, "item": call}


def _same_tool(one: Object, other: Object) -> bool:
    return [*map(one.get, _IDENTITY)] == [*map(other.get, _IDENTITY)]


def _begins(item: Object, call: Object) -> bool:
    # Upstream gives a tool search one call id when it is added and another when it is done.
    same_id = item.get("call_id") == call.get("call_id") or call["type"] == "tool_search_call"
    return same_id and _same_tool(item, call) and _is_blank_or(payload_of(item), payload_of(call))


def _is_blank_or(early: Json, whole: Json) -> bool:
    if isinstance(early, dict) and isinstance(whole, dict):
        return all(_is_blank_or(member, whole.get(key)) for key, member in early.items())
    return early in (None, "", [], whole)


def _streamed_texts(call: Object) -> dict[int, Json]:
    payload = payload_of(call)
    if not isinstance(payload, dict):
        return {0: payload}
    commands = payload.get("commands")
    return dict(enumerate(commands)) if isinstance(commands, list) else {0: payload.get("diff")}
