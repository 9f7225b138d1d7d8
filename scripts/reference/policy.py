"""This module lists the keys of policy.yaml and of a case file, and the fields of Rego's input."""

from collections.abc import Container, Iterator

from pydantic import BaseModel

from gateway.policy import inputs
from gateway.policy.language.matchers import Constraint
from gateway.policy.language.spec import Entry, Identity, Limit, Spec
from gateway.workbench.descriptions import description
from gateway.workbench.testing.cases import Case, Expected, Setting
from scripts.markdown import bullets, code, codes

_HAVE_SECTIONS = {"tools", "budgets", "limits", "mcp_servers", "identity"}


def blocks() -> dict[str, str]:
    return {
        "policy-keys": bullets(_keys(Spec, _HAVE_SECTIONS)),
        "policy-tool-keys": bullets(_keys(Entry)),
        "policy-matchers": bullets(_keys(Constraint)),
        "policy-limit-keys": bullets(_keys(Limit)),
        "policy-identity-keys": bullets(_keys(Identity)),
        "case-keys": bullets(sorted(_keys(Case, Setting.model_fields))),
        "case-settings": bullets(_keys(Setting)),
        "case-expectations": bullets(_keys(Expected)),
        "rego-input": bullets(_input()),
    }


def _keys(model: type[BaseModel], left_out: Container[str] = (), prefix: str = "") -> Iterator[str]:
    """A section with no description of its own is listed key by key. A default that is off or empty is not shown."""
    for name, field in model.model_fields.items():
        key, default = prefix + (field.alias or name), field.default
        if name in left_out:
            continue
        if text := description(model, name):
            is_shown = not field.is_required() and default and not isinstance(default, BaseModel)
            shown = codes(default if isinstance(default, list) else [default]) if is_shown else ""
            yield f"{code(key)}{shown and f' ({shown})'}: {text}"
        elif isinstance(default, BaseModel):
            yield from _keys(type(default), prefix=f"{key}.")
        else:
            raise ValueError(f"{model.__name__}.{name} has no description. Put a docstring under it.")


def _input() -> Iterator[str]:
    common = inputs.Common.__annotations__
    yield f"Every phase has `program`, {codes(common)}. {inputs.Common.__doc__}"
    own = [name for name in inputs.RequestInput.__annotations__ if name not in (*common, "program")]
    yield f"`rules.request` adds {codes(own)}. {inputs.RequestInput.__doc__}"
    parts: dict[str, type] = {
        "`request`": inputs.Request,
        "`run`": inputs.Run,
        "`program`": inputs.Program,
        "`used`": inputs.Used,
        "Each of `tools`": inputs.Declared,
        "`tool`, in `rules.tool`,": inputs.Tool,
        "`call`, in `rules.call`,": inputs.Call,
        "`result`, in `rules.result`,": inputs.Result,
    }
    for subject, part in parts.items():
        yield f"{subject} has {codes(part.__annotations__)}. {part.__doc__}"
