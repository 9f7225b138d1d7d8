"""The calls that a turn makes at once, and the actions that must be taken before it can go on."""

import json
from dataclasses import dataclass
from typing import Any

from gateway.simulator.agents.model import AgentCall
from gateway.simulator.agents.transcript import Transcript
from gateway.simulator.items import Item, new_id, text_of
from gateway.simulator.record import Record
from gateway.simulator.request import parse_json
from gateway.simulator.seals import new_call_id


@dataclass(frozen=True)
class _Pending:
    position: int
    call: AgentCall
    action: Item
    item: Item | None = None  # an MCP call has no item until it runs


class PendingCalls:
    def __init__(self, transcript: Transcript, record: Record) -> None:
        self.outputs: list[str] = []
        self._transcript = transcript
        self._record = record
        self._pending: dict[str, _Pending] = {}

    @property
    def actions(self) -> list[Item]:
        return [pending.action for pending in self._pending.values()]

    def add(self, call: AgentCall, needs_approval: bool) -> None:
        position = len(self.outputs)
        self.outputs.append("")
        named = {"name": call.name, "arguments": _value(call.arguments)}
        if call.server is None:
            action = {"type": "function_call", "call_id": new_call_id(), **named}
            self._pending[action["call_id"]] = _Pending(position, call, action, self._transcript.begin("fc", action))
            self._record.add_calls([action])
        elif needs_approval:
            question = f"Allow {call.server} to run {call.name}?"
            request = {"type": "mcp_tool_call", "server_label": call.server, "message": question, **named}
            action = {"type": "mcp_approval_request", "request_id": new_id("mcpr"), "request": request}
            self._pending[action["request_id"]] = _Pending(position, call, action)
        else:
            self.outputs[position] = self._call_server(call)

    def take_result(self, result: Item) -> None:
        pending = self._pending.pop(result["call_id"])
        status = "completed" if result["success"] else "failed"
        told = {name: result.get(name) for name in ("call_id", "output", "error")}
        if pending.item:
            self._transcript.finish(pending.item, status)
        self._transcript.receive("fco", {"type": "function_call_output", "status": status, **told})
        output = text_of(result.get("output") or "")
        self.outputs[pending.position] = output if result["success"] else _failure(result.get("error") or output)
        self._record.results[result["call_id"]] = self.outputs[pending.position]

    def take_decision(self, request_id: str, decision: str) -> None:
        pending = self._pending.pop(request_id)
        approved = decision == "approve"
        self.outputs[pending.position] = self._call_server(pending.call) if approved else _failure("Not approved.")

    def abandon(self) -> None:
        for pending in self._pending.values():
            if pending.item:
                self._transcript.finish(pending.item, "incomplete")
        self._pending.clear()

    def _call_server(self, call: AgentCall) -> str:
        named = {"server_label": call.server, "name": call.name, "arguments": _value(call.arguments)}
        item = self._transcript.begin("mcp", {"type": "mcp_call", **named, "output": None, "error": None})
        if call.hosted is None:
            self._transcript.finish(item, "failed", error="No such tool.")
            return _failure(item["error"])
        self._transcript.finish(item, output=call.hosted.text)
        self._record.ran.append(item)
        return call.hosted.text


def _value(arguments: str) -> Any:
    try:
        return parse_json(arguments)
    except ValueError:
        return arguments


def _failure(reason: str) -> str:
    """As in Responses, a failure is a value to the program and cannot make it throw."""
    return json.dumps({"error": reason}, ensure_ascii=False)
