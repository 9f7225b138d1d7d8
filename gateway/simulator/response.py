"""The response object, and its usage."""

import json
import time
from typing import Any

from gateway.simulator.items import CHARACTERS_PER_TOKEN, TOKENS_PER_REASONING, Item, new_id, program_id_of, text_of
from gateway.simulator.request import conversation_id
from gateway.simulator.tools import Toolbox

_ECHOED: dict[str, Any] = {
    "instructions": None,
    "max_output_tokens": None,
    "max_tool_calls": None,
    "parallel_tool_calls": True,
    "previous_response_id": None,
    "prompt_cache_key": None,
    "reasoning": {"effort": "medium", "summary": None},
    "safety_identifier": None,
    "service_tier": "default",
    "store": True,
    "temperature": 1,
    "text": {"format": {"type": "text"}, "verbosity": "medium"},
    "tool_choice": "auto",
    "top_logprobs": 0,
    "top_p": 1,
    "truncation": "disabled",
    "user": None,
    "metadata": {},
}
_TOKENS_PER_ITEM = 4


def build(body: dict[str, Any], history: list[Item], toolbox: Toolbox, output: list[Item]) -> Item:
    now = int(time.time())
    echoed = {name: default if body.get(name) is None else body[name] for name, default in _ECHOED.items()}
    if echoed["service_tier"] == "auto":
        echoed["service_tier"] = "default"
    return {
        "id": new_id("resp"),
        "object": "response",
        "created_at": now,
        "status": "completed",
        "background": bool(body.get("background")),
        **({} if body.get("stream") else {"billing": {"payer": "developer"}}),
        "completed_at": now,
        **({"conversation": {"id": conversation_id(body)}} if body.get("conversation") else {}),
        "error": None,
        "incomplete_details": None,
        "model": body["model"],
        "output": output,
        **echoed,
        "tools": [_resolved(tool) for tool in toolbox.declared],
        "usage": usage(body, history, toolbox, output),
    }


def extend(reply: Item, more: Item) -> None:
    """Add to a response what the model wrote after an injection."""
    reply["output"] = reply["output"] + more["output"]
    reply["usage"] = _sum(reply["usage"], more["usage"])


def _sum(one: Item, other: Item) -> Item:
    return {name: _sum(n, other[name]) if isinstance(n, dict) else n + other[name] for name, n in one.items()}


def _resolved(tool: Item) -> Item:
    if tool["type"] == "mcp":
        shown = {name: value for name, value in tool.items() if name != "authorization"}
        return {"allowed_tools": None, "require_approval": "always", **shown, "headers": None}
    return {"description": None, "output_schema": None, "strict": True, **tool} if tool["type"] == "function" else tool


def usage(body: dict[str, Any], history: list[Item], toolbox: Toolbox, output: list[Item]) -> Item:
    """The model neither writes a program's calls nor reads their outputs, so a resume that only yields is free."""
    written = [item for item in output if not program_id_of(item)]
    read = input_tokens(body, history, toolbox) if written else 0
    output_tokens = sum(_tokens(item) for item in written if item["type"] != "program_output")
    return {
        "input_tokens": read,
        "input_tokens_details": {"cache_write_tokens": 0, "cached_tokens": 0},
        "output_tokens": output_tokens,
        "output_tokens_details": {"reasoning_tokens": sum(_tokens(i) for i in written if i["type"] == "reasoning")},
        "total_tokens": read + output_tokens,
    }


def input_tokens(body: dict[str, Any], history: list[Item], toolbox: Toolbox) -> int:
    preamble = json.dumps(toolbox.declared) + (body.get("instructions") or "")
    return len(preamble) // CHARACTERS_PER_TOKEN + sum(_tokens(item) for item in history if not program_id_of(item))


def _tokens(item: Item) -> int:
    if item["type"] == "reasoning":
        return TOKENS_PER_REASONING
    if item["type"] == "message":
        text = text_of(item["content"])
    else:
        text = "".join(str(item.get(name) or "") for name in ("code", "result", "name", "arguments", "input", "output"))
    return _TOKENS_PER_ITEM + len(text) // CHARACTERS_PER_TOKEN
