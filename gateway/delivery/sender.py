"""Sends the spool to one sink, in order and at least once."""

import asyncio
import random
import time
from collections.abc import Callable, Sequence
from functools import partial

import structlog

from gateway.audit.sink import BatchRefused, Entry, Receipt, Sink, TryLater
from gateway.delivery import set_aside
from gateway.delivery.spool import Lag, Spool
from gateway.model.errors import Unavailable
from gateway.state.store import Store
from gateway.state.transaction import Transaction

_FIRST_BACK_OFF = 0.25
_LONGEST_BACK_OFF = 30.0
_LONGEST_RETRY_AFTER = 600.0
_BUSY = 100
_BUSY_PAUSE = 0.25
"""After so many events at once, the next attempt waits so long. Each costs as much as a few hundred events do."""

log = structlog.get_logger()


class Sender:
    """Its counts are since the process started."""

    def __init__(self, store: Store, spool: Spool, sink: Sink, measured: Callable[[int], None]) -> None:
        self.name = sink.name
        self.delivered = 0
        self.failed = 0
        """Attempts, not events."""
        self.set_aside = 0
        self.dropped = 0
        self.lag = Lag()
        self._store = store
        self._spool = spool
        self._sink = sink
        self._measured = measured
        self._waiting = asyncio.Event()
        self._rested = asyncio.Event()
        self._closing = False
        self._accepted: Entry | None = None
        self._back_off = 0.0

    @property
    def lag_events(self) -> int:
        return self.lag.events

    @property
    def lag_seconds(self) -> float:
        return 0.0 if self.lag.since is None else max(0.0, time.time() - self.lag.since)

    @property
    def is_failing(self) -> bool:
        """Whether its latest attempt failed."""
        return self._back_off > 0

    def wake(self, events: int) -> None:
        self.lag = Lag(self.lag.events + events, self.lag.since or time.time())
        self._waiting.set()

    def look_again(self) -> None:
        self._waiting.set()

    def finish(self) -> None:
        """`run` makes one more attempt, and returns."""
        self._closing = True
        self._rested.set()
        self._waiting.set()

    async def run(self) -> None:
        while True:
            self._waiting.clear()
            is_last = self._closing
            pause = await self._attempt()
            if is_last:
                return
            if not self._closing:
                self._rested.clear()
                asyncio.get_running_loop().call_later(pause, self._rested.set)
                await self._rested.wait()
            if not self._back_off:
                await self._waiting.wait()

    async def _attempt(self) -> float:
        """Returns the seconds to wait before the next."""
        delivered = self.delivered
        try:
            while await self._send_batch():  # noqa: ASYNC110
                await asyncio.sleep(0)
        except Exception as error:
            self.failed += 1
            self._back_off = min(self._back_off * 2 or _FIRST_BACK_OFF, _LONGEST_BACK_OFF)
            asked = min(error.after, _LONGEST_RETRY_AFTER) if isinstance(error, TryLater) else 0
            pause = max(asked, 0) + self._back_off * random.uniform(0.5, 1)
            is_known = isinstance(error, TryLater | Unavailable)
            log.error(
                "audit events stay in the store until they can be written",
                sink=self.name,
                cause=str(error) if is_known else type(error).__name__,
                retry_in=round(pause, 2),
                exc_info=not is_known,
            )
            return pause
        self._back_off = 0
        return max(self._sink.pause, _BUSY_PAUSE) if self.delivered - delivered >= _BUSY else self._sink.pause

    async def _send_batch(self) -> bool:
        """A batch that is refused whole is halved until the cause is alone. Each part moves the cursor."""
        entries, more = await self._store.read(partial(self._spool.read, sink=self.name, most=self._sink.batch))
        if not entries:
            self.lag = Lag()
        parts = await self._converted(entries)
        takes_others = False
        while parts:
            part = parts.pop(0)
            if not part[0].text:
                await self._settle(part, Receipt(0, {0: "it cannot be put in the sink's format"}))
                continue
            receipt = await self._offer(part)
            if receipt is None:
                parts[:0] = part[: len(part) // 2], part[len(part) // 2 :]
                continue
            if not (receipt.accepted or takes_others or await self._takes_another(part)):
                raise TryLater(f"{receipt.refused[0]}; the receiver has taken no other event, so check its settings")
            takes_others = True
            await self._settle(part, receipt)
        return more

    async def _offer(self, part: Sequence[Entry]) -> Receipt | None:
        try:
            receipt = await self._sink.send(part)
        except BatchRefused as refusal:
            return Receipt(0, {0: str(refusal)}) if len(part) == 1 else None
        self._accepted = next((e for place, e in enumerate(part) if place not in receipt.refused), self._accepted)
        return receipt

    async def _takes_another(self, refused: Sequence[Entry]) -> bool:
        """A wrong mapping or port looks just like a bad event. Only a receiver that takes another event is believed.

        That is one which it took before, or else the newest, in case it refuses what is old. Either is a repeat.
        """
        others = [[self._accepted]] if self._accepted else []
        others += await self._converted(await self._store.read(self._spool.newest))
        for other in others:
            if other[0].text and other[0] not in refused and (receipt := await self._offer(other)) and receipt.accepted:
                return True
        return False

    async def _converted(self, entries: list[Entry]) -> list[list[Entry]]:
        if self._sink.convert and entries:
            return await asyncio.to_thread(_convert, entries, self._sink.convert)
        return [entries] if entries else []

    async def _settle(self, part: Sequence[Entry], receipt: Receipt) -> None:
        refused = [(part[place], cause) for place, cause in receipt.refused.items()]

        def settle(tx: Transaction) -> tuple[Lag, int]:
            if refused:
                set_aside.keep(tx, self.name, refused)
            self._spool.advance(tx, self.name, part[-1].instance, part[-1].sequence)
            self._spool.trim(tx)
            size = self._spool.size(tx)
            return self._spool.lag(tx, self.name) if size else Lag(), size

        self.lag, size = await self._store.run(settle)
        self._measured(size)
        self.delivered += receipt.accepted
        self.set_aside += len(part) - receipt.accepted
        if refused:
            first, cause = refused[0]
            where = {"instance": first.instance, "first_sequence": first.sequence}
            log.error("audit events were set aside", sink=self.name, count=len(refused), cause=cause, **where)
        if self._back_off:
            self._back_off = 0
            log.info("a sink takes audit events again", sink=self.name)


def _convert(entries: list[Entry], convert: Callable[[bytes], bytes]) -> list[list[Entry]]:
    """An event that cannot be converted is left with no text, in a part of its own."""
    parts: list[list[Entry]] = [[]]
    for entry in entries:
        try:
            entry.text = convert(entry.line)
            parts[-1].append(entry)
        except Exception:
            log.exception("an audit event could not be converted", instance=entry.instance, sequence=entry.sequence)
            entry.text = b""
            parts += [[entry], []]
    return [part for part in parts if part]
