"""A request's items, sorted by kind in one pass, so that no later step has to pass over them all."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from gateway.facts.offloading import run_by_size
from gateway.model.items import Call, Item, Observed, Other, Program, ProgramOutput, Result, UserMessage, is_opaque

T = TypeVar("T")

_LONG = 2 * 2**20
"""Hashing this many bytes takes about as long as the event loop can spare."""
_PER_ITEM = 4000
_PER_WORD_BYTE = 32
"""An item, and a byte that is searched for ids, each cost about as much as hashing this many."""


class History:
    """Each mapping is by index in the history, and in its order."""

    def __init__(self, items: Sequence[Item]) -> None:
        kinds: dict[type, dict[int, Any]] = defaultdict(dict)
        for at, item in enumerate(items):
            kinds[type(item)][at] = item
        self.items = items
        self.calls: Mapping[int, Call] = kinds[Call]
        self.results: Mapping[int, Result] = kinds[Result]
        self.programs: Mapping[int, Program] = kinds[Program]
        self.outputs: Mapping[int, ProgramOutput] = kinds[ProgramOutput]
        self.observed: Mapping[int, Observed] = kinds[Observed]
        self.users: Mapping[int, UserMessage] = kinds[UserMessage]
        self.others: Mapping[int, Other] = kinds[Other]
        self.messages: Mapping[int, UserMessage | Other] = kinds[UserMessage] | kinds[Other]
        """These are all that can have text, and are not in order."""
        self.answers = {at: item for at, item in self.others.items() if item.kind == "message"}
        """These are the assistant's messages."""
        self.opaque = {at for at, item in self.others.items() if is_opaque(item)}
        self.approved = {result.call_id for result in self.results.values() if result.approves}
        """These are the ids of the MCP requests that it approves."""
        self.ended = {output.call_id for output in self.outputs.values()}
        """These are the ids of the programs whose output it holds."""
        self.call_of: dict[int, int] = {}
        """For each result, this is the nearest earlier call with its id."""
        latest: dict[str, int] = {}
        for at in sorted([*self.calls, *self.results]):
            if at in self.calls:
                latest[self.calls[at].call_id] = at
            elif (call := latest.get(self.results[at].call_id)) is not None:
                self.call_of[at] = call

        self._size = _PER_ITEM * len(items) + sum([len(result.content) for result in self.results.values()])
        self._size += sum([len(call.arguments) for call in self.calls.values()])
        self._size += _PER_WORD_BYTE * sum([len(message.text) for message in self.messages.values()])

    @property
    def is_long(self) -> bool:
        return self._size > _LONG

    async def work_on(self, work: Callable[[], T]) -> T:
        """Runs a pass over the history, on a thread if that is long."""
        return await run_by_size(self._size, work, _LONG)
