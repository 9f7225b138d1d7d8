"""The published JSON Schemas. `python -m gateway.workbench.schemas schemas` writes them again.

Those of YAML files describe what people type, not what it is read into. They never refuse what the gateway accepts,
and leave the finer checks to it.
"""

import json
import sys
from pathlib import Path

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from gateway.model.items import Json
from gateway.policy import inputs
from gateway.policy.language.spec import Spec
from gateway.workbench.descriptions import description
from gateway.workbench.testing.cases import Cases

_DRAFT = "http://json-schema.org/draft-07/schema#"
"""The newest that every version of yaml-language-server reads."""

_QUANTITY = {"type": ["number", "string"], "minimum": 0, "pattern": r"^\s*([0-9]+(\.[0-9]+)? *[a-zA-Z]*\s*)+$"}
_PIN = {"type": "string", "pattern": "^[0-9a-fA-F]{64}$"}
_AS_TYPED: dict[str, JsonSchemaValue] = {
    "_duration": _QUANTITY | {"description": "A duration such as 90s, 2m or 1h30m, or a number of seconds."},
    "_size": _QUANTITY | {"description": "A size such as 2 MB or 1MiB, or a number of bytes."},
    "_command": {"type": "string", "description": "The first words of one command, such as git status."},
    "_member": {"type": ["string", "number", "boolean"]},
    "_pins": {"anyOf": [_PIN, {"type": "array", "items": _PIN, "minItems": 1}]},
}
"""By the name of the function in `policy.language.values` that reads the value."""

_TRUTHS = "|".join(
    "".join(f"[{letter}{letter.upper()}]" for letter in word) for word in ("true", "false", "yes", "no", "on", "off")
)


class _AsTyped(GenerateJsonSchema):
    def function_before_schema(self, schema: Json) -> JsonSchemaValue:
        return _as_typed(schema) or super().function_before_schema(schema)

    def function_plain_schema(self, schema: Json) -> JsonSchemaValue:
        return _as_typed(schema) or super().function_plain_schema(schema)

    def decimal_schema(self, schema: Json) -> JsonSchemaValue:
        least = {"minimum": int(schema["ge"])} if "ge" in schema else {}
        return {"type": ["number", "string"], "pattern": r"^\s*[-+]?[0-9_.]+([eE][-+]?[0-9]+)?\s*$", **least}

    def bool_schema(self, schema: Json) -> JsonSchemaValue:
        spelt = {"type": "string", "pattern": f"^({_TRUTHS}|[01tTfFyYnN])$"}
        return {"anyOf": [{"type": "boolean"}, spelt, {"type": "integer", "minimum": 0, "maximum": 1}]}

    def nullable_schema(self, schema: Json) -> JsonSchemaValue:
        """A limit may be left out, but not left blank."""
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: Json) -> JsonSchemaValue:
        found, default = self.generate_inner(schema["schema"]), schema.get("default")
        if default in ({}, []):
            if isinstance(found.get("type"), str):
                return found | {"type": [found["type"], "null"]}
            return {"anyOf": [found, {"type": "null"}]}
        return found if default is None or isinstance(default, BaseModel) else found | {"default": default}

    def model_schema(self, schema: Json) -> JsonSchemaValue:
        found = super().model_schema(schema)
        found.pop("description", None)
        for name, field in schema["cls"].model_fields.items():
            if text := description(schema["cls"], name):
                found["properties"][field.alias or name]["description"] = text
        return found if found.get("required") else found | {"type": ["object", "null"]}

    def field_title_should_be_set(self, schema: Json) -> bool:
        return False


def _as_typed(schema: Json) -> JsonSchemaValue:
    return dict(_AS_TYPED.get(getattr(schema["function"]["function"], "__name__", ""), {}))


def schemas() -> dict[str, str]:
    """By file name. A phase's is named so that a rule's METADATA can say `input: schema.call`."""
    found = {
        "policy": Spec.model_json_schema(schema_generator=_AsTyped) | {"title": "policy.yaml"},
        "cases": Cases.model_json_schema(schema_generator=_AsTyped) | {"title": "A file of policy cases"},
        **{phase: inputs.schema(phase) | {"title": f"The input of rules.{phase}"} for phase in inputs.PHASES},
    }
    return {f"{name}.json": json.dumps({"$schema": _DRAFT} | one, indent=2) + "\n" for name, one in found.items()}


def write_schemas(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in schemas().items():
        (folder / name).write_text(text, encoding="utf-8")


if __name__ == "__main__":
    write_schemas(Path(sys.argv[1]))
