"""What a `response.steer` frame may hold, and what a steered response is still waiting for."""

from dataclasses import dataclass

from gateway.simulator.checks import check_filled, check_shape
from gateway.simulator.errors import Rejected
from gateway.simulator.items import Call, Item
from gateway.simulator.shapes import as_items, read_item


@dataclass(frozen=True)
class Steer:
    id: str
    frame: Item
    messages: list[Item]

    @property
    def named(self) -> Item:
        return {"id": self.id, "previous_response_id": self.frame["previous_response_id"]}


def read_messages(frame: Item) -> list[Item]:
    check_shape(frame, "", required={"previous_response_id": str, "input": (str, list)})
    if frame.keys() - {"type", "previous_response_id", "input"}:
        raise Rejected("A steer takes only 'type', 'previous_response_id' and 'input'.")
    messages = as_items(frame["input"])
    check_filled(messages, "input")
    for n, message in enumerate(messages):
        item = read_item(message, f"input[{n}]")
        if (item["type"], item.get("role")) != ("message", "user"):
            raise Rejected("A steer takes only messages with the 'user' role.")
    return messages


def required_input(call: Item) -> Item:
    if call["type"] == "mcp_approval_request":
        return {"type": "mcp_approval_response", "approval_request_id": call["id"]}
    echoed = {"function_call": ["name"], "tool_search_call": ["execution"]}.get(call["type"], [])
    return {"type": Call.read(call).kind.output, **{name: call[name] for name in ("call_id", *echoed)}}


def failure(frame: Item, code: str, message: str, steer_id: str | None = None) -> Item:
    steer = {name: frame.get(name) for name in ("input", "previous_response_id")} | (
        {"id": steer_id} if steer_id else {}
    )
    return {"steer": steer, "error": {"type": "invalid_request_error", "code": code, "message": message}}
