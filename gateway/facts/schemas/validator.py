"""Says whether a value fits a node, by jsonschema-rs's `is_valid`, which judges a node and a value only once.

Its `validate` is never called: that gathers the errors of every branch, which is exponential in a value's depth.

A flaw neither passes nor fails. So a node that leads to one is compiled twice, as the values that surely fit and as
those that may. `not`, `if`, `oneOf` and `maxContains` ask for the other of the two, and only a sure fit is a fit.
"""

from collections import defaultdict

import jsonschema_rs

from gateway.facts.schemas.allowance import MAX_SECONDS, MAX_SECONDS_UNEVALUATED, TooCostly, current
from gateway.facts.schemas.keywords import IN_TIME, KEYWORDS
from gateway.facts.schemas.nodes import IN_PLACE, UNEVALUATED, Node, reachable
from gateway.facts.schemas.patterns import OPTIONS
from gateway.model.items import Json

MAX_BACKTRACKED_KEY = 256

_LISTS = frozenset({"allOf", "anyOf", "oneOf", "prefixItems"})
_MAPS = frozenset({"properties", "patternProperties", "dependentSchemas"})
_QUICK = frozenset({"type", "const", "required", "minItems", "maxItems", "minimum", "maximum"})
_OF_EACH_MEMBER = ("items", "contains", "additionalProperties", "patternProperties", "propertyNames", *UNEVALUATED)
_FEW = 8


def compiled(schema: dict[str, Json]) -> jsonschema_rs.Draft202012Validator:
    return jsonschema_rs.Draft202012Validator(
        schema, offline=True, validate_formats=False, pattern_options=OPTIONS, keywords=KEYWORDS
    )


def holds(validator: jsonschema_rs.Draft202012Validator, value: Json) -> bool:
    """Raises `TooCostly` if the allowance ran out on the way, since the library's answer then means nothing."""
    answer = validator.is_valid(value)
    if current.get().is_spent:
        raise TooCostly
    return answer


class Validator:
    def __init__(self, root: Node) -> None:
        self.root = root
        nodes = reachable([root])
        self.most_seconds = MAX_SECONDS_UNEVALUATED if any(node.under(*UNEVALUATED) for node in nodes) else MAX_SECONDS
        self._numbers = {node: number for number, node in enumerate(nodes)}
        self._doubtful = _leading_to_flaws(nodes)
        self._repeated = {child for node in nodes for child in node.under(*_OF_EACH_MEMBER)}
        """The library keeps other threads waiting until it next looks at the clock, so it does for each of these."""
        self._backtracks_on_keys = any(node.backtracks_on_keys for node in nodes)
        sides = [(node, True) for node in nodes] + [(node, False) for node in nodes if node in self._doubtful]
        # One validator serves every node: the value is handed in under the node's name.
        written = {self._name(*side): self._write(*side) for side in sides}
        self._compiled = compiled({"$defs": written, "properties": {self._name(*s): self._ref(*s) for s in sides}})

    def fits(self, node: Node, value: Json, *, surely: bool = True) -> bool:
        return holds(self._compiled, {self._name(node, surely): value})

    def has_long_key(self, value: Json) -> bool:
        """Looks for a key on which a `patternProperties` that backtracks could take long."""
        pending = [value] if self._backtracks_on_keys else []
        while pending:
            if isinstance(part := pending.pop(), list):
                pending += part
            elif isinstance(part, dict):
                if max(map(len, part), default=0) > MAX_BACKTRACKED_KEY:
                    return True
                pending += part.values()
        return False

    def _name(self, node: Node, surely: bool) -> str:
        return f"{'s' if surely or node not in self._doubtful else 'm'}{self._numbers[node]}"

    def _ref(self, node: Node, surely: bool) -> Json:
        return {"$ref": f"#/$defs/{self._name(node, surely)}"}

    def _write(self, node: Node, surely: bool) -> Json:
        schema = dict(node.checks)
        for keyword, children in node.edges.items():
            refs = {key: self._ref(child, surely != (keyword == "not")) for key, child in children.items()}
            schema[keyword] = refs if keyword in _MAPS else list(refs.values()) if keyword in _LISTS else refs[""]
        if node in self._doubtful:
            also = self._weigh_doubt(node, schema, surely) + (node.flaws if surely else [])
            if also:
                schema["allOf"] = schema.get("allOf", []) + also
            if node.flaws and not surely:  # What cannot be read might have admitted any member.
                schema |= {"additionalProperties": True, "items": True}
        # Within one schema, the library would run the gateway's keyword last.
        return schema if _is_quick(node) and node not in self._repeated else {"allOf": [{IN_TIME: True}, schema]}

    def _weigh_doubt(self, node: Node, schema: dict[str, Json], surely: bool) -> list[Json]:
        """Rewrites the keywords under which a fit can count against a value. Returns what must hold besides."""
        also: list[Json] = []
        if branches := node.under("oneOf"):
            sure, maybe = ([self._ref(branch, side) for branch in branches] for side in (True, False))
            del schema["oneOf"]
            if surely:
                also.append({"anyOf": sure, "oneOf": maybe})
            else:
                also.append({"anyOf": maybe, "if": {"anyOf": sure}, "then": {"oneOf": sure}})
        for condition in node.under("if"):
            does_hold, may_hold = self._ref(condition, True), self._ref(condition, False)
            if surely:
                schema |= {"if": may_hold, "then": {"allOf": [does_hold, schema.get("then", True)]}}
            else:
                schema |= {"if": does_hold, "else": {"anyOf": [may_hold, schema.get("else", True)]}}
        for counted in node.under("contains") if "maxContains" in schema else ():
            most = {"contains": self._ref(counted, not surely), "minContains": 0}
            also.append(most | {"maxContains": schema.pop("maxContains")})
        return also


def _is_quick(node: Node) -> bool:
    """Returns whether the node's own work is too little to be worth a look at the clock."""
    checks = node.checks.keys() - ({"enum"} if len(node.checks.get("enum", ())) <= _FEW else set())
    if not checks <= _QUICK:
        return False
    if IN_PLACE.issuperset(node.edges):
        children = node.under(*IN_PLACE)
        return len(children) == 1 or (len(children) <= _FEW and not any(child.edges for child in children))
    is_closed = all(rest.place.value is False for rest in node.under("additionalProperties"))
    return is_closed and node.edges.keys() <= {"properties", "additionalProperties"}


def _leading_to_flaws(nodes: list[Node]) -> set[Node]:
    pending = [node for node in nodes if node.flaws]
    parents: dict[Node, set[Node]] = defaultdict(set)
    for node in nodes if pending else ():
        for child in node.under(*node.edges):
            parents[child].add(node)
    found = set(pending)
    while pending:
        pending += (new := parents[pending.pop()] - found)
        found |= new
    return found
