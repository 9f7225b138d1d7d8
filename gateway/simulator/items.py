"""The items of a conversation: how each is made, and how it is read back."""

import json
import re
import secrets
from dataclasses import dataclass
from typing import Any

from gateway.simulator.kinds import FUNCTION, MCP, CallKind, kind_of_call
from gateway.simulator.seals import seal

Item = dict[str, Any]

CHARACTERS_PER_TOKEN = 4
TOKENS_PER_REASONING = 32

_FOLLOWER_ID = re.compile(r"[a-z]+_([0-9a-f]{32})_([0-9]{1,9})")


@dataclass(frozen=True)
class Call:
    name: str  # "get_sales", "crm.get_user", "builtin:shell" or "mcp:tickets.search"
    payload: str
    kind: CallKind = FUNCTION

    @classmethod
    def read(cls, item: Item) -> "Call":
        kind = kind_of_call(item)
        assert kind is not None
        written: Any = item.get(kind.payload)
        if kind == MCP:
            return cls(f"mcp:{item['server_label']}.{item['name']}", written, kind)
        if kind.is_named:
            return cls(f"{item['namespace']}.{item['name']}" if item.get("namespace") else item["name"], written, kind)
        # Some applications replay every unset field as null.
        given = written if isinstance(kind.default, dict) and isinstance(written, dict) else {kind.payload: written}
        arguments = {name: value for name, value in given.items() if value is not None}
        return cls(f"builtin:{kind.tool}", json.dumps(arguments, sort_keys=True), kind)

    def item(self, call_id: str, program_id: str | None = None) -> Item:
        kind = self.kind
        return {
            "id": new_id(kind.id_prefix),
            "type": kind.call,
            "status": "in_progress" if program_id and not kind.hosted else "completed",
            kind.payload: self.payload if kind.is_named else self._structured(),
            **({"call_id": call_id} if kind.output else {}),
            **({"caller": {"type": "program", "caller_id": program_id}} if program_id else {}),
            **self._naming(),
            **kind.fixed,
        }

    def was_replayed_as(self, replayed: "Call") -> bool:
        """Leaves out what the tool's declaration decides, because a later request may declare it differently."""
        issued = self if self.kind.is_named else Call.read(self.item("call"))
        return issued._essence() == replayed._essence()

    def _essence(self) -> tuple[str, str, str]:
        return without_own_namespace(self.name), self.payload, self.kind.call

    def _naming(self) -> Item:
        if self.kind == MCP:
            server, _, name = self.name.removeprefix("mcp:").partition(".")
            return {"name": name, "server_label": server}
        namespace, _, name = self.name.rpartition(".")
        return {"name": name, **({"namespace": namespace} if namespace else {})} if self.kind.is_named else {}

    def _structured(self) -> Any:
        try:
            given = json.loads(self.payload)
        except ValueError:
            given = None
        arguments = given if isinstance(given, dict) else {}
        if isinstance(self.kind.default, dict):
            return self.kind.default | arguments
        return arguments.get(self.kind.payload, self.kind.default)


def without_own_namespace(name: str) -> str:
    """A deferred function comes back in a namespace of its own name."""
    namespace, _, bare = name.rpartition(".")
    return bare if namespace == bare else name


def new_id(prefix: str) -> str:
    return f"{prefix}_{secrets.token_hex(16)}"


def message(text: str, phase: str = "final_answer") -> Item:
    return {
        "id": new_id("msg"),
        "type": "message",
        "status": "completed",
        "content": [{"type": "output_text", "annotations": [], "logprobs": [], "text": text}],
        "phase": phase,
        "role": "assistant",
    }


def after_reasoning(followers: list[Item]) -> list[Item]:
    """Put a reasoning item first. The followers' ids name it, so a replay that parts them can be refused."""
    tag = secrets.token_hex(16)
    reasoning = {
        "id": f"rs_{tag}",
        "type": "reasoning",
        "content": [],
        "encrypted_content": seal(f"rs_{tag}"),
        "summary": [],
    }
    renamed = [{**item, "id": f"{item['id'].partition('_')[0]}_{tag}_{n}"} for n, item in enumerate(followers)]
    return [reasoning, *renamed]


def reasoning_before(item: Item) -> tuple[str, int] | None:
    """The id of the reasoning item that this one came after, and how many items lay between them."""
    match = _FOLLOWER_ID.fullmatch(item.get("id") or "")
    return (f"rs_{match[1]}", int(match[2])) if match else None


def program_id_of(item: Item) -> str | None:
    caller = item.get("caller") or {}
    return caller.get("caller_id") if caller.get("type") == "program" else None


def is_from_model(item: Item) -> bool:
    written = item["type"] in ("reasoning", "program", "program_output") or item.get("role") == "assistant"
    return written or kind_of_call(item) is not None


def text_of(content: str | list[Item]) -> str:
    return content if isinstance(content, str) else "".join(part.get("text") or "" for part in content)
