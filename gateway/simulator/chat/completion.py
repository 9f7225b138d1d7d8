"""The completion object, and its usage."""

import json
import secrets
import time
from typing import Any

from gateway.simulator.chat.model import Answer
from gateway.simulator.items import CHARACTERS_PER_TOKEN, Call, Item
from gateway.simulator.seals import new_call_id


def build(body: dict[str, Any], answer: Answer, legacy: bool) -> Item:
    choices = [_choice(index, answer, legacy) for index in range(body.get("n") or 1)]
    read = _tokens([body.get(name) for name in ("messages", "tools", "functions")])
    written = _tokens([choice["message"] for choice in choices])
    return {
        "id": f"chatcmpl-{secrets.token_hex(14)}",
        "object": "chat.completion",
        "created": int(time.time()),
        "model": body["model"],
        "choices": choices,
        "usage": {
            "prompt_tokens": read,
            "completion_tokens": written,
            "total_tokens": read + written,
            "prompt_tokens_details": {"cached_tokens": 0, "audio_tokens": 0},
            "completion_tokens_details": {"reasoning_tokens": 0, "audio_tokens": 0},
        },
        "service_tier": "default",
        "system_fingerprint": None,
    }


def _choice(index: int, answer: Answer, legacy: bool) -> Item:
    message: Item = {"role": "assistant", "content": answer.text, "refusal": None, "annotations": []}
    reason = "stop"
    if answer.calls and legacy:
        reason = "function_call"
        message[reason] = _written(answer.calls[0])
    elif answer.calls:
        reason = "tool_calls"
        message[reason] = [{"id": new_call_id(), "type": c.kind.tool, c.kind.tool: _written(c)} for c in answer.calls]
    return {"index": index, "message": message, "logprobs": None, "finish_reason": reason}


def _written(call: Call) -> Item:
    return {"name": call.name, call.kind.payload: call.payload}


def _tokens(value: Any) -> int:
    return len(json.dumps(value)) // CHARACTERS_PER_TOKEN
