"""A request's parameters, and the tools that they offer to the model."""

from dataclasses import dataclass
from typing import Any

from gateway.simulator.checks import Closed, check_filled, check_metadata, check_name, check_one_of, check_variant, each
from gateway.simulator.errors import Rejected
from gateway.simulator.items import Item

_BODY = Closed(
    {"model": str, "messages": list},
    {
        **dict.fromkeys(("tools", "functions", "modalities"), list),
        **dict.fromkeys(("tool_choice", "function_call"), (str, dict)),
        **dict.fromkeys(("stream", "store", "parallel_tool_calls", "logprobs"), bool),
        **dict.fromkeys(("n", "seed", "max_tokens", "max_completion_tokens", "top_logprobs"), int),
        **dict.fromkeys(("temperature", "top_p", "frequency_penalty", "presence_penalty"), (int, float)),
        **dict.fromkeys(("stream_options", "metadata", "audio", "logit_bias", "moderation", "prediction"), dict),
        **dict.fromkeys(("prompt_cache_options", "response_format", "web_search_options"), dict),
        **dict.fromkeys(("prompt_cache_key", "prompt_cache_retention", "reasoning_effort", "service_tier"), str),
        **dict.fromkeys(("safety_identifier", "user", "verbosity"), str),
        "stop": (str, list),
    },
)
_ONLY_WITH = {
    "tool_choice": "tools",
    "parallel_tool_calls": "tools",
    "function_call": "functions",
    "stream_options": "stream",
    "metadata": "store",
}
_DEFINITIONS = {
    "function": Closed({"name": str}, {"description": str, "parameters": dict, "strict": bool}),
    "custom": Closed({"name": str}, {"description": str, "format": dict}),
}
_TOOLS = {kind: Closed({kind: dict}) for kind in _DEFINITIONS}
_CHOICES = {**_TOOLS, "allowed_tools": Closed({"allowed_tools": dict})}
_STREAM_OPTIONS = Closed(optional={"include_usage": bool, "include_obfuscation": bool})
_MOST = 128


@dataclass(frozen=True)
class Offer:
    declared: dict[str, Item]  # each tool, by its name
    kinds: dict[str, str]  # tool name to tool type
    switched_off: bool
    legacy: bool
    parallel: bool


def read_offer(body: Any) -> Offer:
    _check_parameters(body)
    declared = {}
    for tool, where in each(body.get("tools"), "tools"):
        check_variant(tool, where, _TOOLS)
        kind = tool["type"]
        declared[_defined_name(tool[kind], kind, f"{where}.{kind}")] = tool
    for function, where in each(body.get("functions"), "functions"):
        declared[_defined_name(function, "function", where)] = function
    kinds = {name: tool.get("type", "function") for name, tool in declared.items()}
    _check_tool_choice(body.get("tool_choice"), kinds)
    _check_function_call(body.get("function_call"), kinds)
    legacy = bool(body.get("functions"))
    switched_off = "none" in (body.get("tool_choice"), body.get("function_call"))
    parallel = not legacy and body.get("parallel_tool_calls") is not False
    return Offer(declared, kinds, switched_off, legacy, parallel)


def _check_parameters(body: Any) -> None:
    _BODY.check(body)
    for name in ("messages", "tools", "functions"):
        check_filled(body.get(name), name)
    for name, needed in _ONLY_WITH.items():
        if body.get(name) is not None and not body.get(needed):
            raise Rejected(f"Invalid value for '{name}': '{name}' is only allowed when '{needed}' is specified.", name)
    if body.get("tools") and body.get("functions"):
        raise Rejected("'functions' and 'tools' cannot both be specified.", "functions")
    if len(body.get("tools") or []) > _MOST:
        raise Rejected(f"Invalid 'tools': expected at most {_MOST} tools.", "tools", "array_above_max_length")
    if body.get("n") is not None and not 1 <= body["n"] <= _MOST:
        raise Rejected(f"Invalid 'n': expected an integer from 1 to {_MOST}.", "n", "invalid_value")
    _STREAM_OPTIONS.check(body.get("stream_options") or {}, "stream_options")
    check_metadata(body.get("metadata"))


def _defined_name(definition: Any, kind: str, where: str) -> str:
    _DEFINITIONS[kind].check(definition, where)
    check_name(definition["name"], f"{where}.name")
    return str(definition["name"])


def _check_tool_choice(choice: str | Item | None, kinds: dict[str, str]) -> None:
    if isinstance(choice, str):
        check_one_of(choice, "tool_choice", "none", "auto", "required")
    elif choice is not None:
        check_variant(choice, "tool_choice", _CHOICES)
        chosen = _allowed(choice["allowed_tools"]) if choice["type"] == "allowed_tools" else [choice]
        for tool in chosen:
            check_variant(tool, "tool_choice", _TOOLS)
            kind = tool["type"]
            name = _defined_name(tool[kind], kind, f"tool_choice.{kind}")
            if kinds.get(name) != kind:
                message = f"Invalid value for 'tool_choice': no {kind} named '{name}' was specified in 'tools'."
                raise Rejected(message, "tool_choice")


def _allowed(allowed: Item) -> list[Any]:
    where = "tool_choice.allowed_tools"
    Closed({"mode": str, "tools": list}).check(allowed, where)
    check_one_of(allowed["mode"], f"{where}.mode", "auto", "required")
    check_filled(allowed["tools"], f"{where}.tools")
    return list(allowed["tools"])


def _check_function_call(choice: str | Item | None, kinds: dict[str, str]) -> None:
    if isinstance(choice, str):
        check_one_of(choice, "function_call", "none", "auto")
    elif choice is not None:
        Closed({"name": str}).check(choice, "function_call")
        check_one_of(choice["name"], "function_call.name", *kinds)
