"""Where each own rule is written, and which findings it can give. A bundle carries this, so it needs no `opa`."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from gateway.model.items import Json
from gateway.model.verdicts import Finding
from gateway.policy.rego.reading import Keys, keys_of, overlap, readers, written_fields

DEFAULT_CODES = {"hold": "APPROVAL_REQUIRED", "deny": "RULE_DENIED", "stop": "RULE_DENIED"}
_VERB = re.compile(r"%[^a-zA-Z%]*[a-zA-Z%]")


class Guard(NamedTuple):
    """A line of a rule's body such as `input.call.tool == "refund"`. Where it fails, the rest does not matter."""

    keys: Keys
    values: tuple[str, ...]
    wanted: bool

    def fails(self, document: Json, unknown: Mapping[Keys, str] = {}) -> bool:
        for key in self.keys:
            document = document.get(key) if isinstance(document, dict) else None
        known = isinstance(document, str) and not any(overlap(self.keys, keys) for keys in unknown)
        return known and (document in self.values) != self.wanted


class RulePlace(NamedTuple):
    file: str
    line: int
    phase: str
    verdict: str
    code: str | None
    """The code is None if it is computed."""
    words: tuple[str, ...]
    """The parts of its message that are written out."""
    guards: tuple[Guard, ...]

    def fit(self, finding: Finding, document: Json) -> tuple[bool, ...] | None:
        """Returns how well this rule accounts for the finding, the best greatest. None if it cannot have given it."""
        _, phase, code = finding.rule.split(".", 2)
        if phase != self.phase or (self.verdict == "hold") != (finding.verdict == "hold"):
            return None
        if any(guard.fails(document) for guard in self.guards):
            return None
        says = all(words in finding.message for words in self.words)
        return self.code in (code, None), says, self.code == code, says and bool(self.words)


def rule_places(modules: Mapping[str, Json]) -> Iterator[RulePlace]:
    for file, phase, verdict, rule, _ in readers(modules):
        member = rule["head"]["key"]
        fields = {key["value"]: value for key, value in written_fields(rule) if key["type"] == "string"}
        if "code" in fields:
            code = fields["code"]["value"] if fields["code"]["type"] == "string" else None
        else:
            code = DEFAULT_CODES[verdict] if fields or _words(member) else None
        words = _words(fields.get("message") or fields.get("msg") or member)
        yield RulePlace(file, rule["location"]["row"], phase, verdict, code, words, guards_of(rule))


def guards_of(rule: Json) -> tuple[Guard, ...]:
    return tuple(guard for line in rule.get("body", []) if (guard := _guard(line)))


def _words(term: Json) -> tuple[str, ...]:
    match term:
        case {"type": "string", "value": text}:
            return (text,)
        case {"type": "call", "value": [{"value": [{"value": "sprintf"}]}, {"type": "string", "value": text}, *_]}:
            return tuple(filter(None, _VERB.split(text)))
    return ()


def _guard(line: Json) -> Guard | None:
    if "with" in line or not isinstance(terms := line.get("terms"), list) or len(terms) != 3:
        return None
    operator, left, right = ".".join(keys_of(terms[0]["value"])), terms[1], terms[2]
    if operator in ("equal", "eq", "neq"):
        left, members = (right, [left]) if left["type"] == "string" else (left, [right])
    elif operator == "internal.member_2" and right["type"] in ("set", "array"):
        members = right["value"]
    else:
        return None
    if left["type"] != "ref" or left["value"][0].get("value") != "input":
        return None
    if any(term["type"] != "string" for term in (*left["value"][1:], *members)):
        return None
    wanted = (operator != "neq") != bool(line.get("negated"))
    return Guard(keys_of(left["value"])[1:], tuple(member["value"] for member in members), wanted)
