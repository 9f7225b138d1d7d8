"""What a conversation is made of, whichever API carried it."""

from collections.abc import Mapping
from typing import Any, Literal

from msgspec import Struct

from gateway.model.tools import Caller, Tool, ToolKind
from gateway.model.usage import Usage

Json = Any
"""A parsed JSON value. Numbers with a fraction or an exponent are `Decimal`."""


class Program(Struct, frozen=True, kw_only=True):
    call_id: str
    source: str
    item_id: str | None = None


class ProgramOutput(Struct, frozen=True, kw_only=True):
    call_id: str
    size: int
    status: str
    item_id: str | None = None


class Call(Struct, frozen=True, kw_only=True):
    """A call that has not run yet. One of kind `mcp` is upstream's request for approval to make it."""

    call_id: str
    tool: str
    kind: ToolKind
    arguments: str | Mapping[str, Json]
    """A string is JSON text that has not been read yet."""
    caller: Caller = "direct"
    program_id: str | None = None
    item_id: str | None = None
    server: str | None = None
    """For an MCP call, the `Tool.name` of its server."""
    flaw: str | None = None
    """Why the call cannot be trusted as it was read, such as stream events that disagree about it."""
    answerable: bool = True
    """False where the API has no way to say that this call failed, so that denying it is a stop."""
    original: Json = None
    """The call as its API wrote it. Only `wire` looks inside."""
    canonical: bytes = b""
    """The arguments as the call's digests take them, if that has been worked out."""


class Observed(Struct, frozen=True, kw_only=True):
    """A hosted call, which had run by the time it was seen."""

    call: Call
    approval_id: str | None = None
    """The request for approval that came before it, and was judged and counted in its place."""

    @property
    def item_id(self) -> str | None:
        return self.call.item_id


class Result(Struct, frozen=True, kw_only=True):
    call_id: str
    content: str
    """The text, or the JSON encoding of a result that is made of parts."""
    is_text: bool = True
    approves: bool = False
    """It is no result, but the application's approval of an MCP call."""


class UserMessage(Struct, frozen=True, kw_only=True):
    text: str
    parts: tuple[str, ...] = ()
    """The same text, if it came in parts."""


class Other(Struct, frozen=True, kw_only=True):
    """An item that policy leaves alone. It still marks a place in the conversation."""

    kind: Literal["message", "instruction", "attachment", "reasoning", "reference", "compaction", "other"]
    """An `attachment` is in a user's message and is not their word: a picture, a document or a client's reminder."""
    item_id: str | None = None
    text: str = ""


Item = Program | ProgramOutput | Call | Observed | Result | UserMessage | Other


def is_opaque(item: Item) -> bool:
    """Returns whether the item stands for history that only upstream can read."""
    return isinstance(item, Other) and item.kind in ("reference", "compaction")


def is_background(item: Item) -> bool:
    """Returns whether the application put the item there for the model to read, as nobody's turn."""
    return isinstance(item, Other) and item.kind in ("instruction", "attachment")


class Request(Struct, frozen=True, kw_only=True):
    api: str = ""
    """The API that its history is written in."""
    model: str | None
    fallbacks: tuple[str, ...] = ()
    """The other models that a router may run for it."""
    store: bool
    kept: bool = False
    """Whether a later request can build on this one without sending its history again."""
    stream: bool = False
    generates: bool = True
    """False if no model runs for it, as when it only adds items to a conversation."""
    asks_for_summary: bool = False
    """The application is shortening its history, so the answer is not the model's last word to the user."""
    service_tier: str | None = None
    image_model: str | None = None
    """The model that its image tool names."""
    fields: Mapping[str, Json] = {}
    """The request's own top-level fields, without its history and tools."""
    tools: tuple[Tool, ...] = ()
    late_tools: tuple[Tool, ...] = ()
    """Tools that the history declares. Upstream keeps them for as long as it keeps that history."""
    references: tuple[Tool, ...] = ()
    """Tools that the history switches on by name alone. A name that ends in a dot is a namespace."""
    history: tuple[Item, ...] = ()
    previous_id: str | None = None
    conversation: str | None = None
    """The id of a history that upstream keeps and adds to."""


class Response(Struct, frozen=True, kw_only=True):
    id: str
    model: str | None
    status: str
    service_tier: str | None = None
    usage: Usage = Usage()
    output: tuple[Item, ...] = ()
    preamble: str = ""
    """Text that came in one message with its calls, and so is no item. An application may keep it without them."""
    late_tools: tuple[Tool, ...] = ()
    """Tools that upstream itself brought in, such as an MCP server's list."""
    made: tuple[str, ...] = ()
    """The ids of what upstream keeps for it, such as a container, and that a later request may name."""
