"""Reads a declared schema into nodes. `$schema` is often absent or untrue, so the keywords of every draft count."""

import re

from gateway.facts.schemas.checks import is_names, other_than, read_checks
from gateway.facts.schemas.keywords import BACKTRACKING
from gateway.facts.schemas.nodes import UNEVALUATED, UNIONS, Node, Place
from gateway.facts.schemas.patterns import Pattern, compiles, read_pattern
from gateway.facts.schemas.references import References
from gateway.facts.schemas.repairs import cut_loops, open_intersections
from gateway.model.items import Json

MAX_PARTS = 20_000
"""A subschema is one part. A pattern, or a `$ref` from deep in the document, counts as several."""
_PARTS_PER_PATTERN = 10

_SINGLE = ("not", "if", "then", "else", "contains", "propertyNames", "additionalProperties")
_REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")
_OLD_DRAFT = re.compile(r"json-schema\.org/draft-0[3-7]/")
_META = re.compile(r"(http://json-schema\.org/draft-0[467]|https://json-schema\.org/draft/20(19-09|20-12))/schema#?")


class TooLarge(Exception):
    """The schema has more than `MAX_PARTS` parts."""


def read(schema: Json) -> tuple[Node, int]:
    """Returns the top node, and how many parts the schema has."""
    reader = _Reader(Place(schema))
    root = reader.read()
    cut_loops(root)
    open_intersections(root)
    return root, reader.parts


def _fixes(schema: Json, tag: str) -> bool:
    """Returns whether a branch itself says which tags are its own, as pydantic's do."""
    properties = schema.get("properties") if isinstance(schema, dict) else None
    declared = properties.get(tag) if isinstance(properties, dict) else None
    return isinstance(declared, dict) and "const" in declared


