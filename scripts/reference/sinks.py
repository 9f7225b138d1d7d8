"""This module lists the keys of the audit sinks and their spool, from the settings' models."""

from collections.abc import Iterator
from typing import get_args

from pydantic import BaseModel, ByteSize

from gateway.audit_settings import Remote, SinkSettings, Spool, Stdout, Tls
from gateway.workbench.descriptions import description
from scripts.markdown import bullets, code, codes


def blocks() -> dict[str, str]:
    found = {
        "sink-keys": bullets(_keys(Stdout)),
        "remote-sink-keys": bullets([*_keys(Remote, Stdout), *_keys(Tls, prefix="tls.")]),
        "spool-keys": bullets(_keys(Spool, prefix="audit.spool.")),
    }
    for sink in get_args(SinkSettings):
        if keys := bullets(_keys(sink, Remote)):
            found[f"{_types(sink)[0]}-keys"] = keys
    types = codes(name for sink in get_args(SinkSettings) for name in _types(sink))
    found["sink-keys"] = f"- `type` (required): One of {types}.\n{found['sink-keys']}"
    return found


def _types(sink: type[BaseModel]) -> tuple[str, ...]:
    return get_args(sink.model_fields["type"].annotation)


def _keys(model: type[BaseModel], shared: type[BaseModel] = BaseModel, prefix: str = "") -> Iterator[str]:
    """A key that means the same in `shared` is left to that model's list."""
    for name, field in model.model_fields.items():
        text = description(model, name)
        if name in ("type", "tls") or (name in shared.model_fields and description(shared, name) == text):
            continue
        default = (
            field.default.human_readable().replace(".0", "") if isinstance(field.default, ByteSize) else field.default
        )
        if field.is_required():
            note = "" if name == "name" else " (required)"  # A sink with no name is given its type's.
        else:
            note = f" (default {code(default)})" if default else ""
        yield code(prefix + name) + note + (f": {text}" if text else "")
