"""The flat format's JSON Schema. Publish it with `python -m gateway.audit.schema > schemas/audit-event.json`."""

import json
from collections.abc import Iterator
from typing import Any

import msgspec

from gateway.audit.events import SCHEMA_VERSION, Event
from gateway.audit.fields import MEANINGS
from gateway.model.askers import Asker


def _hex(digits: int, description: str) -> dict[str, str]:
    return {"type": "string", "pattern": f"^[0-9a-f]{{{digits}}}$", "description": description}


_FROM_THE_CHAIN = {
    "schema_version": {"type": "integer", "const": SCHEMA_VERSION},
    "id": _hex(32, "The same in each repeat of an event."),
    "time": {"type": "string", "format": "date-time"},
    "instance": {"type": "string", "description": "Whose chain this is."},
    "sequence": {"type": "integer", "minimum": 1},
    "key_id": _hex(16, "Which secret of the ring signed the event."),
    "previous": _hex(64, "The mac of the event before."),
    "mac": _hex(64, "HMAC-SHA-256 of the line as it reads without this field."),
}


def event_types() -> dict[str, type[Event]]:
    """By name. A class that only holds shared fields has no tag of its own, so its tag has no dot."""
    tagged = {str(kind.__struct_config__.tag): kind for kind in _descendants(Event)}
    return {name: kind for name, kind in sorted(tagged.items()) if "." in name}


def flat_schema() -> dict[str, Any]:
    """Open to fields and events that a later gateway adds, so that a reader's copy does not reject them."""
    events = {name: _definition(kind) for name, kind in event_types().items()}
    shared = {name: {"description": MEANINGS[name]} for name in Event.__struct_fields__ if name in MEANINGS}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "A ptc-gateway audit event, in the flat format",
        "type": "object",
        "properties": {"event": {"type": "string"}, **_FROM_THE_CHAIN, **shared},
        "required": ["event", *_FROM_THE_CHAIN],
        "allOf": [
            {"if": {"properties": {"event": {"const": name}}}, "then": {"$ref": f"#/$defs/{name}"}} for name in events
        ],
        "$defs": events,
    }


def _definition(kind: type[Event]) -> dict[str, Any]:
    """A field with a default is written too, but a log from before it was added lacks it."""
    definition: dict[str, Any] = msgspec.json.schema(kind)["$defs"][kind.__name__]
    for name, field in definition["properties"].items():
        field.pop("default", None)
        if name in MEANINGS and name not in Event.__struct_fields__:
            field["description"] = MEANINGS[name]
    required = {*definition["required"], *Event.__struct_fields__} - {"labels_from", "api", *Asker.__struct_fields__}
    return definition | {"required": [name for name in definition["properties"] if name in required]}


def _descendants(kind: type[Event]) -> Iterator[type[Event]]:
    for child in kind.__subclasses__():
        if child.__module__ == Event.__module__:
            yield child
        yield from _descendants(child)


if __name__ == "__main__":
    print(json.dumps(flat_schema(), indent=2))
