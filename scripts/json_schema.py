"""This module walks the properties of a JSON schema, as pydantic and msgspec write one."""

from collections.abc import Container, Iterator
from dataclasses import dataclass
from typing import Any

Schema = dict[str, Any]


@dataclass(frozen=True)
class Property:
    path: str
    """The keys that lead to it, with `[]` for a list's item and `*` for a map's key: `tools.*.after[].label`."""
    schema: Schema
    """Its schema, with a `$ref` followed and a choice of null left out."""
    required: bool

    @property
    def description(self) -> str:
        return str(self.schema.get("description", ""))


def choices(schema: Schema, root: Schema) -> list[Schema]:
    """Return the schemas that a value may fit, other than null. What stands beside a `$ref` or a choice wins."""
    beside = {key: value for key, value in schema.items() if key not in ("$ref", "anyOf", "oneOf")}
    if "$ref" in schema:
        options = [root["$defs"][schema["$ref"].rpartition("/")[2]]]
    elif not (options := schema.get("anyOf") or schema.get("oneOf") or []):
        return [] if schema.get("type") == "null" else [schema]
    return [choice | beside for option in options for choice in choices(option, root)]


def properties(root: Schema, start: Schema | None = None, *, closed: Container[str] = ()) -> Iterator[Property]:
    """Yield each property of `start`, or else of the root, and then those inside it.

    The walk does not enter a property whose path is in `closed`, or an object that is inside itself. A property that
    several choices of an object have is yielded once for each.
    """

    def walk(schema: Schema, path: str, above: tuple[Schema, ...]) -> Iterator[Property]:
        if schema in above:
            return
        above += (schema,)
        dotted = f"{path}." if path else ""
        for choice in choices(schema, root):
            for name, inner in choice.get("properties", {}).items():
                options = choices(inner, root)
                resolved = options[0] if len(options) == 1 else inner
                yield Property(dotted + name, resolved, name in choice.get("required", ()))
                if dotted + name not in closed:
                    yield from walk(inner, dotted + name, above)
            if isinstance(item := choice.get("items"), dict):
                yield from walk(item, f"{path}[]", above)
            for value in (choice.get("additionalProperties"), *choice.get("patternProperties", {}).values()):
                if isinstance(value, dict):
                    yield from walk(value, f"{dotted}*", above)

    return walk(root if start is None else start, "", ())
