"""This module describes the OCSF mapping, by putting sample lines through it."""

import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from gateway.audit.ocsf import Fields, ocsf_fields
from gateway.audit.schema import event_types, flat_schema
from scripts.markdown import bullets, code, codes, table

TIME = "2030-01-31T09:00:00.000Z"
CASES: dict[str, Fields] = {
    "`allow`": {"verdict": "allow"},
    "an `allow` that narrows or redacts": {"verdict": "allow", "redacted": True},
    "an unenforced `allow`": {"verdict": "allow", "enforced": False},
    "`hold`": {"verdict": "hold"},
    "`deny`": {"verdict": "deny"},
    "an unenforced `deny`": {"verdict": "deny", "enforced": False},
    "`stop`": {"verdict": "stop"},
    "a stopped program": {"status": "stopped"},
    "a hosted call with a `code`": {"event": "call.observed", "code": "ANY"},
    **{code(outcome): {"outcome": outcome} for outcome in ("approved", "rejected", "expired", "abandoned")},
}


def blocks() -> dict[str, str]:
    return {"ocsf-classes": _classes(), "ocsf-fields": _fields(), "ocsf-rulings": _rulings()}


def _mapped(**fields: Any) -> Fields:
    line = dict.fromkeys(flat_schema()["required"], "") | {"time": TIME, "policy_revision": "", "enforced": True}
    return ocsf_fields(json.dumps(line | fields).encode())


def _classes() -> str:
    classes: dict[str, list[Fields]] = defaultdict(list)
    for name in event_types():
        event = _mapped(event=name)
        classes[f"{event['class_name']} ({event['class_uid']})"].append(event)
    commonest = max(classes, key=lambda title: len(classes[title]))

    def describe(title: str) -> str:
        names = {event["metadata"]["event_code"]: event for event in classes[title]}
        families = codes(dict.fromkeys(f"{name.partition('.')[0]}.*" for name in names))
        activities = (f" {code(name)} is {e['activity_name']}." for name, e in names.items() if e["activity_id"] != 99)
        return f"{title} has {'all other events' if title == commonest else families}.{''.join(activities)}"

    return bullets(map(describe, sorted(classes, key=lambda title: title == commonest)))


def _fields() -> str:
    """Each field is given a value of its own, which is then looked for."""
    homes: dict[str, dict[str, None]] = defaultdict(dict)
    for name, kind in event_types().items():
        names = [field for field in (*flat_schema()["required"], *kind.__struct_fields__) if field != "event"]
        values = {field: 10**12 + index for index, field in enumerate(dict.fromkeys(names))}
        fields = {str(value): field for field, value in values.items()} | {name: "event", TIME: "time"}
        event = _mapped(**values | {"event": name, "time": TIME})
        for path, value in _leaves(event):
            field = fields.get(str(value))
            if field and not path.startswith("unmapped") and (field != "event" or path.startswith("metadata")):
                homes[field][path] = None
    return bullets(f"{code(field)}: {codes(paths)}" for field, paths in sorted(homes.items()))


def _leaves(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for key, member in value.items():
            yield from _leaves(member, f"{path}.{key}" if path else key)
    elif isinstance(value, list):
        for member in value:
            yield from _leaves(member, path)
    else:
        yield path, value


def _rulings() -> str:
    def ruling(fields: Fields) -> tuple[str, ...]:
        event = _mapped(**{"event": "any"} | fields)
        return event["action"], event["disposition"], event["severity"]

    rows: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for case, fields in (CASES | {code(name): {"event": name} for name in event_types()}).items():
        rows[ruling(fields)].append(case)
    rows.pop(plain := ruling({}))
    lines = [(", ".join(cases), ", ".join(found)) for found, cases in (rows | {plain: ["anything else"]}).items()]
    return table(["Verdict, outcome or event", "`action`, `disposition`, `severity`"], lines)
