"""Every event type, against OCSF's own schema and against the published one."""

import json
from collections import defaultdict
from functools import cache
from pathlib import Path

import jsonschema_rs
import pytest
from ocsf_json_schema import OcsfJsonSchema, OcsfJsonSchemaEmbedded, get_ocsf_schema

from gateway.audit.fields import MEANINGS
from gateway.audit.ocsf import VERSION, to_ocsf
from gateway.audit.schema import event_types, flat_schema
from tests.audit.samples import NOW, line_of, sample

PUBLISHED = Path(__file__).parents[2] / "schemas/audit-event.json"
OCSF = get_ocsf_schema(VERSION)
CLASSES = {one["uid"]: name for name, one in OCSF["classes"].items()}
FLAT = jsonschema_rs.validator_for(flat_schema(), validate_formats=True)

every_event = pytest.mark.parametrize("name", event_types())


@cache
def ocsf_validator(name, *profiles):
    schema = OcsfJsonSchemaEmbedded(OcsfJsonSchema(OCSF)).get_class_schema(name, list(profiles))
    return jsonschema_rs.validator_for(schema, offline=True)


def valid_ocsf(line):
    """Also checks what JSON Schema cannot: that each caption is the schema's own."""
    event = json.loads(to_ocsf(line))
    name, profiles = CLASSES[event["class_uid"]], event["metadata"]["profiles"]
    ocsf_validator(name, *profiles).validate(event)
    kind = OCSF["classes"][name]
    assert set(profiles) <= set(kind["profiles"])
    for id in event.keys() & kind["attributes"].keys():
        if (known := kind["attributes"][id]).get("sibling") and event[id] % 100 != 99:
            assert event[known["sibling"]] == known["enum"][str(event[id])]["caption"]
    return event


def leaves(value):
    if isinstance(value, dict):
        return [leaf for member in value.values() for leaf in leaves(member)]
    return [value]


@every_event
@pytest.mark.parametrize("nulls", [False, True])
def test_each_event_is_valid_in_both_formats_and_loses_nothing(name, nulls):
    line = line_of(sample(name, nulls=nulls))
    flat, event = json.loads(line), valid_ocsf(line)
    FLAT.validate(flat)
    assert event.pop("raw_data").encode() + b"\n" == line
    assert event["time"] == round(NOW * 1000)
    assert event["metadata"]["log_version"] == str(flat.pop("schema_version"))
    assert [key for key, value in flat.items() if value is not None and value not in leaves(event)] == []


def test_an_event_and_a_field_that_the_mapping_has_never_met_are_kept():
    flat = json.loads(line_of(sample("request.passed"))) | {"event": "new.thing", "novel": ["a"]}
    assert valid_ocsf(json.dumps(flat).encode())["unmapped"]["novel"] == ["a"]


@pytest.mark.parametrize(
    ("name", "fields", "action", "disposition"),
    [
        ("call.decided", {"verdict": "allow"}, "Allowed", "Allowed"),
        ("call.decided", {"verdict": "deny"}, "Denied", "Blocked"),
        ("call.decided", {"verdict": "stop"}, "Denied", "Blocked"),
        ("call.decided", {"verdict": "hold"}, "Held", "Delayed"),
        ("call.decided", {"verdict": "deny", "enforced": False}, "Observed", "Detected"),
        ("call.decided", {"verdict": "hold", "enforced": False}, "Observed", "Detected"),
        ("call.decided", {"verdict": "allow", "enforced": False}, "Observed", "Allowed"),
        ("call.observed", {}, "Observed", "Detected"),
        ("call.observed", {"code": None}, "Observed", "Logged"),
        ("result.checked", {"verdict": "allow", "redacted": True}, "Modified", "Corrected"),
        ("tool.reviewed", {"verdict": "allow"}, "Modified", "Corrected"),
        ("hold.closed", {"outcome": "approved"}, "Allowed", "Approved"),
        ("hold.closed", {"outcome": "rejected"}, "Denied", "Rejected"),
        ("hold.closed", {"outcome": "expired"}, "Denied", "Blocked"),
        ("program.ended", {"status": "stopped"}, "Denied", "Blocked"),
        ("program.ended", {"status": "completed"}, "Observed", "Logged"),
        ("program.ended", {"status": "abandoned"}, "Observed", "Logged"),
        ("request.refused", {}, "Denied", "Blocked"),
    ],
)
def test_ocsf_says_blocked_only_of_what_was_blocked(name, fields, action, disposition):
    event = valid_ocsf(line_of(sample(name, **fields)))
    assert (event["action"], event["disposition"]) == (action, disposition)


@every_event
def test_no_text_can_forge_an_event_in_either_format(name):
    forged = line_of(sample("hold.closed", outcome="approved")).decode()
    text = f'"}}\n{forged}\r\0\x1b[2J\x7f\x85\u2028\u202e😀\\'
    line = line_of(sample(name, text=text)).removesuffix(b"\n")
    for written in (line.decode("ascii"), to_ocsf(line).decode("ascii")):
        assert written.isprintable()
    assert json.loads(line)["event"] == json.loads(to_ocsf(line))["metadata"]["event_code"] == name
    assert json.loads(line)["principal"].endswith(text)


def test_the_published_schema_is_current():
    fix = "run: python -m gateway.audit.schema > schemas/audit-event.json"
    assert json.loads(PUBLISHED.read_text()) == flat_schema(), fix


def test_each_field_has_one_type_everywhere():
    schema, types = flat_schema(), defaultdict(set)
    for part in (schema, *schema["$defs"].values()):
        for name, field in part["properties"].items():
            for choice in field.get("anyOf", [field]):
                if choice.get("type") != "null" and choice.keys() != {"description"}:
                    types[name].add((choice.get("type", "string"), choice.get("items", {}).get("type")))
    assert types["tools"] == {("array", "string")}
    assert {name: found for name, found in types.items() if len(found) > 1} == {}


@pytest.mark.parametrize("change", [{"tool": 1}, {"sequence": "1"}, {"mac": "0"}, {"time": "noon"}, {"rules": [1]}])
def test_the_schema_rejects_a_wrong_field(change):
    assert not FLAT.is_valid(json.loads(line_of(sample("call.decided"))) | change)


def test_each_meaning_is_of_a_field_and_is_published():
    schema = flat_schema()
    assert MEANINGS.keys() <= {name for kind in event_types().values() for name in kind.__struct_fields__}
    fields = [field for part in (schema, *schema["$defs"].values()) for field in part["properties"].items()]
    assert MEANINGS.items() <= {(name, field.get("description")) for name, field in fields}


@pytest.mark.parametrize("name", ["program.started", "program.ended"])
@pytest.mark.parametrize(("api", "language"), [("messages", "Python"), ("responses", "JavaScript")])
def test_ocsf_names_a_program_s_language(name, api, language):
    event = sample(name, api=api, **({"by_client": False} if name == "program.started" else {}))
    script = valid_ocsf(line_of(event))["script"]
    known = OCSF["objects"]["script"]["attributes"]["type_id"]["enum"]
    assert script["type"] == known[str(script["type_id"])]["caption"] == language
