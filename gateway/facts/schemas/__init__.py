"""A tool's declared JSON Schema: what it rejects, and which names it declares.

reading, checks                 a schema in any generator's dialect becomes a graph of nodes in one
references, patterns            where a `$ref` leads, and a `pattern` in the engines' syntax
nodes, repairs                  that graph, and its loops and contradictions
validator, keywords, allowance  jsonschema-rs says whether a value fits a node, at a bounded cost
paths                           the arguments that it declares
explaining                      where a value fails, in the schema's own words
"""

from collections.abc import Sequence

from gateway.facts.schemas.allowance import Allowance, TooCostly, current
from gateway.facts.schemas.explaining import FLAWED, explain
from gateway.facts.schemas.reading import MAX_PARTS, TooLarge, read
from gateway.facts.schemas.validator import MAX_BACKTRACKED_KEY, Validator
from gateway.model.items import Json

_OPAQUE = ("$ref", "anyOf", "oneOf", "allOf", "patternProperties")


class Schema:
    def __init__(self, schema: Json) -> None:
        self._validator: Validator | None = None
        self._failure = FLAWED
        self.parts = 1
        """Its memory grows with this."""
        try:
            root, self.parts = read(schema)
            self._validator = Validator(root)
        except TooLarge:
            self._failure = f"the declared schema has over {MAX_PARTS:,} parts"
        except ValueError:
            return

    def problem(self, value: Json) -> str | None:
        """Says why the value does not fit, or None if it does. The words never quote the value."""
        if (validator := self._validator) is None:
            return self._failure
        if validator.has_long_key(value):
            return f"a key is over {MAX_BACKTRACKED_KEY} characters, too long for `patternProperties`"
        token = current.set(allowance := Allowance(value, validator.most_seconds))
        try:
            return None if validator.fits(validator.root, value) else explain(validator, value, allowance)
        except TooCostly:
            return "it takes too long to check against the declared schema"
        except ValueError:
            return "a value cannot be checked"
        finally:
            current.reset(token)


def may_declare(schema: Json, path: Sequence[str]) -> bool:
    """Returns False only where the schema plainly has no such field."""
    if not path:
        return True
    while isinstance(schema, dict) and "items" in schema:
        schema = schema["items"]
    if not isinstance(schema, dict) or any(keyword in schema for keyword in _OPAQUE):
        return True
    properties = schema.get("properties")
    if not isinstance(properties, dict):
        return schema.get("type") not in ("string", "number", "integer", "boolean")
    return ".".join(path) in properties or (path[0] in properties and may_declare(properties[path[0]], path[1:]))
