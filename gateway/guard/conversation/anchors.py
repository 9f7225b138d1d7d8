"""The keys by which an item is known when an application sends it back, with or without its id."""

from collections.abc import Iterable
from hashlib import sha256

from msgspec import Struct
from msgspec.structs import replace

from gateway.facts.digests import call_digest
from gateway.facts.prose import single_spaced
from gateway.facts.recent import Recent
from gateway.model.items import Call, Item, Other, Program, ProgramOutput, Result, UserMessage
from gateway.state.records import SeenItem

_STOCK_PHRASE = 40
"""Characters. A shorter message is one that any user might be told."""
_VERY_LONG = 2**19

_sayings: Recent[str] = Recent(1000)


class Anchor(Struct, frozen=True, gc=False):
    key: str | None
    """From the item's call id or, for a message, its text and the question that it answers."""
    item_key: str | None
    """From the item's own id."""
    place: str
    """A digest of all that the model had been told, and how often it had spoken."""
    question: str = ""
    before: str = ""
    """A digest of the exchange before that question, which outlasts most trimming."""
    saying: str = ""
    """For a very long item, a digest that a transaction would take too long to work out."""


def key_for(principal: str, kind: str, name: str) -> str:
    """Every key has the principal in it, so no lookup can reach another principal's records."""
    return sha256(f"{len(principal)}:{principal}{kind}:{name}".encode()).hexdigest()[:32]


def tenant_key(principal: str, tenant: str | None) -> str:
    return key_for(principal, "tenant", tenant) if tenant else ""


def is_stock_phrase(text: str) -> bool:
    return len(" ".join(text.split(maxsplit=_STOCK_PHRASE))) < _STOCK_PHRASE


def is_stock_message(item: Item) -> bool:
    """Returns whether the item is a stock phrase with no id to tell it by."""
    return isinstance(item, Other) and item.kind == "message" and not item.item_id and is_stock_phrase(item.text)


def likeness(principal: str, item: Item, anchor: Anchor, tenant: str) -> tuple[str, ...]:
    """Returns how the id of this item's record begins: first by what it says, then more and more by where it stands.

    So the records that are most like an item are one short range of the primary key, however many say the same.
    Each `tenant` has a part of that range, which no other can crowd.
    """
    if not (saying := anchor.saying or _saying(principal, item, anchor.question)):
        return ()
    prefixes = [f"mark_2{saying}" + (tenant and f"t{tenant[:8]}")]
    for part in (anchor.before, anchor.place) if isinstance(item, Other) else (anchor.place,):
        prefixes.append(prefixes[-1] + key_for(principal, "at", part)[:6])
    return tuple(prefixes)


def _saying(principal: str, item: Item, question: str) -> str:
    """Returns a digest of what the item says, or nothing if it cannot be known by that."""
    match item:
        case Other(kind="message"):
            said = f"message {question if is_stock_phrase(item.text) else ''} {single_spaced(item.text)}"
        case Call(kind=kind) if kind != "mcp":  # Upstream runs an MCP call as the history spells it.
            said = f"call {question} {call_digest(replace(item, call_id=''))}"
        case Program():
            said = f"program {question} {item.source}"
        case _:
            return ""
    return key_for(principal, "alike", said)[:20]


def result_digest(call: SeenItem, result: Result, salt: str = "") -> str:
    """Returns the key of this result among its call's."""
    return sha256(f"{call.id}{result.content}{salt}".encode()).hexdigest()[:32]


class Reader:
    """A reader walks a conversation, keeping its place: what the model has been told, and how often it has spoken."""

    def __init__(self, principal: str, previous_id: str | None) -> None:
        self._principal = principal
        self._told = key_for(principal, "start", previous_id or "")
        self._question = self._answer = self._before = ""
        self.spoken = 0
        self._call_keys: dict[str, str] = {}

    def anchors(self, items: Iterable[Item]) -> list[Anchor]:
        return [self._anchor(item) for item in items]

    def _anchor(self, item: Item) -> Anchor:
        principal, place = self._principal, f"{self._told}:{self.spoken}"
        key, text = None, ""
        if isinstance(item, Result):
            return Anchor(self._call_keys.get(item.call_id) or key_for(principal, "call", item.call_id), None, place)
        match item:
            case Call():
                self.spoken += 1
                key = self._call_keys[item.call_id] = key_for(principal, "call", item.call_id)
                text = item.arguments if isinstance(item.arguments, str) else ""
            case UserMessage():
                self._question, self._before = key_for(principal, "question", item.text), self._answer
                self._told = key_for(principal, self._told, self._question)
                return Anchor(None, None, place)
            case Other(kind="message"):
                self.spoken += 1
                key = self._answer = key_for(principal, self._question, item.text)
                text = item.text
            case Other(kind="instruction"):
                self._told = key_for(principal, self._told, item.text)
            case Program():
                key = key_for(principal, "program", item.call_id)
            case ProgramOutput():
                key = key_for(principal, "output", item.call_id)
        item_key = key_for(principal, "item", item.item_id) if item.item_id else None
        saying = self._long_saying(item, text) if len(text) > _VERY_LONG else ""
        return Anchor(key, item_key, place, self._question, self._before, saying)

    def _long_saying(self, item: Item, text: str) -> str:
        kind = (item.tool, item.kind) if isinstance(item, Call) else ()
        key = key_for(self._principal, f"{self._question}{kind}", text)
        return _sayings.get(key) or _sayings.put(key, _saying(self._principal, item, self._question))
