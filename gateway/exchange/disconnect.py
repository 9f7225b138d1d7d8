"""A wait for upstream that may come to nothing: how long it lasts once the application has left, and what it costs."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import Self

from msgspec.structs import replace

from gateway.exchange.faults import NeverSent, Verbatim, gateway_stopping
from gateway.guard.enforcer import Enforcer
from gateway.model.errors import Unavailable
from gateway.model.items import Response
from gateway.model.usage import Usage

_DRAIN = 30.0
"""Seconds that upstream is still read after the application has left, to learn what the response cost."""
_GAVE_UP = (504, 524)
"""Something in front of the model stopped waiting for it. Any other error of upstream's means that no model ran."""


class Attempt:
    """One request to upstream. Unless the block ends well and `answered`, what it may have cost is booked."""

    def __init__(
        self,
        enforcer: Enforcer,
        body: bytes,
        gone: asyncio.Future[None] | None = None,
        so_far: Callable[[], Awaitable[Response | None]] | None = None,
    ) -> None:
        """When the application has `gone`, an estimate is booked at once: its next request may beat the figure."""
        self.status = 200
        self.answered = False
        """Whether there is a response, which the caller will book."""
        self._enforcer, self._gone, self._so_far = enforcer, gone, so_far
        self._asked = time.monotonic()
        self._is_open = True
        self._estimating: asyncio.Task[None] | None = None
        enforcer.billing.open_tab(body)

    async def __aenter__(self) -> Self:
        if self._gone:
            self._gone.add_done_callback(self._estimate)
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, _: object) -> None:
        self._is_open = False
        if self._gone:
            self._gone.remove_done_callback(self._estimate)
        if self._estimating:
            await self._estimating
        if self.answered and error is None:
            return
        status = error.status if isinstance(error, Verbatim) else self.status
        if isinstance(error, NeverSent) or (status >= 300 and status not in _GAVE_UP):
            await self._enforcer.billing.withdraw()
            return
        await self._enforcer.write_off(await self._known(), time.monotonic() - self._asked, ended=False)

    def _estimate(self, _: object) -> None:
        if self._is_open:
            self._estimating = asyncio.create_task(self._book_estimate())

    async def _book_estimate(self) -> None:
        await self._enforcer.billing.estimate(await self._known())

    async def _known(self) -> Response:
        known = await self._so_far() if self._so_far else None
        known = known or Response(id="", model=None, status="", usage=Usage(estimated=True))
        return replace(known, status="aborted" if self._gone and self._gone.done() else "broken")


async def book_unread(enforcer: Enforcer, body: bytes) -> None:
    """Upstream began a response by itself, and the gateway will not read it."""
    with suppress(Unavailable):
        async with Attempt(enforcer, body):
            pass


@asynccontextmanager
async def drain_after(gone: asyncio.Future[None], stopping: asyncio.Future[None]) -> AsyncIterator[None]:
    """Bounds a wait for upstream: TimeoutError some time after the application has left, or the gateway's stop."""
    running = True

    def start_clock(_: object) -> None:
        if running and not limit.expired():
            limit.reschedule(asyncio.get_running_loop().time() + (0 if stopping.done() else _DRAIN))

    try:
        async with asyncio.timeout(None) as limit:
            gone.add_done_callback(start_clock)
            stopping.add_done_callback(start_clock)
            yield
    except TimeoutError:
        if gone.done() or not stopping.done():
            raise
        raise gateway_stopping() from None
    finally:
        running = False
        gone.remove_done_callback(start_clock)
        stopping.remove_done_callback(start_clock)
