"""A finished message, retold as the stream that the hosted API would have sent."""

import json
from collections.abc import AsyncIterator, Iterator

from gateway.simulator.events import frame
from gateway.simulator.items import Item
from gateway.simulator.messages.history import HOSTED_CALLS, program_of

_CHARACTERS_PER_DELTA = 12


async def frames(message: Item) -> AsyncIterator[str]:
    for event in _events(message):
        yield frame(event)


def _events(message: Item) -> Iterator[Item]:
    if all(block["type"] == "tool_use" and program_of(block) for block in message["content"]):
        yield {"type": "message_start", "message": message}
        yield {"type": "message_stop"}
        return
    ending = {name: message[name] for name in ("stop_reason", "stop_sequence", "container") if name in message}
    opening = {name: value for name, value in message.items() if name != "container"}
    usage = message["usage"]
    first = {name: value for name, value in usage.items() if name != "server_tool_use"}
    first["output_tokens"] = min(1, usage["output_tokens"])
    yield {"type": "message_start", "message": {**opening, "content": [], "stop_reason": None, "usage": first}}
    for index, block in enumerate(message["content"]):
        start, deltas = _split(block)
        yield {"type": "content_block_start", "index": index, "content_block": start}
        if index == 0:
            yield {"type": "ping"}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    last = {name: value for name, value in usage.items() if name not in ("cache_creation", "service_tier")}
    yield {"type": "message_delta", "delta": ending, "usage": last}
    yield {"type": "message_stop"}


def _split(block: Item) -> tuple[Item, list[Item]]:
    if block["type"] == "text":
        return {**block, "text": ""}, _deltas("text", "text", block["text"])
    if block["type"] == "thinking":
        signed = {"type": "signature_delta", "signature": block["signature"]}
        return {**block, "thinking": "", "signature": ""}, [*_deltas("thinking", "thinking", block["thinking"]), signed]
    if block["type"] in ("tool_use", *HOSTED_CALLS) and not program_of(block):
        written = _deltas("input_json", "partial_json", json.dumps(block["input"]) if block["input"] else "")
        return {**block, "input": {}}, [{"type": "input_json_delta", "partial_json": ""}, *written]
    return block, []


def _deltas(kind: str, name: str, text: str) -> list[Item]:
    starts = range(0, len(text), _CHARACTERS_PER_DELTA)
    return [{"type": f"{kind}_delta", name: text[at : at + _CHARACTERS_PER_DELTA]} for at in starts]
