"""The events of one streamed response: which may flow at once, what they add up to, and which are released."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from gateway.facts import jsontext
from gateway.facts.jsontext import Unreadable
from gateway.model.rulings import Ruling
from gateway.wire.dialect import ResponseBody
from gateway.wire.reading import Object, objects, required
from gateway.wire.responses.calls import Declared, is_call, is_hosted, is_unvouched
from gateway.wire.responses.fidelity import ADDED, CALL_EVENTS, DONE, agree, events_for, is_faithful
from gateway.wire.responses.items import output_size
from gateway.wire.responses.response import read_response

OPENING = frozenset({"response.created", "response.queued", "response.in_progress"})
TERMINAL = frozenset({"response.completed", "response.incomplete", "response.failed", "response.cancelled"})

_DISAGREEMENT = "the stream's events and its final response disagree about them"


class Event(NamedTuple):
    raw: bytes | None
    """None once `body` is not what upstream sent."""
    body: Object
    kind: str
    output_index: int | None


class Gate:
    """From the first sign of a call, every event waits for the verdicts."""

    def __init__(self, declared: Declared, output_room: Callable[[], float]) -> None:
        self.final: Event | None = None
        self.waiting: list[Event] = []
        self._declared = declared
        self._output_room = output_room
        self._items: dict[int, Object] = {}
        self._finished: set[int] = set()
        self._call_indexes: set[int] = set()
        self._hidden_ids: set[str] = set()
        self._positions: dict[int, int] = {}
        """From an `output_index` to the item's place in the whole output."""

    @property
    def calls_begun(self) -> int:
        return len(self._call_indexes)

    def passes(self, event: Event) -> bool:
        """Take an event in, and say whether it may go on now."""
        if event.kind in TERMINAL:
            self.final = event
            return False
        if self._needs_verdict(event) or self.waiting or any(map(self._is_unvouched, _items_in(event))):
            self.waiting.append(event)
            return False
        return True

    def is_open_for(self, index: int) -> bool:
        """Whether an event of this item, which shows no call itself, may go on now."""
        return not (self.waiting or self.final) and index in self._items

    def shows_only_reasoning(self, event: Event) -> bool:
        """Whether an event that has passed belongs to a reasoning item, or to no item."""
        return event.output_index is None or self._items[event.output_index].get("type") == "reasoning"

    def _needs_verdict(self, event: Event) -> bool:
        index, item = event.output_index, event.body.get("item")
        reveals = self._reveals_a_call(event)
        if index is not None:
            if reveals:
                self._call_indexes.add(index)
            if event.kind in (ADDED, DONE):
                self._items[index] = item = required(event.body, "item", dict)
                if event.kind == DONE:
                    self._finished.add(index)
                if item.get("type") == "program_output" and output_size(item) > self._output_room():
                    return True
            return index in self._call_indexes or index not in self._items
        if event.kind in (ADDED, DONE):
            raise Unreadable("`output_index` is missing")
        return reveals or event.kind == "error"

    def finished(self) -> list[Object]:
        return [self._items[index] for index in sorted(self._finished)]

    def response(self) -> ResponseBody:
        """Every item that either the events or the final response holds, so that each is judged."""
        assert self.final
        body = required(self.final.body, "response", dict)
        listed = objects(body, "output")
        unmatched, matched, after = _Unmatched(listed), dict[int, int](), 0
        unlisted: dict[int, list[int]] = defaultdict(list)
        for index, streamed in sorted(self._items.items()):
            if (at := unmatched.take(streamed, after, by_type=not self._is_call(streamed))) is not None:
                matched[at], after = index, at + 1
            elif index in self._finished:
                unlisted[after].append(index)
        slots: list[tuple[Object, int | None]] = []
        for at in range(len(listed) + 1):
            slots += [(self._items[index], index) for index in unlisted.get(at, ())]
            slots += [(item, matched.get(at)) for item in listed[at : at + 1]]
        self._positions = {index: at for at, (_, index) in enumerate(slots) if index is not None}
        flaws = {
            at: _DISAGREEMENT
            for index, at in self._positions.items()
            if index in self._finished and self._is_call(slots[at][0]) and not agree(self._items[index], slots[at][0])
        }
        return read_response(body, self._declared, [item for item, _ in slots], flaws)

    def release(self, response: ResponseBody, ruling: Ruling) -> tuple[list[Event], list[int], int]:
        """The waiting events that may go on, the indexes that are left out in order, and how many were streamed."""
        hidden_ids = {str(response.items[at].get(key)) for at in ruling.hidden for key in ("id", "call_id")} - {"None"}
        self._hidden_ids = hidden_ids
        self._call_indexes.update(index for index, item in self._items.items() if self._is_call(item))
        allowed = {
            index: response.items[at]
            for index, at in self._positions.items()
            if index in self._call_indexes and at not in ruling.hidden
        }
        left_out = self._call_indexes - allowed.keys()
        by_index: dict[int | None, list[Event]] = defaultdict(list)
        for event in self.waiting:
            by_index[event.output_index].append(event)
        rewritten = {
            index for index, call in allowed.items() if not is_faithful([event.body for event in by_index[index]], call)
        }

        released: list[Event] = []
        for event in self.waiting:
            index = event.output_index
            if index is None:
                if not hidden_ids.intersection(str(event.body.get(key)) for key in ("item_id", "call_id")):
                    released += self._without_calls(event)
            elif index in rewritten:
                if event is by_index[index][0]:
                    place = {"output_index": index, "sequence_number": 0}
                    released += (Event(None, body | place, body["type"], index) for body in events_for(allowed[index]))
            elif index not in left_out:
                released.append(event)
        return released, sorted(left_out), len(self._items.keys() - left_out)

    def _is_call(self, item: Object) -> bool:
        """An item that only says it is hosted is a call after all, if the ruling hides it."""
        hidden = self._is_unvouched(item) and str(item.get("call_id")) in self._hidden_ids
        return hidden or is_call(item, self._declared)

    def _is_unvouched(self, item: Object) -> bool:
        return is_unvouched(item, self._declared)

    def _reveals_a_call(self, event: Event) -> bool:
        if event.kind.startswith(CALL_EVENTS):
            # A hosted shell streams its commands in the events that a local one uses.
            return not is_hosted(
                self._items.get(-1 if event.output_index is None else event.output_index, {}), self._declared
            )
        return any(map(self._is_call, _items_in(event)))

    def _without_calls(self, event: Event) -> Iterator[Event]:
        """An event that is tied to no item may still repeat the output so far."""
        if not self._reveals_a_call(event):
            yield event
        elif event.kind in OPENING and "item" not in event.body:
            response = event.body["response"]
            output = [item for item in response["output"] if not self._is_call(item)]
            yield event._replace(raw=None, body={**event.body, "response": {**response, "output": output}})


def _items_in(event: Event) -> Iterator[Object]:
    item, response = event.body.get("item"), event.body.get("response")
    if isinstance(item, dict):
        yield item
    if isinstance(response, dict):
        yield from objects(response, "output")


class _Unmatched:
    """The items of a final response that no streamed item has been found to be."""

    def __init__(self, items: Sequence[Object]) -> None:
        self._taken: set[int] = set()
        self._places: dict[bytes, list[int]] = defaultdict(list)
        for at, item in enumerate(items):
            for key in ("call_id", "id", "type"):
                self._places[_likeness(item, key)].append(at)

    def take(self, streamed: Object, after: int, *, by_type: bool) -> int | None:
        """Returns the place of the first like item from `after` on, or else from the start."""
        keys = ["call_id"] * bool(streamed.get("call_id")) + ["id"] * (streamed.get("id") is not None)
        for key in keys + ["type"] * by_type:
            places = self._places[_likeness(streamed, key)]
            while places:
                if (at := places.pop(bisect_left(places, after) % len(places))) not in self._taken:
                    self._taken.add(at)
                    return at
        return None


def _likeness(item: Object, key: str) -> bytes:
    return jsontext.canonical([item.get("type"), key, item.get(key)])
