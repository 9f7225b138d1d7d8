"""Reads who asked from the places that the policy names. It is the application's word, and nothing checks it."""

from collections.abc import Mapping, Sequence

from gateway.facts.ids import id_text
from gateway.model.askers import MAX_LENGTH, Asker
from gateway.model.errors import BadRequest
from gateway.model.items import Json
from gateway.model.verdicts import Finding
from gateway.policy.language.spec import Identity

Headers = Sequence[tuple[bytes, bytes]]


def read(places: Identity, headers: Headers, fields: Mapping[str, Json], fixed_tenant: str | None = None) -> Asker:
    """`fields` are those of the request's body. A client's `fixed_tenant` stands whatever the request says."""
    return Asker(
        user=_first_present("user", places, headers, fields),
        tenant=fixed_tenant or _first_present("tenant", places, headers, fields),
        conversation_id=_first_present("conversation", places, headers, fields),
    )


def is_subagent(headers: Headers) -> bool:
    """Returns whether the request is from one of Claude Code's subagents, whose prompt the model wrote."""
    return any(name == b"x-claude-code-agent-id" for name, _ in headers)


def missing(places: Identity, asker: Asker) -> Finding | None:
    """Returns the refusal of a request that lacks something under `identity.required`."""
    for name in places.required:
        if asker.parts()[name] is None:
            return lacks(name, "The policy", "identity.required")
    return None


def lacks(name: str, subject: str, rule: str) -> Finding:
    message = f"{subject} needs this request's {name}. Send it in `x-ptc-{name}`, or where `identity.{name}` says."
    return Finding("stop", "IDENTITY_MISSING", message, rule)


def _first_present(name: str, places: Identity, headers: Headers, fields: Mapping[str, Json]) -> str | None:
    for place in (f"header.x-ptc-{name}", *getattr(places, name)):
        value = _in_headers(place, headers) if place.startswith("header.") else _in_body(place, fields)
        if value is None:
            continue
        if (text := id_text(value)) is None or len(text) > MAX_LENGTH:
            message = f"The {name} in `{place}` must be one text or number, of at most {MAX_LENGTH} characters."
            raise BadRequest("IDENTITY_INVALID", message)
        if text.strip():
            return text
    return None


def _in_headers(place: str, headers: Headers) -> Json:
    name = place.removeprefix("header.").encode()
    values = [*{value.decode(errors="backslashreplace") for key, value in headers if key == name}]
    return values[0] if len(values) == 1 else values or None


def _in_body(place: str, fields: Mapping[str, Json]) -> Json:
    value: Json = fields
    for key in place.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value.get("id") if place == "conversation" and isinstance(value, dict) else value
