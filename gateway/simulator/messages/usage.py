"""Counts tokens, and plays the prompt cache."""

import json
from dataclasses import dataclass

from gateway.simulator.errors import Rejected
from gateway.simulator.items import CHARACTERS_PER_TOKEN, Item
from gateway.simulator.messages.history import History
from gateway.simulator.messages.prompt import digest, essence, system_blocks

_MOST_MARKERS = 4


@dataclass(frozen=True)
class Prefix:
    """The prompt up to the end of one tool or block."""

    key: str
    tokens: int
    marker: Item | None


def prefixes(body: Item, history: History) -> list[Prefix]:
    parts = [*(body.get("tools") or []), *system_blocks(body), *history.blocks]
    markers = [_markers(part) for part in parts]
    if body.get("cache_control") and markers and not markers[-1]:
        markers[-1] = [body["cache_control"]]
    if (count := sum(map(len, markers))) > _MOST_MARKERS:
        raise Rejected(f"A maximum of {_MOST_MARKERS} blocks with cache_control may be provided. Found {count}.")
    found = [Prefix(body["model"], 0, None)]
    for part, marked in zip(map(essence, parts), markers, strict=True):
        found.append(Prefix(digest(found[-1].key, part), found[-1].tokens + _tokens(part), next(iter(marked), None)))
    return found


def bill(prompt: list[Prefix], content: list[Item], cache: dict[str, None]) -> Item:
    """The usage of one response. Its marked prefixes are added to the cache."""
    marked = [prefix for prefix in prompt if prefix.marker]
    end = marked[-1].tokens if marked else 0
    read = max((prefix.tokens for prefix in prompt if prefix.tokens <= end and prefix.key in cache), default=0)
    hour = max([read, *(prefix.tokens for prefix in marked if (prefix.marker or {}).get("ttl") == "1h")])
    cache.update(dict.fromkeys(prefix.key for prefix in marked))
    return {
        "input_tokens": prompt[-1].tokens - end,
        "cache_creation_input_tokens": end - read,
        "cache_read_input_tokens": read,
        "cache_creation": {"ephemeral_5m_input_tokens": end - hour, "ephemeral_1h_input_tokens": hour - read},
        "output_tokens": sum(map(_tokens, content)),
        "service_tier": "standard",
        "server_tool_use": _searches(content),
    }


def unbilled(content: list[Item]) -> Item:
    """The usage of a response in which a program only went on to its next pause."""
    return {"input_tokens": 0, "output_tokens": 0, "server_tool_use": _searches(content)}


def _searches(content: list[Item]) -> Item:
    kinds = [block["type"] for block in content]
    return {f"{tool}_requests": kinds.count(f"{tool}_tool_result") for tool in ("web_search", "web_fetch")}


def _markers(part: Item) -> list[Item]:
    inner = part["content"] if part.get("type") == "tool_result" and isinstance(part.get("content"), list) else []
    return [each["cache_control"] for each in (part, *inner) if each.get("cache_control")]


def _tokens(part: Item) -> int:
    return len(json.dumps({**part, "signature": ""})) // CHARACTERS_PER_TOKEN
