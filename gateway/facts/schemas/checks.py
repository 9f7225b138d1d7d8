"""Reads the keywords that hold no schema, as generators write them. One that cannot be read becomes a flaw."""

from decimal import Decimal, InvalidOperation

from gateway.facts.arguments import is_in_range
from gateway.facts.schemas.nodes import Node
from gateway.model.items import Json

_SPELLINGS = {
    "string": ("str", "text", "file"),
    "integer": ("int", "long", "int32", "int64"),
    "number": ("float", "double", "decimal"),
    "boolean": ("bool",),
    "array": ("list", "tuple"),
    "object": ("dict",),
    "null": ("none",),
}
_TYPES = {spelling: name for name, others in _SPELLINGS.items() for spelling in (name, *others)}
_COUNTS = {
    f"{end}{counted}": kind
    for end in ("min", "max")
    for counted, kind in (("Length", "string"), ("Items", "array"), ("Contains", "array"), ("Properties", "object"))
}
_BOUNDS = {"minimum": "exclusiveMinimum", "maximum": "exclusiveMaximum"}
_MAX_EXPONENT = 400
_MAX_COUNT = 2**53


def other_than(kind: str) -> Json:
    return {"not": {"type": kind}}


def read_checks(node: Node, schema: dict[str, Json]) -> None:
    """Fills in the node's checks. Keywords that are null have been taken out of `schema`."""
    if "type" in schema:
        _read_type(node, schema["type"])
    if "const" in schema:
        node.checks["const"] = schema["const"]
    if isinstance(schema.get("enum"), list):
        node.checks["enum"] = schema["enum"]
    elif "enum" in schema:
        node.flaws.append(False)
    _read_required(node, schema)
    _read_numbers(node, schema)
    if (unique := schema.get("uniqueItems", False)) is True:
        node.checks["uniqueItems"] = True
    elif unique is not False:
        node.flaws.append(other_than("array"))


def _read_type(node: Node, written: Json) -> None:
    listed = written if isinstance(written, list) else [written]
    # YAML's bare `null` in a list of types arrives as None.
    names = [name.lower() if isinstance(name, str) else "null" if name is None else "?" for name in listed]
    known = sorted({_TYPES[name] for name in names if name in _TYPES})
    if not names or "any" in names or "" in names:
        return
    if all(name in _TYPES for name in names):
        node.checks["type"] = known
    else:
        node.flaws.append({"type": known} if known else False)


def _read_required(node: Node, schema: dict[str, Json]) -> None:
    """Draft 3 and Swagger write `required: true` on the property itself."""
    names, properties = schema.get("required"), schema.get("properties")
    if not names or names is True:
        names = []
    elif isinstance(names, str):
        names = [names]
    elif not is_names(names):
        names = []
        node.flaws.append(other_than("object"))
    if isinstance(properties, dict):
        names = names + [
            name for name, one in properties.items() if isinstance(one, dict) and one.get("required") is True
        ]
    if names:
        node.checks["required"] = list(dict.fromkeys(names))


def is_names(value: Json) -> bool:
    return isinstance(value, list) and all(isinstance(name, str) for name in value)


def _read_numbers(node: Node, schema: dict[str, Json]) -> None:
    for keyword, written in schema.items():
        if keyword in _COUNTS:
            if (count := _number(written)) is not None and count >= 0 and count == int(count):
                node.checks[keyword] = min(int(count), _MAX_COUNT)
            else:
                node.flaws.append(other_than(_COUNTS[keyword]))
        elif keyword in _BOUNDS.values() and isinstance(written, bool):
            continue  # Draft 4 and OpenAPI 3.0 say so that the plain bound is exclusive.
        elif keyword in (*_BOUNDS, *_BOUNDS.values(), "multipleOf"):
            if (number := _number(written)) is None or (keyword == "multipleOf" and number <= 0):
                node.flaws.append(other_than("number"))
            else:
                exclusive = _BOUNDS.get(keyword, "")
                node.checks[exclusive if schema.get(exclusive) is True else keyword] = number


def _number(written: Json) -> int | Decimal | None:
    """Protobuf's JSON writes a 64-bit number as a string."""
    if isinstance(written, bool) or not isinstance(written, int | float | Decimal | str):
        return None
    try:
        number = Decimal(str(written))
    except InvalidOperation:
        return None
    if not is_in_range(number, _MAX_EXPONENT):
        return None
    return int(number) if number == int(number) else number
