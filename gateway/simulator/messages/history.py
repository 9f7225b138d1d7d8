"""The shape of the messages, and the rules that pair each call with its result."""

from dataclasses import dataclass, field
from typing import Any

from gateway.simulator.checks import Shape, check_one_of, check_shape
from gateway.simulator.errors import Rejected
from gateway.simulator.items import Item, text_of
from gateway.simulator.script import Script

HOSTED_CALLS = ("server_tool_use", "mcp_tool_use")
_CALL: Shape = {"id": str, "name": str, "input": dict}
_BLOCKS: dict[str, Shape] = {
    "text": {"text": str},
    "thinking": {"thinking": str, "signature": str},
    "redacted_thinking": {"data": str},
    "tool_use": _CALL,
    "server_tool_use": _CALL,
    "mcp_tool_use": {**_CALL, "server_name": str},
    "tool_result": {"tool_use_id": str},
    "tool_reference": {"tool_name": str},
    "tool_addition": {"tool": dict},
    "tool_removal": {"tool": dict},
}
_ANY_BLOCK: Shape = {"caller": dict, "cache_control": dict, "tool_use_id": str, "text": str, "tool_changes": list}
_ONLY_IN = {
    **dict.fromkeys(("thinking", "redacted_thinking", "tool_use", *HOSTED_CALLS), "assistant"),
    **dict.fromkeys(("tool_addition", "tool_removal"), "system"),
    "tool_result": "user",
}


@dataclass(frozen=True)
class Message:
    """A message, joined with its neighbours of the same role."""

    role: str
    blocks: list[Item]
    where: str


@dataclass
class History:
    messages: list[Message]
    question: str = ""  # what the user last asked
    calls: list[Item] = field(default_factory=list)  # made since that question, programs included
    results: dict[str, Item] = field(default_factory=dict)  # each call's latest
    unfinished: dict[str, Item] = field(default_factory=dict)  # hosted calls and programs that have no result yet

    @property
    def blocks(self) -> list[Item]:
        return [block for message in self.messages for block in message.blocks]


def read_history(given: list[Any], script: Script) -> History:
    history = History(_joined(given))
    made: dict[str, Item] = {}
    waiting: dict[str, Item] = {}
    asked_at = ""
    for message in history.messages:
        if message.role == "user":
            _read_results(history, message, waiting)
            _read_question(history, message, script)
        _check_answered(waiting, asked_at)
        if message.role == "assistant":
            waiting, asked_at = _read_calls(history, message, made), message.where
    _check_answered(waiting, asked_at)
    return history


def program_of(call: Item) -> str | None:
    return (call.get("caller") or {}).get("tool_id")


def as_blocks(content: str | list[Any] | None) -> list[Any]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def _joined(given: list[Any]) -> list[Message]:
    if not given:
        raise Rejected("messages: at least one message is required")
    messages: list[Message] = []
    for n, message in enumerate(given):
        where = f"messages.{n}"
        check_shape(message, where, {"role": str, "content": (str, list)})
        role = message["role"]
        check_one_of(role, f"{where}.role", "user", "assistant", "system")
        if not message["content"] and role != "system" and (role == "user" or n + 1 < len(given)):
            raise Rejected(f"{where}: all messages must have non-empty content except for a final assistant message")
        blocks = as_blocks(message["content"] or [])
        for at, block in enumerate(blocks):
            _check_block(block, f"{where}.content.{at}", role)
        if not messages or messages[-1].role != role:
            messages.append(Message(role, [], where))
        messages[-1].blocks.extend(blocks)
    return messages


def _check_block(block: Any, where: str, role: str) -> None:
    check_shape(block, where, {"type": str}, _ANY_BLOCK)
    kind = block["type"]
    check_shape(block, where, _BLOCKS.get(kind))
    check_shape(block.get("caller") or {}, f"{where}.caller", optional={"tool_id": str})
    if _ONLY_IN.get(kind, role) != role:
        raise Rejected(f"{where}: `{kind}` blocks can only be in `{_ONLY_IN[kind]}` messages")
    if kind == "text" and not block["text"]:
        raise Rejected(f"{where}: text content blocks must be non-empty")
    if kind == "tool_result":
        check_shape(block, where, optional={"content": (str, list), "is_error": bool, "status": str})
        if block.get("status") and block.get("is_error") is not None:
            raise Rejected(f"{where}: `status` cannot be given with `is_error`")
        for at, part in enumerate(as_blocks(block.get("content") or [])):
            _check_block(part, f"{where}.content.{at}", role)


def _read_calls(history: History, message: Message, made: dict[str, Item]) -> dict[str, Item]:
    """The calls that the next message must answer."""
    waiting: dict[str, Item] = {}
    for block in message.blocks:
        if block["type"] in ("tool_use", *HOSTED_CALLS):
            if block["id"] in made:
                raise Rejected(f"{message.where}: `tool_use` ids must be unique, and {block['id']} is not")
            if (program := program_of(block)) and program not in history.unfinished:
                raise Rejected(f"source tool `{program}` not found for tool use block `{block['id']}`")
            made[block["id"]] = block
            history.calls.append(block)
            (waiting if block["type"] == "tool_use" else history.unfinished)[block["id"]] = block
        elif block["type"].endswith("_tool_result"):
            key = block.get("tool_use_id") or ""
            if history.unfinished.pop(key, None) is None:
                raise Rejected(f"{message.where}: unexpected `tool_use_id` found in `{block['type']}` blocks: {key}.")
            if any(program_of(call) == key for call in waiting.values()):
                raise Rejected(f"{message.where}: program `{key}` ends before its calls have results")
            history.results[key] = block
    return waiting


def _read_results(history: History, message: Message, waiting: dict[str, Item]) -> None:
    results = [block for block in message.blocks if block["type"] == "tool_result"]
    if results != message.blocks[: len(results)]:
        raise Rejected(f"{message.where}: `tool_result` blocks must come first in their message")
    if history.unfinished and len(results) < len(message.blocks):
        raise Rejected(
            f"{message.where}: only `tool_result` blocks may follow an unfinished server tool use: "
            f"{', '.join(history.unfinished)}"
        )
    for result in results:
        key = result["tool_use_id"]
        call = waiting.pop(key, None)
        if call is None and history.results.get(key, {}).get("status") != "running":
            raise Rejected(
                f"{message.where}: unexpected `tool_use_id` found in `tool_result` blocks: {key}. "
                "Each `tool_result` block must have a corresponding `tool_use` block in the previous message."
            )
        parts = as_blocks(result.get("content"))
        if call and program_of(call) and (result.get("status") == "running" or any(p["type"] != "text" for p in parts)):
            raise Rejected(f"{message.where}: the result of a program's call must be final, and only text: {key}")
        history.results[key] = result


def _read_question(history: History, message: Message, script: Script) -> None:
    """Claude Code puts its own text after results, and after an error the user's too. The script tells which."""
    others = [block for block in message.blocks if block["type"] != "tool_result"]
    said = [block for block in others if not (block.get("text") or "").startswith("<system-reminder>")]
    if said and (others == message.blocks or any(turn.when and turn.when in text_of(said) for turn in script.turns)):
        history.question, history.calls = text_of(said), []


def _check_answered(waiting: dict[str, Item], where: str) -> None:
    if waiting:
        raise Rejected(
            f"{where}: `tool_use` ids were found without `tool_result` blocks immediately after: {', '.join(waiting)}. "
            "Each `tool_use` block must have a corresponding `tool_result` block in the next message."
        )
