"""The events that a session is sent, and those that the gateway adds to its stream."""

from uuid import uuid4

from gateway.facts import jsontext
from gateway.model.errors import GatewayError
from gateway.model.items import Result, UserMessage
from gateway.model.rulings import Redactor
from gateway.model.sightings import Reported, Sighting
from gateway.model.verdicts import Finding
from gateway.wire import sse
from gateway.wire.dialect import content_of
from gateway.wire.errors import denial_text, envelope
from gateway.wire.reading import Object, check_spelling, objects, optional, required, user_message

REQUIRES_ACTION = "agent.session.requires_action"
CANCEL = {"type": "agent.session.input.cancel"}

_RESULT = "agent.session.input.tool_result"
_MESSAGE = "agent.session.input.message"
_DECISION = "agent.session.input.mcp_approval_request_result"
_NO_NEW_WORK = (
    _RESULT,
    _DECISION,
    CANCEL["type"],
    "agent.session.input.clear_outcome",
    "agent.session.input.computer_use_approval_request_result",
)
_KEYS = frozenset({"type", "call_id", "turn_id", "request_id", "output", "error"})


class Submission:
    def __init__(self, data: bytes, body: Object) -> None:
        self.data, self.body = data, body
        check_spelling(self.body, frozenset({"events"}))
        self._events = objects(self.body, "events")
        for event in self._events:
            check_spelling(event, _KEYS)
        types = [required(event, "type", str) for event in self._events]
        self.cancels = CANCEL["type"] in types
        self.only_cancels = set(types) == {CANCEL["type"]}
        self.gives_work = any(type not in _NO_NEW_WORK for type in types)
        self.reported = {index: found for index, event in enumerate(self._events) if (found := _reported(event))}
        self.messages = _messages(self._events)
        self.approved = {event["request_id"] for event in self._events if _approves(event)}

    def admitted(self, replaced: dict[int, Finding | Redactor]) -> bytes:
        if not replaced:
            return self.data
        events = list(self._events)
        for index, change in replaced.items():
            event = events[index]
            if isinstance(change, Finding):
                events[index] = _failure(event["turn_id"], event["call_id"], change)
                continue
            texts = {key: _result(event["call_id"], event[key]) for key in ("output", "error") if event.get(key)}
            events[index] = event | {key: content_of(text, change) for key, text in texts.items()}
        return jsontext.dumps({**self.body, "events": events})


def first_messages(body: Object) -> list[UserMessage]:
    """Returns what the user says in a request that creates a session."""
    return _messages([*_listed(body.get("events")), {"type": _MESSAGE, "input": body.get("input")}])


def _messages(events: list[Object]) -> list[UserMessage]:
    given = [event.get("input") for event in events if event.get("type") == _MESSAGE]
    said = [[{"role": "user", "content": one}] if isinstance(one, str) else _listed(one) for one in given]
    return [user_message(one.get("content")) for messages in said for one in messages if one.get("role") == "user"]


def _listed(value: object) -> list[Object]:
    """Upstream is left to refuse what has another shape."""
    return [member for member in value if isinstance(member, dict)] if isinstance(value, list) else []


def denial(sighting: Sighting, finding: Finding) -> Object:
    """A decision has no place for a reason."""
    call = sighting.call
    if call.kind == "mcp":
        return {
            "type": _DECISION,
            "request_id": call.call_id,
            "response": {"type": "mcp_tool_call", "decision": "deny"},
        }
    return _failure(sighting.turn_id, call.call_id, finding)


def came_early(status: int, body: bytes) -> bool:
    """Upstream announces a call before it is ready for the result."""
    return status == 400 and b"Unknown pending" in body


def encoded(event: Object) -> bytes:
    type = event.get("type")
    return sse.frame(type if isinstance(type, str) else None, jsontext.dumps(event))


def own_event(type: str, **fields: object) -> Object:
    return {"type": type, "event_id": f"evt_{uuid4().hex}", **fields}


def error_frame(session_id: str, error: GatewayError) -> bytes:
    return encoded(own_event("error", session_id=session_id, **envelope(error)))


def _failure(turn_id: str, call_id: str, finding: Finding) -> Object:
    return {"type": _RESULT, "turn_id": turn_id, "call_id": call_id, "success": False, "error": denial_text(finding)}


def _reported(event: Object) -> Reported | None:
    if event["type"] == _DECISION:
        return Reported(Result(call_id=required(event, "request_id", str), content="", approves=True), None)
    if event["type"] != _RESULT:
        return None
    output, error = event.get("output") or "", optional(event, "error", str) or ""
    # The model reads both, whatever `success` says.
    both = [*_as_parts(output), *_as_parts(error)] if output and error else output or error
    return Reported(_result(required(event, "call_id", str), both), required(event, "turn_id", str))


def _approves(event: Object) -> bool:
    refuses = ("deny", "cancel")
    return event["type"] == _DECISION and (optional(event, "response", dict) or {}).get("decision") not in refuses


def _as_parts(output: object) -> list[object]:
    if isinstance(output, str):
        return [{"type": "input_text", "text": output}]
    return output if isinstance(output, list) else [output]


def _result(call_id: str, output: object) -> Result:
    if isinstance(output, str):
        return Result(call_id=call_id, content=output)
    return Result(call_id=call_id, content=jsontext.dumps(output).decode(), is_text=False)
