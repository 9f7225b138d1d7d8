"""Input and output items, as the records that the guard reads."""

from collections.abc import Iterable

from gateway.facts import jsontext
from gateway.model.items import Item, Observed, Other, Program, ProgramOutput, Result
from gateway.wire.reading import Object, optional, required, text_of, user_message
from gateway.wire.responses.calls import APPROVAL_RESPONSE, Declared, is_call, is_hosted, is_result, read_call

_CONTENT_KEYS = {"tool_search_output": "tools", APPROVAL_RESPONSE: "reason"}
_ANSWERED_BY_UPSTREAM = ("shell_call_output", "video_read_call_output", "video_metadata_call_output")


def read_items(items: Iterable[Object], declared: Declared) -> list[Item]:
    read: list[Item] = []
    hosted: set[str] = set()
    for item in items:
        kind = optional(item, "type", str)
        if kind == "function_call":  # Most items are, and upstream never runs one.
            read.append(read_call(item, declared))
        elif not is_result(kind or ""):
            read.append(found := _read(item, kind, declared))
            if isinstance(found, Observed):
                hosted.add(found.call.call_id)
        elif (kind in _ANSWERED_BY_UPSTREAM and optional(item, "call_id", str) in hosted) or (
            kind == "tool_search_output" and (item.get("execution") == "server" or not item.get("call_id"))
        ):
            read.append(Other(kind="other", item_id=optional(item, "id", str)))
        else:
            read.append(read_result(item))
    return read


def content_key(result: Object) -> str:
    return _CONTENT_KEYS.get(result["type"], "output")


def read_result(item: Object) -> Result:
    if item["type"] == APPROVAL_RESPONSE:
        approves = required(item, "approve", bool)
        content = "approved" if approves else optional(item, "reason", str) or ""
        return Result(call_id=required(item, "approval_request_id", str), content=content, approves=approves)
    output = item.get(content_key(item))
    call_id = optional(item, "call_id", str)
    if item["type"] == "local_shell_call_output":
        call_id = call_id or optional(item, "id", str)
    content = output if isinstance(output, str) else jsontext.dumps(output).decode()
    return Result(call_id=call_id or "", content=content, is_text=isinstance(output, str))


def _read(item: Object, kind: str | None, declared: Declared) -> Item:
    item_id = optional(item, "id", str)
    if is_call(item, declared):
        return read_call(item, declared)
    if kind in (None, "message") and (role := item.get("role")):
        if role == "user":
            return user_message(item.get("content"))
        if role == "assistant":
            return Other(kind="message", item_id=item_id, text=text_of(item.get("content")))
        return Other(kind="instruction", text=text_of(item.get("content")))
    if kind == "program":
        return Program(call_id=required(item, "call_id", str), source=required(item, "code", str), item_id=item_id)
    if kind == "program_output":
        return ProgramOutput(
            call_id=required(item, "call_id", str),
            size=output_size(item),
            status=optional(item, "status", str) or "completed",
            item_id=item_id,
        )
    if kind in (None, "item_reference"):
        return Other(kind="reference", item_id=item_id)
    if kind in ("reasoning", "compaction"):
        return Other(kind="reasoning" if kind == "reasoning" else "compaction", item_id=item_id)
    if is_hosted(item, declared):
        return Observed(call=read_call(item, declared), approval_id=optional(item, "approval_request_id", str))
    return Other(kind="other", item_id=item_id)


def output_size(program_output: Object) -> int:
    return len((optional(program_output, "result", str) or "").encode())
