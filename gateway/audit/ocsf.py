"""A flat event as an OCSF 1.8.0 event.

A field with a home in OCSF goes there, and every other goes to `unmapped`, so a new field needs no change here.
`raw_data` is the signed flat line. `audit verify` maps it again and compares, which vouches for the rest. So the
mapping depends on nothing but the line, and a change to it must still give the old result for an old line.
"""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

import msgspec

from gateway.audit.chain import serialise

VERSION = "1.8.0"

Fields = dict[str, Any]

_PRODUCT = {"name": "ptc-gateway", "vendor_name": "ptc-gateway"}
_EPOCH = datetime.fromtimestamp(0, UTC)
_OTHER = 99
_CATEGORIES = {1: "System Activity", 6: "Application Activity"}
_SEVERITIES = {1: "Informational", 2: "Low", 3: "Medium", 4: "High"}
_ACTIONS = {1: "Allowed", 2: "Denied", 3: "Observed", 4: "Modified", _OTHER: "Held"}
_DISPOSITIONS = {1: "Allowed", 2: "Blocked", 8: "Approved", 11: "Corrected", 14: "Delayed", 15: "Detected"}
_DISPOSITIONS |= {17: "Logged", 25: "Rejected"}
_LANGUAGES = {3: "Python", 4: "JavaScript"}
_STATUSES = {1: "Success", 2: "Failure"}
_ACTIVITIES = {"program.started": (1, "Execute"), "response.finished": (1, "Create"), "policy.loaded": (8, "Update")}


class _Ruling(NamedTuple):
    action: int
    disposition: int
    severity: int


_LOGGED = _Ruling(3, 17, 1)
_CORRECTED = _Ruling(4, 11, 1)
_RULINGS = {
    "allow": _Ruling(1, 1, 1),
    "hold": _Ruling(_OTHER, 14, 2),
    "deny": _Ruling(2, 2, 3),
    "stop": _Ruling(2, 2, 4),
    "approved": _Ruling(1, 8, 1),
    "rejected": _Ruling(2, 25, 3),
    "expired": _Ruling(2, 2, 2),
    "abandoned": _Ruling(2, 2, 2),
    "stopped": _Ruling(2, 2, 4),
    "request.refused": _Ruling(2, 2, 3),
    "admin.refused": _Ruling(2, 2, 3),
    "block.added": _Ruling(3, 17, 3),
    "settings.rejected": _Ruling(2, 25, 3),
    "hold.unused": _Ruling(2, 2, 2),
    "hold.opened": _Ruling(_OTHER, 14, 2),
    "policy.rejected": _Ruling(2, 25, 3),
    "audit.gap": _Ruling(3, 17, 4),
}

_decode = msgspec.json.Decoder(Fields).decode


def to_ocsf(line: bytes) -> bytes:
    """One flat line in, and one OCSF line out, without a newline."""
    return serialise(ocsf_fields(line))


