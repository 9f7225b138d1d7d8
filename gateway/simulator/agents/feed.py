"""A session's live events. A stream sees only those that come after it opens."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress

from gateway.simulator.events import frame
from gateway.simulator.items import Item, new_id

_Queue = asyncio.Queue[tuple[str, str] | None]


class Feed:
    def __init__(self) -> None:
        self._listeners: dict[_Queue, asyncio.AbstractEventLoop] = {}

    def publish(self, name: str, fields: Item) -> None:
        event = _event(name, fields)
        for queue in self._listeners:
            queue.put_nowait(event)

    def listen(self, first: tuple[str, Item] | None = None, until: str | None = None) -> AsyncIterator[str]:
        """Subscribes at once, so that nothing sent after the response's headers can be missed."""
        queue: _Queue = asyncio.Queue()
        self._listeners[queue] = asyncio.get_running_loop()
        if first:
            queue.put_nowait(_event(*first))
        return self._frames(queue, until)

    def hang_up(self) -> None:
        """End every open stream. Safe from any thread."""
        for queue, loop in list(self._listeners.items()):
            with suppress(RuntimeError):  # its loop has closed, and the stream with it
                loop.call_soon_threadsafe(queue.put_nowait, None)

    async def _frames(self, queue: _Queue, until: str | None) -> AsyncIterator[str]:
        try:
            while event := await queue.get():
                name, text = event
                yield text
                if name == until:
                    return
        finally:
            del self._listeners[queue]


def _event(name: str, fields: Item) -> tuple[str, str]:
    return name, frame({"type": f"agent.session.{name}", "event_id": new_id("evt"), **fields})
