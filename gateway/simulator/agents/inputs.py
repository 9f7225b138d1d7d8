"""The events that an application may send to a session, checked for shape."""

from typing import Any

from gateway.simulator.checks import Closed, check_filled, check_one_of, check_variant, each
from gateway.simulator.errors import Rejected
from gateway.simulator.items import Item

MESSAGE = "agent.session.input.message"
RESULT = "agent.session.input.tool_result"
APPROVAL = "agent.session.input.mcp_approval_request_result"
BROWSER_APPROVAL = "agent.session.input.computer_use_approval_request_result"
CANCEL = "agent.session.input.cancel"
_SET_OUTCOME = "agent.session.input.set_outcome"

_EVENTS = {
    MESSAGE: Closed({"input": list}),
    RESULT: Closed({"call_id": str, "turn_id": str, "success": bool}, {"output": (str, list), "error": str}),
    APPROVAL: Closed({"request_id": str, "response": dict}),
    BROWSER_APPROVAL: Closed({"request_id": str, "response": dict}),
    CANCEL: Closed(),
    _SET_OUTCOME: Closed({"outcome": dict}),
    "agent.session.input.clear_outcome": Closed(),
}
_PARTS = {"input_text": Closed({"text": str}), "input_image": Closed({"image_url": str})}
_MESSAGE = Closed({"role": str, "content": list}, {"type": str})
_DECISIONS = {"mcp_tool_call": Closed({"decision": str})}


def check_events(events: list[Any]) -> None:
    for event, where in each(events, "events"):
        check_variant(event, where, _EVENTS)
        if event["type"] == MESSAGE:
            check_messages(event["input"], f"{where}.input")
        elif event["type"] == APPROVAL:
            check_variant(event["response"], f"{where}.response", _DECISIONS)
            check_one_of(event["response"]["decision"], f"{where}.response.decision", "approve", "deny", "cancel")
        elif isinstance(event.get("output"), list):
            _check_parts(event["output"], f"{where}.output")


def check_messages(messages: list[Any], where: str) -> None:
    check_filled(messages, where)
    for message, place in each(messages, where):
        _MESSAGE.check(message, place)
        check_one_of(message["role"], f"{place}.role", "user")
        _check_parts(message["content"], f"{place}.content")


def initial_events(body: Item) -> list[Item]:
    events: list[Item] = list(body.get("events") or [])
    check_events(events)
    if (given := body.get("input")) is not None:
        if isinstance(given, str):
            given = [{"role": "user", "content": [{"type": "input_text", "text": given}]}]
        check_messages(given, "input")
        events.append({"type": MESSAGE, "input": given})
    if [event["type"] for event in events] not in ([], [MESSAGE], [_SET_OUTCOME], [_SET_OUTCOME, MESSAGE]):
        raise Rejected(
            "A session may begin with one set_outcome and then one message, in 'input' or 'events'.", "events"
        )
    return events


def _check_parts(parts: list[Any], where: str) -> None:
    for part, place in each(parts, where):
        check_variant(part, place, _PARTS)
