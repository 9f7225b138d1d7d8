"""The events that tell of one output item."""

import re
import secrets
from collections.abc import Iterator

from gateway.simulator import kinds
from gateway.simulator.items import Item
from gateway.simulator.seals import seal, unseal

Event = tuple[str, Item]

_PROGRESS = {
    "mcp_list_tools": ("in_progress", "completed"),
    "web_search_call": ("in_progress", "searching", "completed"),
    "file_search_call": ("in_progress", "searching", "completed"),
    "image_generation_call": ("in_progress", "generating", "completed"),
}


def of(item: Item) -> Iterator[Event]:
    yield "output_item.added", {"item": _begun(item)}
    if item["type"] == "shell_call":
        yield from _commands(item["action"]["commands"])
    for name, fields in _contents(item):
        yield name, {**fields, "item_id": item["id"]}
    yield "output_item.done", {"item": _resealed(item)}


def _begun(item: Item) -> Item:
    started = {**item, "status": "in_progress"}
    match item["type"]:
        case "program":
            return {**item, "code": "", "fingerprint": seal(None)}
        case "program_output":
            return {**item, "result": ""}
        case "message":
            return {**started, "content": []}
        case "mcp_list_tools":
            return {**item, "tools": []}
        case "mcp_approval_request":
            return item
        case "apply_patch_call":
            return {**started, "operation": item["operation"] | ({"diff": ""} if "diff" in item["operation"] else {})}
        case "tool_search_call":
            return {**started, "arguments": {}}
        case "tool_search_output":
            return started
        case "shell_call_output":
            return {**started, "output": []}
    if kind := kinds.kind_of_call(item):
        unknown = dict.fromkeys(item.keys() & {"output", "outputs", "results", "result", "error"})
        return {**started, kind.payload: kind.default if kind.default is not None else "", **unknown}
    return _resealed(item)


def _resealed(item: Item) -> Item:
    """The hosted API's opaque tokens differ each time that it shows an item, and any of them can be replayed."""
    return item | {name: seal(unseal(item[name])) for name in item.keys() & {"fingerprint", "encrypted_content"}}


def _commands(commands: object) -> Iterator[Event]:
    """These events alone carry no item_id."""
    for index, command in enumerate(commands if isinstance(commands, list) else []):
        yield "shell_call_command.added", {"command_index": index, "command": ""}
        yield "shell_call_command.delta", {"command_index": index, **_delta(command)}
        yield "shell_call_command.done", {"command_index": index, "command": command}


def _contents(item: Item) -> Iterator[Event]:
    match item["type"]:
        case "message":
            yield from _message(item)
        case "function_call" | "custom_tool_call":
            yield from _payload(item)
        case "apply_patch_call" if "diff" in item["operation"]:
            yield "apply_patch_call_operation_diff.delta", _delta(item["operation"]["diff"])
            yield "apply_patch_call_operation_diff.done", {"diff": item["operation"]["diff"]}
        case "mcp_call":
            for event in _payload(item):
                yield "mcp_call.in_progress", {}
                yield event
            yield f"mcp_call.{item['status']}", {}
        case "code_interpreter_call":
            yield "code_interpreter_call.in_progress", {}
            yield from _payload(item)
            yield "code_interpreter_call.interpreting", {}
            yield "code_interpreter_call.completed", {}
        case "shell_call_output":
            for index, output in enumerate(item["output"]):
                yield "shell_call_output_content.delta", {"command_index": index, "delta": {"stdout": output["stdout"]}}
                yield "shell_call_output_content.done", {"command_index": index, "output": [output]}
        case other:
            yield from ((f"{other}.{stage}", {}) for stage in _PROGRESS.get(other, ()))


def _payload(item: Item) -> Iterator[Event]:
    kind = kinds.CALL_KINDS[item["type"]]
    yield f"{kind.event}.delta", _delta(item[kind.payload])
    yield f"{kind.event}.done", {kind.payload: item[kind.payload]}


def _message(item: Item) -> Iterator[Event]:
    for index, part in enumerate(item["content"]):
        yield "content_part.added", {"content_index": index, "part": {**part, "text": ""}}
        for words in in_deltas(part["text"]):
            yield "output_text.delta", {"content_index": index, "logprobs": [], **_delta(words)}
        yield "output_text.done", {"content_index": index, "logprobs": [], "text": part["text"]}
        yield "content_part.done", {"content_index": index, "part": part}


def in_deltas(text: str) -> list[str]:
    """A message streams three words at a time."""
    return re.findall(r"(?:\S+\s*){1,3}|\s+", text)


def _delta(text: str) -> Item:
    return {"delta": text, "obfuscation": secrets.token_hex(4)}
