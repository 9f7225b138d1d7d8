"""A request's body, checked for shape so that the other modules can index into it. Null is the same as unset."""

import gzip
import json
import zlib
from collections.abc import Callable
from typing import Any, NoReturn

import zstandard

from gateway.simulator.checks import Shape, check_shape
from gateway.simulator.errors import Rejected
from gateway.simulator.items import Item
from gateway.simulator.shapes import as_items, read_item

_DECODERS: dict[str, Callable[[bytes], bytes]] = {
    "identity": bytes,
    "gzip": gzip.decompress,
    "deflate": zlib.decompress,
    "zstd": lambda raw: zstandard.ZstdDecompressor().decompressobj().decompress(raw),
}
_BODY: Shape = {
    "input": (str, list),
    "tools": list,
    "tool_choice": (str, dict),
    "previous_response_id": str,
    "instructions": str,
    "stream": bool,
    "store": bool,
    "background": bool,
    "generate": bool,
    "conversation": (str, dict),
}


def parse_json(text: str | bytes) -> Any:
    return json.loads(text, parse_constant=_not_json)


def parse_body(raw: bytes, coding: str) -> Any:
    if coding not in _DECODERS:
        raise Rejected(f"Unsupported Content-Encoding: '{coding}'.", None, status=415)
    try:
        return parse_json(_DECODERS[coding](raw))
    except (ValueError, RecursionError, OSError, EOFError, zlib.error, zstandard.ZstdError):
        raise Rejected("We could not parse the JSON body of your request.", None, "invalid_json") from None


def read_input(body: Any) -> list[Item]:
    """The request's own items, each with its `type` spelled out."""
    check_shape(body, "", required={"model": str}, optional=_BODY)
    if isinstance(body.get("conversation"), dict):
        check_shape(body["conversation"], "conversation", required={"id": str})
    if body.get("conversation") and body.get("previous_response_id"):
        message = "Give only one of 'previous_response_id' and 'conversation'."
        raise Rejected(message, "conversation", "mutually_exclusive_parameters")
    given = as_items(body.get("input") or None)
    if not (given or body.get("previous_response_id") or body.get("conversation") or body.get("generate") is False):
        raise Rejected("One of 'input' or 'previous_response_id' must be provided.", code="missing_required_parameter")
    return [read_item(item, f"input[{n}]") for n, item in enumerate(given)]


def conversation_id(body: Item) -> str | None:
    named = body.get("conversation")
    return named["id"] if isinstance(named, dict) else named


def _not_json(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not JSON")
