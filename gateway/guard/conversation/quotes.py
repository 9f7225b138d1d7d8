"""Messages that quote earlier calls, as a summary or a handoff does. A result is no safer for being quoted."""

import re
from collections.abc import Container, Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

from gateway.facts import jsontext
from gateway.facts.prose import object_spans, short_matches
from gateway.guard.conversation.anchors import is_stock_phrase, key_for
from gateway.guard.conversation.history import History
from gateway.guard.conversation.matching import uncrowded
from gateway.model.items import Json, Other, Result, UserMessage
from gateway.state.records import SeenItem
from gateway.state.transaction import Transaction

_MARKERS = ("call_", "toolu_")
_ID = re.compile(r'(?:call_id|tool_use_id)": ?"(?P<named>[^"\\]{1,200})"|(?:call|toolu)_[\w-]{1,200}', re.ASCII)
_LONGEST_ID = 256
_FORMS = {"call_id": "output", "tool_call_id": "content", "tool_use_id": "content"}
"""From the key of a quoted result's id to that of its content."""


class Quote(NamedTuple):
    """One JSON object in a message."""

    start: int
    end: int
    value: Json
    """None if it is not JSON after all."""
    content_key: str | None = None
    result: Result | None = None
    call: SeenItem | None = None


class Quoting(NamedTuple):
    """One message that quotes known calls, or that the assistant is said to have written and the gateway never saw."""

    text: str
    calls: list[SeenItem]
    is_known: bool
    """Whether the gateway knows all the calls that it names, and it or another part of it names one."""

    def quotes(self, principal: str) -> Iterator[Quote]:
        by_key = {call.key: call for call in self.calls}
        for start, end in object_spans(self.text):
            quote = Quote(start, end, None)
            with suppress(jsontext.Unreadable):
                quote = Quote(start, end, jsontext.loads(self.text[start:end].encode()))
            id_key = next((key for key in _FORMS if quote.value and isinstance(quote.value.get(key), str)), None)
            if id_key is None:
                yield quote
            elif (content := quote.value.get(_FORMS[id_key])) is not None:
                text = content if isinstance(content, str) else jsontext.dumps(content).decode()
                result = Result(call_id=quote.value[id_key], content=text, is_text=not isinstance(content, list))
                call = by_key.get(key_for(principal, "call", result.call_id))
                yield quote._replace(content_key=_FORMS[id_key], result=result, call=call)


def may_quote(message: UserMessage | Other) -> bool:
    return any(marker in message.text for marker in _MARKERS)


def find(
    tx: Transaction, principal: str, history: History, relayed: Container[int], tenant: str
) -> Mapping[int, Quoting]:
    """`relayed` are the indexes of the messages that the model is known to have written."""
    messages = {at: item for at, item in sorted(history.messages.items()) if at not in relayed}
    ids = {at: _ids_in(tx, item.text) for at, item in tx.paced(messages.items()) if may_quote(item)}
    keys = {id: key_for(principal, "call", id) for found in ids.values() for id in tx.paced(found)}
    records = uncrowded(tx, "key", keys.values(), tenant)
    known = {
        id: max(released, key=lambda seen: seen.seen_at or 0)
        for id, key in tx.paced(keys.items())
        if (released := [seen for seen in records[key] if seen.seen_at])
    }
    quoting = {}
    for index, item in tx.paced(messages.items()):
        found = ids.get(index, {})
        calls = [known[id] for id in found if id in known]
        if calls or (index in history.answers and item.text.strip()):
            is_known = bool(calls) and all(id in known for id, is_named in found.items() if is_named)
            quoting[index] = Quoting(item.text, calls, is_known)
    # A handoff is cut in two where the model spoke. A part that names no call is as well known as the other.
    headings = {_heading(message.text) for message in quoting.values() if message.is_known}
    for index, message in quoting.items():
        names_none = not any(ids.get(index, {}).values())
        if names_none and not is_stock_phrase(heading := _heading(message.text)) and heading in headings:
            quoting[index] = message._replace(is_known=True)
    return quoting


def _ids_in(tx: Transaction, text: str) -> dict[str, bool]:
    """Returns each id, in order, with whether the text ever names it as a call's."""
    ids: dict[str, bool] = {}
    for match in filter(None, tx.paced(short_matches(_ID, text, _LONGEST_ID))):
        named = match["named"]
        ids[named or match[0]] = bool(named) or ids.get(match[0], False)
    return ids


def _heading(text: str) -> str:
    return text.partition("\n")[0]
