"""Finds where a value fails its schema, by following one failing edge at a time, and says so in the schema's words."""

from collections.abc import Iterator
from typing import NamedTuple

from gateway.facts.schemas.allowance import Allowance, TooCostly
from gateway.facts.schemas.keywords import BACKTRACKING
from gateway.facts.schemas.nodes import UNIONS, Node, reachable
from gateway.facts.schemas.validator import Validator, compiled, holds
from gateway.model.items import Json

FLAWED = "the declared schema does not compile"

_MAX_WORDS = 200
_MAX_PATH = 80


class _Step(NamedTuple):
    node: Node
    value: Json
    path: str = ""
    """The way into the value. It has only positions, names that the schema declares, and `*` for other names."""


def explain(validator: Validator, value: Json, allowance: Allowance) -> str:
    """Reports the place that the search has reached, if the allowance runs out."""
    search, step, path, is_plain = _Search(validator, allowance), _Step(validator.root, value), "", True
    try:
        while isinstance(found := search.failure(step.node, step.value), _Step):
            is_plain &= _is_property(found.node, step.node)
            step, path = found, path + found.path
        words = _words(validator, step, found)
    except TooCostly:
        words = f"a value breaks {step.node.place.pointer()}"
    path = path.removeprefix(".")
    where = "" if is_plain or not path else f", at `{path if len(path) <= _MAX_PATH else '…' + path[-_MAX_PATH:]}`"
    return words[: _MAX_WORDS - len(where)] + where


def _is_property(node: Node, parent: Node) -> bool:
    """Returns whether the node's place in the schema also tells the place in the value."""
    return node.place.value is False or node in parent.under("properties")


def _words(validator: Validator, step: _Step, keyword: str) -> str:
    node, value, _ = step
    place = node.place.pointer()
    if validator.fits(node, value, surely=False) and keyword not in node.checks:
        return FLAWED if node.place.parent is None else f"{FLAWED} under {place}"
    if keyword == "required":
        missing = next(name for name in node.checks["required"] if name not in value)
        return f"`{missing}` is missing, against {place}/required"
    if not keyword or not isinstance(node.place.value, dict):
        return f"a value breaks {place}"
    if keyword == "anyOf" and keyword not in node.place.value:
        return f"a value breaks {place}" + ("/oneOf" if "oneOf" in node.place.value else "")
    return f"a value breaks {place}/{'pattern' if keyword == BACKTRACKING else keyword}"


class _Search:
    def __init__(self, validator: Validator, allowance: Allowance) -> None:
        self._validator = validator
        self._allowance = allowance

    def failure(self, node: Node, value: Json) -> _Step | str:
        """Returns a failing part to go on with, or else the keyword at fault, which is "" if none stands out."""
        for keyword, rule in node.checks.items():
            if not self._holds(keyword, rule, value):
                return keyword
        for step in self._parts(node, value):
            if not self._fits(step.node, step.value):
                return step
        for union in filter(node.edges.__contains__, UNIONS):
            fitting = sum(self._fits(branch, value) for branch in node.under(union))
            if not fitting and (meant := self._meant(node.under(union), value)):
                return _Step(meant, value)
            if not fitting or (fitting > 1 and union == "oneOf"):
                return union
        rest = [key for key in node.edges if key in ("not", "contains") or key.startswith("unevaluated")]
        if "patternProperties" in node.edges:
            rest.append("patternProperties")
        return rest[0] if len(rest) == 1 else ""

    def _fits(self, node: Node, value: Json) -> bool:
        self._allowance.check()
        return self._validator.fits(node, value)

    def _holds(self, keyword: str, rule: Json, value: Json) -> bool:
        self._allowance.check()
        return holds(compiled({keyword: rule}), value)

    def _parts(self, node: Node, value: Json) -> Iterator[_Step]:
        """Yields each node that must fit, with its part of the value."""
        if isinstance(value, dict):
            declared = node.edges.get("properties", {})
            others = [] if "patternProperties" in node.edges else node.under("additionalProperties")
            for name, member in value.items():
                if name in declared:
                    yield _Step(declared[name], member, f".{name}")
                else:
                    yield from (_Step(other, member, ".*") for other in others)
                yield from (_Step(names, name) for names in node.under("propertyNames"))
            dependent = node.edges.get("dependentSchemas", {})
            yield from (_Step(then, value) for name, then in dependent.items() if name in value)
        elif isinstance(value, list):
            first, rest = node.under("prefixItems"), node.under("items")
            for index, member in enumerate(value if rest else value[: len(first)]):
                yield _Step(first[index] if index < len(first) else rest[0], member, f"[{index}]")
        yield from (_Step(part, value) for part in node.under("allOf"))
        for condition in node.under("if"):
            if self._fits(condition, value):
                yield from (_Step(then, value) for then in node.under("then"))
            elif not self._validator.fits(condition, value, surely=False):
                yield from (_Step(other, value) for other in node.under("else"))

    def _meant(self, branches: list[Node], value: Json) -> Node | None:
        """Picks the branch of the value's type and tag that declares most of its names, if one stands out."""
        scores = {branch: score for branch in branches if (score := self._likeness(branch, value)) is not None}
        most = max(scores.values(), default=0)
        best = [branch for branch, score in scores.items() if score == most]
        return best[0] if len(best) == 1 else None

    def _likeness(self, branch: Node, value: Json) -> int | None:
        score = 0
        for part in reachable([branch], ["allOf"]):
            self._allowance.check()
            if "type" in part.checks and not self._holds("type", part.checks["type"], value):
                return None
            for name, member in part.edges.get("properties", {}).items() if isinstance(value, dict) else ():
                if name in value:
                    is_tag = "const" in member.checks or len(member.checks.get("enum", ())) == 1
                    if is_tag and not self._fits(member, value[name]):
                        return None
                    score += 1
        return score
