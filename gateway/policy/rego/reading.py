"""What each own rule can read of `input`, from OPA's parse of it. This may find too much, and never too little."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from gateway.model.items import Json
from gateway.model.verdicts import Verdict
from gateway.policy.inputs import PHASES

Keys = tuple[str, ...]

CLOCK: Keys = ("time.now_ns",)
"""The clock is no part of `input`, but is unknown in the same way."""


class Reader(NamedTuple):
    file: str
    phase: str
    verdict: Verdict
    rule: Json
    reads: frozenset[Keys]
    """The rule reads these parts of `input`, itself or through helpers."""


def readers(modules: Mapping[str, Json]) -> Iterator[Reader]:
    """Yields the rules that add to a phase's sets."""
    defined = [(name, module, rule) for name, module in modules.items() for rule in module.get("rules", [])]
    references: dict[Keys, set[Keys]] = {}
    for _, module, rule in defined:
        references.setdefault(_path(module, rule), set()).update(_references(module, rule))
    for name, module, rule in defined:
        match _path(module, rule):
            case ("data", "rules", phase, "deny" | "hold" | "stop" as verdict) if phase in PHASES:
                yield Reader(name, phase, verdict, rule, _inputs(_references(module, rule), references))


def written_fields(rule: Json) -> Iterator[list[Json]]:
    """Yields the keys and values of a verdict that is written out, in the rule's head or assigned in its body."""
    member = rule["head"]["key"]
    if member["type"] == "object":
        yield from member["value"]
    for expression in rule.get("body", []) if member["type"] == "var" else ():
        match expression["terms"]:
            case [{"value": [{"value": "assign" | "eq"}]}, {"value": name}, {"type": "object", "value": fields}]:
                yield from fields if name == member["value"] else ()


def overlap(first: Keys, second: Keys) -> bool:
    return first[: len(second)] == second[: len(first)]


def _path(module: Json, rule: Json) -> Keys:
    return (*keys_of(module["package"]["path"]), rule["head"]["ref"][0]["value"])


def keys_of(parts: list[Json]) -> Keys:
    """Returns the keys of a reference, as far as they are written out."""
    written = next((index for index, part in enumerate(parts) if index and part["type"] != "string"), len(parts))
    return tuple(part["value"] for part in parts[:written])


def _references(module: Json, rule: Json) -> set[Keys]:
    """Returns what a rule refers to, in full from `input` or `data`. Any other name may be a rule of its package."""
    starts: dict[str, Keys] = {"input": ("input",), "data": ("data",)}
    for imported in module.get("imports", []):
        path = imported["path"]
        keys = keys_of(path["value"]) if path["type"] == "ref" else (path["value"],)
        starts[imported.get("alias") or keys[-1]] = keys
    package = keys_of(module["package"]["path"])
    # The head's own name is no reference, though a variable further along it may be.
    head = {**rule["head"], "ref": rule["head"]["ref"][1:]}
    names = set(_names({**rule, "head": head}))
    found = {(*starts.get(first, (*package, first)), *rest) for first, *rest in names}
    return found | ({("input", *CLOCK)} if ("time", "now_ns") in names else set())


def _names(node: Json) -> Iterator[Keys]:
    if isinstance(node, dict) and node.get("type") == "var":
        yield (node["value"],)
    elif isinstance(node, dict) and node.get("type") == "ref" and node["value"][0]["type"] == "var":
        yield keys_of(node["value"])
        yield from _names(node["value"][1:])
    elif tested := _compared_with_null(node):
        yield (*tested, "")  # That reads nothing below it.
    elif isinstance(node, dict | list):
        for member in node.values() if isinstance(node, dict) else node:
            yield from _names(member)


def _compared_with_null(node: Json) -> Keys | None:
    match node:
        case [{"value": [{"value": "equal" | "neq"}]}, {"type": "ref", "value": parts}, {"type": "null"}]:
            if parts[0].get("value") == "input" and len(keys := keys_of(parts)) == len(parts):
                return keys
    return None


def _inputs(start: set[Keys], references: Mapping[Keys, set[Keys]]) -> frozenset[Keys]:
    reached, pending = set(start), list(start)
    while pending:
        keys = pending.pop()
        new = {further for path, found in references.items() if overlap(path, keys) for further in found} - reached
        reached |= new
        pending += new
    return frozenset(keys[1:] for keys in reached if keys[0] == "input")
