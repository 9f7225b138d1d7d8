"""Finds the stored things that a path or a body names, in OpenAI's APIs."""

import re
from collections.abc import Iterator, Mapping, Sequence
from urllib.parse import unquote

from gateway.model.stored import Kind, Name
from gateway.wire.reading import Object

_COLLECTIONS: Mapping[str, Kind] = {
    "responses": "response",
    "conversations": "conversation",
    "chat/completions": "chat completion",
    "agents/sessions": "session",
}
_MEMBER = re.compile(rf"/({'|'.join(_COLLECTIONS)})/(?!(?:compact|input_tokens)\Z)([^/]+)", re.IGNORECASE)
_LIST = re.compile(r"/(chat/completions)|/agents(/history_stores/[^/]+)?/sessions")
_FIELDS: Mapping[str, Kind] = {
    "previous_response_id": "previous response",
    "response_id": "response",
    "comparison_response_id": "response",
    "conversation": "conversation",
    "session_id": "session",
}
_SECTIONS = ("prompt_cache_options", "target")
_KEPT_UPSTREAM = (
    "item_reference",
    "web_search_call",
    "file_search_call",
    "code_interpreter_call",
    "image_generation_call",
)
_BARE = frozenset({"type", "id", "status", "role"})


def in_path(path: str, query: Sequence[tuple[str, str]]) -> list[Name]:
    if member := _MEMBER.match(path):
        return [Name(_COLLECTIONS[member[1].lower()], unquote(member[2]))]
    if listed := _LIST.fullmatch(path):
        return [Name(_COLLECTIONS[listed[1] or "agents/sessions"], id) for name, id in query if name == "after" and id]
    return []


def in_body(body: Object) -> Iterator[Name]:
    """Of a request or a frame. Keys count in any case, as they do for some servers."""
    for spelt, value in body.items():
        key = spelt.casefold()
        if key in _FIELDS and value:
            yield Name(_FIELDS[key], str(value.get("id") if isinstance(value, dict) else value))
        elif key in _SECTIONS and isinstance(value, dict):
            yield from in_body(value)
        elif key in ("input", "items") and isinstance(value, list):
            for item in value:
                if isinstance(item, dict):
                    is_folded = (keys := "".join(item)) == keys.casefold()
                    folded = item if is_folded else {name.casefold(): member for name, member in item.items()}
                    if folded.get("id") and not _is_whole(folded):
                        yield Name("item", str(folded["id"]))


def _is_whole(item: Object) -> bool:
    """An item that brings its own content names nothing, so a history can come from anywhere."""
    kind = item.get("type")
    if kind in ("reasoning", "compaction"):
        return bool(item.get("encrypted_content"))
    if kind in (None, "message"):
        return bool(item.get("role")) and item.get("content") is not None
    return kind not in _KEPT_UPSTREAM and not _BARE.issuperset(item)