class _Reader:
    def __init__(self, root: Place) -> None:
        self._root = root
        self._references = References(root)
        draft = root.value.get("$schema") if isinstance(root.value, dict) else None
        self._ref_stands_alone = isinstance(draft, str) and bool(_OLD_DRAFT.search(draft))
        self._nodes: dict[tuple[int, bool], Node] = {}
        self._pending: list[tuple[Node, bool]] = []
        self._patterns: dict[str, Pattern | None] = {}
        self._subtypes: dict[int, set[int]] = {}
        self.parts = 0

    def read(self) -> Node:
        root = self._node(self._root)
        while self._pending:
            self._fill(*self._pending.pop())
        return root

    def _count(self, parts: int) -> None:
        self.parts += parts
        if self.parts > MAX_PARTS:
            raise TooLarge

    def _node(self, place: Place, *, as_base: bool = False) -> Node:
        self._count(1)
        key = (id(place.value), as_base)
        if key not in self._nodes or not isinstance(place.value, dict):
            self._nodes[key] = Node(place)
            self._pending.append((self._nodes[key], as_base))
        return self._nodes[key]

    def _fill(self, node: Node, as_base: bool) -> None:
        place = node.place
        if not isinstance(place.value, dict):
            if place.value is False:
                node.checks["enum"] = []
            elif place.value is not True and place.value != []:  # PHP and Lua write an empty object as `[]`.
                node.flaws.append(False)
            return
        schema = {key: value for key, value in place.value.items() if value is not None or key == "const"}
        if schema.get("nullable") is True or schema.get("x-nullable") is True:
            outer, node = node, Node(place)
            outer.add("anyOf", node, Node(place, {"type": ["null"]}))
        self._read_references(node, schema)
        if "$ref" in schema and self._ref_stands_alone:
            return
        read_checks(node, schema)
        self._read_pattern(node, schema)
        self._read_items(node, schema)
        self._read_properties(node, schema)
        self._read_dependencies(node, schema)
        for keyword in (*_SINGLE, *UNEVALUATED):
            if keyword in schema:
                node.edges[keyword] = {"": self._node(place.at(keyword))}
        for keyword in ("allOf",) if as_base else ("allOf", *UNIONS):
            if isinstance(schema.get(keyword, []), list):
                if schema.get(keyword):
                    node.add(keyword, *self._listed(place.at(keyword)))
            else:
                node.flaws.append(False)
        if "discriminator" in schema:
            self._read_discriminator(node, schema["discriminator"])

    def _listed(self, place: Place) -> list[Node]:
        return [self._node(place.at(index)) for index in range(len(place.value))]

    def _named(self, node: Node, schema: dict[str, Json], keyword: str) -> dict[str, Place]:
        if isinstance(members := schema.get(keyword, []), dict):
            return {name: node.place.at(keyword).at(name) for name in members}
        if members != []:
            node.flaws.append(other_than("object"))
        return {}

    def _read_references(self, node: Node, schema: dict[str, Json]) -> None:
        for keyword in filter(schema.__contains__, _REFERENCES):
            if target := self._follow(schema[keyword], node.place, dynamic=keyword != "$ref"):
                node.add("allOf", self._node(target, as_base=self._extends(node.place, target)))
            elif isinstance(schema[keyword], str) and _META.fullmatch(schema[keyword]):
                node.checks["$ref"] = schema[keyword]  # The library has these built in.
            else:
                node.flaws.append(False)

    def _follow(self, reference: Json, origin: Place, *, dynamic: bool = False) -> Place | None:
        self._count(sum(1 for _ in origin.outwards()) // 8)
        return self._references.follow(reference, origin, dynamic=dynamic) if isinstance(reference, str) else None

    def _extends(self, origin: Place, base: Place) -> bool:
        """Says if this is OpenAPI's inheritance: `Pet` is one of `Cat` and `Dog`, and `Cat` is `Pet` and more."""
        listing = origin.parent
        if not (listing and listing.key == "allOf" and listing.parent and isinstance(base.value, dict)):
            return False
        if id(base.value) not in self._subtypes:
            branches = [one for union in UNIONS if isinstance(listed := base.value.get(union), list) for one in listed]
            targets = (self._follow(one.get("$ref"), base) for one in branches if isinstance(one, dict))
            self._subtypes[id(base.value)] = {id(target.value) for target in targets if target}
        return id(listing.parent.value) in self._subtypes[id(base.value)]

    def _read_discriminator(self, node: Node, discriminator: Json) -> None:
        """The tag picks the branch, so branches may overlap. With no `mapping`, a tag is its branch's name."""
        if not (isinstance(discriminator, dict) and isinstance(tag := discriminator.get("propertyName"), str)):
            return
        if "oneOf" in node.edges and "anyOf" not in node.edges:
            node.edges["anyOf"] = node.edges.pop("oneOf")
        branches = [branch.place.value for branch in node.under("anyOf") if isinstance(branch.place.value, dict)]
        mapping = {ref.rpartition("/")[2]: ref for one in branches if isinstance(ref := one.get("$ref"), str)}
        if mapping and isinstance(discriminator.get("mapping"), dict):
            mapping |= discriminator["mapping"]
        for name, reference in mapping.items():
            if (target := self._follow(reference, node.place)) and not _fixes(target.value, tag):
                has_tag = Node(node.place, {"type": ["object"], "required": [tag]})
                has_tag.edges["properties"] = {tag: Node(node.place, {"const": name})}
                node.add("allOf", Node(node.place, edges={"if": {"": has_tag}, "then": {"": self._node(target)}}))

    def _pattern(self, source: Json) -> Pattern | None:
        if not isinstance(source, str):
            return None
        self._count(_PARTS_PER_PATTERN + len(source) // 50)
        if source not in self._patterns:
            self._patterns[source] = pattern = read_pattern(source)
            self._count(pattern.unrolled // 50 if pattern else 0)
        return self._patterns[source]

    def _read_pattern(self, node: Node, schema: dict[str, Json]) -> None:
        if "pattern" in schema:
            if pattern := self._pattern(schema["pattern"]):
                node.checks["pattern" if pattern.is_linear else BACKTRACKING] = pattern.text
            else:
                node.flaws.append(other_than("string"))

    def _read_items(self, node: Node, schema: dict[str, Json]) -> None:
        """Before 2020-12, a tuple was a list under `items`, and its rest was `additionalItems`."""
        is_old_tuple = isinstance(schema.get("items"), list)
        first = "prefixItems" if "prefixItems" in schema or not is_old_tuple else "items"
        if not isinstance(schema.get(first, []), list):
            node.flaws.append(other_than("array"))
        elif schema.get(first):
            node.add("prefixItems", *self._listed(node.place.at(first)))
        if (rest := "additionalItems" if is_old_tuple else "items") in schema:
            node.edges["items"] = {"": self._node(node.place.at(rest))}

    def _read_properties(self, node: Node, schema: dict[str, Json]) -> None:
        if properties := self._named(node, schema, "properties"):
            node.edges["properties"] = {name: self._node(place) for name, place in properties.items()}
        for source, place in self._named(node, schema, "patternProperties").items():
            pattern = self._pattern(source)
            if pattern is None or not (pattern.is_linear or compiles(pattern.text)):
                node.flaws.append({"maxProperties": 0})
                continue
            if not pattern.is_linear:
                node.backtracks_on_keys = True
            members, child = node.edges.setdefault("patternProperties", {}), self._node(place)
            if twin := members.get(pattern.text):
                child = Node(place, edges={"allOf": {"0": twin, "1": child}})
            members[pattern.text] = child

    def _read_dependencies(self, node: Node, schema: dict[str, Json]) -> None:
        for keyword in ("dependencies", "dependentRequired", "dependentSchemas"):
            for name, place in self._named(node, schema, keyword).items():
                if is_names(place.value):
                    self._count(1)
                    then = Node(place, {"required": list(dict.fromkeys(place.value))})
                else:
                    then = self._node(place)
                node.add("allOf", Node(place, edges={"dependentSchemas": {name: then}}))
