"""The pairing rules: every call is answered exactly once, before anything else is said."""

from dataclasses import dataclass, field
from typing import Any

from gateway.simulator.checks import (
    Shape,
    check_filled,
    check_one_of,
    check_shape,
    each,
)
from gateway.simulator.errors import Rejected
from gateway.simulator.items import Call, Item, text_of
from gateway.simulator.kinds import TOOL_KINDS

_CONTENT: Shape = {"content": (str, list)}
_ROLES: dict[str, Shape] = {
    **dict.fromkeys(("developer", "system", "user"), _CONTENT),
    "assistant": {},
    "tool": {**_CONTENT, "tool_call_id": str},
    "function": {"name": str},
}


@dataclass
class Round:
    """One assistant message's calls and their outputs, by id. A legacy call has no id, so its name stands in."""

    calls: dict[str, Call]
    answered_by: str
    outputs: dict[str, str] = field(default_factory=dict)


@dataclass
class History:
    message: str = ""  # the last from the user
    rounds: list[Round] = field(default_factory=list)  # since that message
    results: dict[str, str] = field(default_factory=dict)


def read_messages(messages: list[Any]) -> History:
    history = History()
    current: Round | None = None
    for message, where in each(messages, "messages"):
        _check_message(message, where)
        if message["role"] in ("tool", "function"):
            history.results.update(_answer(current, message, where))
            continue
        _check_answered(current, where)
        current = _round(message, where) if message["role"] == "assistant" else None
        if current:
            history.rounds.append(current)
        elif message["role"] == "user":
            history.message, history.rounds = text_of(message["content"]), []
    _check_answered(current, "messages")
    return history


def _check_message(message: Any, where: str) -> None:
    check_shape(message, where, {"role": str}, {**_CONTENT, "tool_calls": list, "function_call": dict})
    check_one_of(message["role"], f"{where}.role", *_ROLES)
    check_shape(message, where, _ROLES[message["role"]])
    if isinstance(message.get("content"), list):
        for part, place in each(message["content"], f"{where}.content"):
            check_shape(part, place, {"type": str}, {"text": str})


def _round(message: Item, where: str) -> Round | None:
    check_filled(message.get("tool_calls"), f"{where}.tool_calls")
    calls: dict[str, Call] = {}
    for call, place in each(message.get("tool_calls"), f"{where}.tool_calls"):
        check_shape(call, place, {"id": str, "type": str})
        check_one_of(call["type"], f"{place}.type", *TOOL_KINDS)
        if call["id"] in calls:
            raise Rejected(f"Duplicate value for '{place}.id': '{call['id']}'.", f"{place}.id", "invalid_value")
        calls[call["id"]] = _call(call.get(call["type"]), call["type"], f"{place}.{call['type']}")
    if calls:
        return Round(calls, "tool")
    if message.get("function_call") is not None:
        legacy = _call(message["function_call"], "function", f"{where}.function_call")
        return Round({legacy.name: legacy}, "function")
    if all(message.get(name) is None for name in ("content", "refusal", "audio")):
        raise Rejected("Invalid value for 'content': expected a string, got null.", f"{where}.content")
    return None


def _call(written: Any, kind: str, where: str) -> Call:
    payload = TOOL_KINDS[kind].payload
    check_shape(written, where, {"name": str, payload: str})
    return Call(written["name"], written[payload], TOOL_KINDS[kind])


def _answer(current: Round | None, message: Item, where: str) -> dict[str, str]:
    role = message["role"]
    key = message["tool_call_id" if role == "tool" else "name"]
    if current is None or current.answered_by != role or key not in current.calls:
        problem = (
            f"messages with role '{role}' must be a response to a preceding message with a call, and '{key}' is not"
        )
        raise Rejected(f"Invalid parameter: {problem}.", f"{where}.role")
    if key in current.outputs:
        raise Rejected(f"Invalid parameter: duplicate response to '{key}'.", where)
    current.outputs[key] = text_of(message.get("content") or "")
    return {key: current.outputs[key]}


def _check_answered(current: Round | None, where: str) -> None:
    if current and (unanswered := [key for key in current.calls if key not in current.outputs]):
        raise Rejected(
            f"An assistant message with calls must be followed by {current.answered_by} messages responding to each. "
            f"The following did not have response messages: {', '.join(unanswered)}",
            where,
        )