def ocsf_fields(line: bytes) -> Fields:
    line = line.strip()
    # Each step takes out of `flat` what it has found a home for.
    flat = {name: value for name, value in _decode(line).items() if value is not None}
    name = flat.pop("event")
    kind = _CLASSES.get(name.partition(".")[0], _API)
    activity, activity_name = _ACTIVITIES.get(name, (_OTHER, name))
    ruling, time = _ruling(name, flat), flat.pop("time")
    event = {
        "class_uid": kind.uid,
        "class_name": kind.name,
        "category_uid": kind.uid // 1000,
        "category_name": _CATEGORIES[kind.uid // 1000],
        "activity_id": activity,
        "activity_name": activity_name,
        "type_uid": kind.uid * 100 + activity,
        "type_name": f"{kind.name}: {activity_name}",
        "time": (datetime.fromisoformat(time) - _EPOCH) // timedelta(milliseconds=1),
        **_enum("severity", ruling.severity, _SEVERITIES),
        **_enum("action", ruling.action, _ACTIONS),
        **_enum("disposition", ruling.disposition, _DISPOSITIONS),
        **_enum("status", _status(flat), _STATUSES),
        **_present(
            status_code=flat.pop("code", None),
            status_detail=flat.pop("status", None),
            message=flat.pop("message", None),
            duration=flat.pop("duration_ms", None),
        ),
        **kind.attributes(name, flat),
        "actor": {"user": {"name": flat.pop("principal")}} if "principal" in flat else {"app_name": "ptc-gateway"},
        "device": {"type_id": 1, "type": "Server", "name": flat.pop("instance")},
        "policy": {"uid": flat.pop("policy_revision"), "is_applied": flat.pop("enforced")},
        "metadata": _present(
            version=VERSION,
            product=_PRODUCT,
            profiles=kind.profiles,
            uid=flat.pop("id"),
            event_code=name,
            original_time=time,
            sequence=flat.pop("sequence"),
            log_version=str(flat.pop("schema_version")),
            correlation_uid=flat.pop("run_id", None),
        ),
    }
    return event | {"unmapped": flat, "raw_data": line.decode()}


def _ruling(name: str, flat: Fields) -> _Ruling:
    said = flat.get("verdict") or flat.get("outcome") or ("stopped" if flat.get("status") == "stopped" else name)
    ruling = _RULINGS.get(said, _LOGGED)
    # What was only observed must never read as blocked.
    if name == "call.observed" and "code" in flat:
        return _Ruling(3, 15, 3)
    if not flat["enforced"]:
        return _Ruling(3, 15, ruling.severity) if ruling.action in (2, _OTHER) else ruling._replace(action=3)
    narrowed = flat.get("declared_callers") != flat.get("granted_callers")
    return _CORRECTED if said == "allow" and (narrowed or flat.get("redacted")) else ruling


def _status(flat: Fields) -> int | None:
    """A released call has none, because the gateway does not know that it ran."""
    status = flat.get("status")
    if status == "completed":
        return 1
    return 2 if "http_status" in flat or status not in (None, "queued", "in_progress") else None


def _api(name: str, flat: Fields) -> Fields:
    request = _present(uid=flat.pop("request_id", None))
    response = _present(code=flat.pop("http_status", None))
    operation = flat.pop("tool" if "tool" in flat else "route", name)
    fields: Fields = {
        "api": _present(operation=operation, request=request or None, response=response or None),
        # The gateway knows a client by its key, and records no address.
        "src_endpoint": {"name": flat.get("principal", "unknown")},
    }
    if "model" in flat:
        fields["ai_model"] = {"name": flat.pop("model"), "ai_provider": "upstream"}
    if "input_tokens" in flat and "output_tokens" in flat:
        used, made = flat.pop("input_tokens"), flat.pop("output_tokens")
        tokens = {"prompt_tokens": used, "completion_tokens": made, "total_tokens": used + made}
        fields["message_context"] = {"application": {"name": flat.get("principal", "unknown")}, **tokens}
    return fields


def _script(_: str, flat: Fields) -> Fields:
    """`program_id` and `program_sha256` also stay in `unmapped`, where one search finds them in every class."""
    source, digest = flat.pop("source", None), flat.get("program_sha256")
    is_python = flat.get("api") == "messages" and not flat.get("by_client")
    script = _present(
        **_enum("type", 3 if is_python else 4, _LANGUAGES),
        uid=flat.get("program_id"),
        hashes=digest and [{"algorithm_id": 3, "algorithm": "SHA-256", "value": digest}],
        script_content={"value": "", "is_truncated": True} if source is None else {"value": source},
    )
    return {"script": script}


def _enum(name: str, id: int | None, captions: dict[int, str]) -> Fields:
    return {} if id is None else {f"{name}_id": id, name: captions[id]}


def _present(**fields: object) -> Fields:
    return {name: value for name, value in fields.items() if value is not None}


class _Class(NamedTuple):
    uid: int
    name: str
    attributes: Callable[[str, Fields], Fields]
    profiles: list[str] = ["host", "security_control"]  # noqa: RUF012


_API = _Class(6003, "API Activity", _api, ["ai_operation", "host", "security_control"])
_CLASSES = {
    "program": _Class(1009, "Script Activity", _script),
    "policy": _Class(6002, "Application Lifecycle", lambda *_: {"app": _PRODUCT}),
    "settings": _Class(6002, "Application Lifecycle", lambda *_: {"app": _PRODUCT}),
    "audit": _Class(1008, "Event Log Activity", lambda *_: {"log_name": "audit", "log_provider": "ptc-gateway"}),
}
"""By the first word of an event's name."""
